"""The results as tables, for the page and for LaTeX. A column holds scores on the same takes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from lipcmd_collect.models import scores
from lipcmd_collect.models.benchmark.comparison import Comparison, compare
from lipcmd_collect.models.benchmark.results import POOLED, BenchResult, averaged
from lipcmd_collect.models.registry import CLASSIFIERS, TITLES
from lipcmd_collect.protocol.model import Protocol

ScoreTable = dict[str, dict[str, scores.Score]]  # By model, then by column.


class ResultTables:
    """A model that was run with several seeds is shown as its mean."""

    def __init__(self, results: Sequence[BenchResult], protocol: Protocol) -> None:
        means = sorted(averaged(results), key=lambda each: each.shots)
        models = {each.model for each in results}
        self._file_names = Counter(PurePath(model).name for model in models)
        self._readings = Counter(model for model, _ in {each[:2] for each in results})
        # Pooled if there is such a result, or else the last fold: the largest training size.
        folds = list(dict.fromkeys(each.fold for each in results))
        self.fold = POOLED if POOLED in folds else folds[-1]
        main = [each for each in means if each.fold == self.fold]
        self.plain = {self.title(each): each for each in main if not each.shots}
        self.comparisons = [
            pair
            for shots in dict.fromkeys(each.shots for each in main)
            for pair in compare([each for each in main if each.shots == shots])
        ]
        self.word_groups: ScoreTable = {}
        self.participants: ScoreTable = {}
        self.by_seed: ScoreTable = {}
        for title, each in self.plain.items():
            self.word_groups[title] = scores.by_word_group(each.answers, protocol)
            self.participants[title] = scores.by(each.answers, lambda row: row.participant)
            if each.by_seed:
                self.by_seed[title] = {str(seed): score for seed, score in each.by_seed}
        self.by_fold: dict[int, ScoreTable] = defaultdict(lambda: defaultdict(dict))
        self.by_shots: ScoreTable = defaultdict(dict)
        for each in means:
            if len(folds) > 1 and each.fold != POOLED:
                self.by_fold[each.shots][self.title(each)][each.fold] = each.score
            if each.fold == self.fold and len(main) > len(self.plain):
                self.by_shots[self.title(each)][str(each.shots)] = each.score

    @property
    def against_best(self) -> list[Comparison]:
        """Before any shots."""
        plain = [pair for pair in self.comparisons if not pair.better.shots]
        return plain[: len(self.plain) - 1]

    def title(self, result: BenchResult) -> str:
        return self.title_of(result.model, result.features)

    def title_of(self, model: str, features: str) -> str:
        """A user's model goes by its file's name, unless another has that name too."""
        file = PurePath(model).name
        title = TITLES.get(model, file if self._file_names[file] < 2 else model)
        return (
            f"{title}, {features}" if model in CLASSIFIERS or self._readings[model] > 1 else title
        )


def best_of_columns(table: ScoreTable) -> dict[str, float]:
    best: dict[str, float] = {}
    for row in table.values():
        for column, score in row.items():
            best[column] = max(score.accuracy, best.get(column, 0))
    return best
