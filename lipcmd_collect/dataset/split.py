"""The two sides of a dataset."""

from collections.abc import Iterable
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.protocol.model import SplitSettings
from lipcmd_collect.protocol.split_rule import SplitRule


class TrainTest(NamedTuple):
    train: list[Row]
    test: list[Row]

    @property
    def test_fraction(self) -> float:
        return len(self.test) / (len(self.train) + len(self.test))

    @property
    def twins(self) -> int:
        """How many test takes are copies of a training take, as imported files can be."""
        trained = {row.sha256 for row in self.train}
        return sum(row.sha256 in trained for row in self.test)


def split_rows(rows: Iterable[Row], split: SplitSettings) -> TrainTest:
    rule, sides = SplitRule(split), TrainTest([], [])
    for row in rows:
        (sides.test if rule.is_test(row.participant, row.slot) else sides.train).append(row)
    return sides


def require_both_sides(sides: TrainTest, whose: str) -> None:
    if not (sides.train and sides.test):
        raise DataError(
            f"The split of {whose} would have {len(sides.train)} training and "
            f"{len(sides.test)} test takes.",
            "Record more repetitions first. `lipcmd-collect status` shows what is missing.",
        )
