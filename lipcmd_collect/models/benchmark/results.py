"""What the benchmark found, as records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lipcmd_collect.models import scores
from lipcmd_collect.models.registry import Features
from lipcmd_collect.models.scores import Prediction, Score
from lipcmd_collect.protocol.model import Protocol

POOLED = "(all)"  # No participant, condition or session can have this name.


class BenchResult(NamedTuple):
    model: str
    features: Features
    fold: str
    shots: int  # Takes a word from the fold's held-out side that the model was adapted with.
    train: int | None  # How many takes it first learned from.
    seconds: float
    answers: list[Prediction]

    @property
    def score(self) -> Score:
        return Score.of(self.answers)

    def summary(self) -> dict[str, object]:
        facts = self._asdict() | {"seconds": round(self.seconds, 2)}
        del facts["answers"]
        return facts | self.score.record()

    def record(self, protocol: Protocol) -> dict[str, object]:
        tables = {
            "word_groups": scores.by_word_group(self.answers, protocol),
            "participants": scores.by(self.answers, lambda row: row.participant),
            "conditions": scores.by(self.answers, lambda row: row.condition),
        }
        return {
            **self.summary(),
            **{
                name: {key: each.record() for key, each in table.items()}
                for name, table in tables.items()
            },
            "confusion": scores.confusion(self.answers),
        }


def pooled(results: Sequence[BenchResult]) -> Iterator[BenchResult]:
    """Each model's answers over all folds, where the folds test different takes.

    A fold with fewer shots than the others counts with the most that it has.
    """
    models: dict[tuple[str, Features], list[BenchResult]] = defaultdict(list)
    for result in results:
        models[result.model, result.features].append(result)
    for (model, features), theirs in models.items():
        theirs.sort(key=lambda each: each.shots)
        for shots in dict.fromkeys(each.shots for each in theirs):
            folds = {each.fold: each for each in theirs if each.shots <= shots}.values()
            answers = [answer for each in folds for answer in each.answers]
            if len(folds) > 1 and len({row.id for row, _ in answers}) == len(answers):
                seconds = sum(each.seconds for each in folds)
                yield BenchResult(model, features, POOLED, shots, None, seconds, answers)
