"""Someone else's predictions, from a table, as results on our folds."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.table_input import InputRow, InputTable, cell_value, read_input_table
from lipcmd_collect.models.benchmark.results import BenchResult
from lipcmd_collect.models.scores import Prediction
from lipcmd_collect.names import counted, name_matcher, suggest

_ALIASES = {
    **dict.fromkeys(("path", "take", "take_id"), "id"),
    **dict.fromkeys(("predicted", "predicted_word", "predictions", "pred"), "prediction"),
}
_LABEL = "predicted_label"
_RUN_COLUMNS = ("model", "features", "seed", "fold", "shots")
_MAX_NAMED = 5

# What may be wrong with rows, and the remedy. Those with no remedy are only mentioned.
_UNKNOWN_WORD = "not a word of this dataset"
_CONFLICT = "repeated with another word"
_NOT_A_COUNT = "a seed or shots that is no whole number"
_MISSING = "test takes with no prediction"
_UNKNOWN_ID = "not a take of this dataset, so not scored"
_EXTRA = "not tested in these folds, so not scored"
_REPEATED = "repeated, and counted once"
_NO_WORD = "no word, counted as wrong"
_REMEDIES = {
    _UNKNOWN_WORD: "Spell words as the protocol does, or give their labels, which count from 0, "
    f'in a column "{_LABEL}".',
    _CONFLICT: 'Keep one row for each take, or tell them apart by a column "model" or "seed".',
    _NOT_A_COUNT: "Correct those cells.",
    _MISSING: "Predict every test take: --dry-run lists them. Give the --scheme, --fold and "
    "--shots that the table was made with.",
}


class _TableRun(NamedTuple):
    model: str
    features: str
    seed: int | None
    shots: int


def read_predictions(
    path: Path,
    dataset: Dataset,
    folds: Sequence[Fold],
    shots: Mapping[str, Sequence[int]],
    warn: Callable[[str], None],
) -> list[BenchResult]:
    """`shots` has the numbers that each fold is scored with. No test take may be left out."""
    table = read_input_table(path, "id", _ALIASES)
    reader = _PredictionReader(path, dataset, folds, shots, _word_column(path, table))
    if "fold" not in table.columns and any(len(each) > 1 for each in reader.tested_in.values()):
        raise DataError(
            f'{path} has no column "fold", and these folds share their test takes.',
            "Add the column, or choose one fold with --fold.",
        )
    for line in table.lines:
        reader.add(line)
    results = reader.results()
    found = [_listed(kind, list(items)) for kind, items in reader.found.items()]
    if remedies := [remedy for kind, remedy in _REMEDIES.items() if kind in reader.found]:
        raise DataError("\n".join([f"{path} cannot be scored.", *found]), "\n".join(remedies))
    if found:
        warn("\n".join([f"In {path}:", *found]))
    return results


def _word_column(path: Path, table: InputTable) -> str:
    """Beside other facts about a take, `word` is what was mouthed, and would score 100%."""
    alone = set(table.columns).difference(_RUN_COLUMNS) == {"id", "word"}
    for name in ["word"] if alone else ["prediction", _LABEL]:
        if any(name in line.cells for line in table.lines):
            return name
    raise DataError(
        f'{path} has no column "prediction" with words in it.',
        'Give that heading to the column of the words that your model named, beside "id".',
    )


def _listed(kind: str, items: Sequence[str]) -> str:
    more = ", ..." if items[_MAX_NAMED:] else ""
    return f"  {kind.capitalize()} ({len(items):,}): {', '.join(items[:_MAX_NAMED])}{more}"


class _PredictionReader:
    def __init__(
        self,
        path: Path,
        dataset: Dataset,
        folds: Sequence[Fold],
        shots: Mapping[str, Sequence[int]],
        column: str,
    ) -> None:
        self._path, self._words, self._column = path, dataset.words, column
        self._folds, self._shots = folds, shots
        self._takes = {row.id: row for row in dataset.rows}
        self._takes |= {file.path: row for row in dataset.rows for file in row.files}
        self._take_named = name_matcher(self._takes)
        self._word_named = cache(name_matcher(self._words))
        self._fold_named = cache(name_matcher(fold.name for fold in folds))
        self._named: dict[_TableRun, dict[tuple[str, str], str]] = {}  # By fold and id.
        self.found: dict[str, dict[str, None]] = defaultdict(dict)  # Each kind's items, in order.
        self._unknown_words: set[str] = set()
        self.tested_in: dict[str, list[str]] = defaultdict(list)
        for fold in folds:
            for row in fold.test:
                self.tested_in[row.id].append(fold.name)

    def add(self, line: InputRow) -> None:
        # An apostrophe guards a cell that a spreadsheet would take for a formula.
        cells = {name: re.sub("^'(?=[-=+@'＝＋－＠])", "", c) for name, c in line.cells.items()}
        typed = cells.get("id", "")
        where = f'"{typed}" on line {line.number}'
        seed, shots = (cell_value(cells[n]) if n in cells else None for n in ("seed", "shots"))
        if not isinstance(seed, int | None) or not isinstance(shots, int | None):
            return self._note(_NOT_A_COUNT, where)
        model = f"{self._path}:{cells['model']}" if "model" in cells else str(self._path)
        run = _TableRun(model, cells.get("features", "predictions"), seed, shots or 0)
        self._named.setdefault(run._replace(shots=0), {})
        if not (row := self._take(typed)):
            return self._note(_UNKNOWN_ID, where)
        folds = self.tested_in.get(row.id, [])
        fold = self._fold(cells["fold"]) if "fold" in cells else next(iter(folds), None)
        if not fold or fold not in folds:
            return self._note(_EXTRA, where + (f" in {cells['fold']}" if "fold" in cells else ""))
        if run.shots and run.shots not in self._shots[fold]:
            return self._note(_EXTRA, f"{counted(run.shots, 'shot')}, which --shots does not give")
        word, named = (
            self._word(cells.get(self._column, ""), where),
            self._named.setdefault(run, {}),
        )
        if (fold, row.id) in named:
            self._note(_REPEATED if named[fold, row.id] == word else _CONFLICT, where)
        named[fold, row.id] = word
        return None

    def results(self) -> list[BenchResult]:
        results = []
        runs = self._named
        for run, named in runs.items():
            for fold in self._folds:
                if run.shots and run.shots not in self._shots[fold.name]:
                    continue
                answers = []
                for row in fold.test:
                    if (word := named.get((fold.name, row.id))) is None:
                        self._note(_MISSING, row.id + (_described(run) if len(runs) > 1 else ""))
                    answers.append(Prediction(row, word or ""))
                result = BenchResult(
                    run.model, run.features, fold.name, run.shots, None, 0, answers, run.seed
                )
                results.append(result._replace(is_reference=fold.is_reference))
        return results

    def _take(self, typed: str) -> Row | None:
        """A path may begin with the folders that the dataset lay in."""
        parts = typed.replace("\\", "/").split("/")
        names = (self._take_named("/".join(parts[start:])) for start in range(len(parts)))
        return next((self._takes[name] for name in names if name), None)

    def _fold(self, typed: str) -> str | None:
        """By its name, or by its column's in the folds' table."""
        return self._fold_named(typed) or self._fold_named(typed.removeprefix("fold_"))

    def _word(self, typed: str, where: str) -> str:
        value = cell_value(typed) if self._column == _LABEL else typed
        if type(value) is int and 0 <= value < len(self._words):
            return self._words[value]
        if word := self._word_named(typed):
            return word
        if not typed:
            self._note(_NO_WORD, where)
        elif typed not in self._unknown_words:
            self._unknown_words.add(typed)
            # Finding the nearest word is slow, and only the first few are shown.
            hint = suggest(typed, self._words) if len(self._unknown_words) <= _MAX_NAMED else ""
            nearest = f" ({hint})" if hint.endswith("?") else ""
            self._note(_UNKNOWN_WORD, f'"{typed}" for {where}{nearest}')
        return typed

    def _note(self, kind: str, item: str) -> None:
        self.found[kind][item] = None


def _described(run: _TableRun) -> str:
    seed = "" if run.seed is None else f" with seed {run.seed}"
    return f" for {run.model}{seed}" + (f" after {counted(run.shots, 'shot')}" if run.shots else "")
