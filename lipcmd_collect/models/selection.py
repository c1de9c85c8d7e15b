"""Choosing the takes of an experiment: whose, in which conditions, and which fold."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold, fold_cells
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.names import require_name, suggest
from lipcmd_collect.study.pruning import FOLD_PREFIX


def select_takes(
    dataset: Dataset, participants: Sequence[str], conditions: Sequence[str]
) -> Dataset:
    """With none named, all are kept."""
    if not dataset.rows:
        raise DataError(
            f"{dataset.name} has no takes.",
            "Record some with `lipcmd-collect collect`, or rehearse with `simulate`.",
        )
    people = _known(participants, {row.participant for row in dataset.rows}, "participant")
    rows = [row for row in dataset.rows if row.participant in people]
    set_ups = _known(conditions, {row.condition for row in rows}, "condition")
    return dataset.subset(row for row in rows if row.condition in set_ups)


def folds_named(folds: Sequence[Fold], names: Sequence[str]) -> list[Fold]:
    chosen = _known(names, [fold.name for fold in folds], "fold")
    return [fold for fold in folds if fold.name in chosen]


def one_fold(folds: Sequence[Fold], name: str | None) -> Fold:
    """Folds that share their training takes make one model, tested on all that is new to it."""
    first, *others = folds = folds_named(folds, [name] if name else [])
    if any(fold.train is not first.train for fold in others):
        raise UsageError(
            f"The scheme has {len(folds)} folds, and a model is trained on one.",
            f"Give --fold. {suggest('', [fold.name for fold in folds])}",
        )
    tested = [fold for fold in folds if not fold.is_reference] or folds
    return replace(first, test=[row for fold in tested for row in fold.test])


def differs_from_release(dataset: Dataset, scheme: str, folds: Sequence[Fold]) -> bool:
    """Whether a release published other folds under the scheme's name, as format 1 could."""
    path = dataset.root / "schemes" / f"{scheme}.csv"
    if dataset.root == dataset.study_root or not path.is_file():
        return False
    table = list(read_table(path))
    return len(table) == len(dataset.rows) and any(
        cells.get(row["path"], "") != row.get(FOLD_PREFIX + fold.name)
        for fold, cells in zip(folds, map(fold_cells, folds), strict=True)
        for row in table
    )


def words_in(rows: Sequence[Row]) -> list[str]:
    """In the protocol's order."""
    words = [word for _, word in sorted({(row.label, row.word) for row in rows})]
    if len(words) < 2:
        raise DataError(
            "The training takes are all of one word, and a model needs two or more.",
            "Record more first. `lipcmd-collect status` shows what is missing.",
        )
    return words


def shuffled(rows: Sequence[Row], seed: int) -> list[Row]:
    """Each take with the word of another: what is learned from these cannot beat chance."""
    others = (rows[at] for at in np.random.default_rng(seed).permutation(len(rows)))
    return [
        row._replace(word=other.word, label=other.label)
        for row, other in zip(rows, others, strict=True)
    ]


def _known(typed: Sequence[str], known: Collection[str], noun: str) -> Collection[str]:
    names = (name.strip() for each in typed for name in each.split(","))
    return {require_name(name, sorted(known), f"take of the {noun}") for name in names} or known
