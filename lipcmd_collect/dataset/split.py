"""The two sides of a dataset."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.names import counted, short_list
from lipcmd_collect.protocol.model import SplitSettings
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.sides import StoredSides

_TOLERANCE = 0.25  # Of the smaller side's share.


class TrainTest(NamedTuple):
    train: list[Row]
    test: list[Row]

    @property
    def test_fraction(self) -> float:
        return len(self.test) / (len(self.train) + len(self.test))


def split_rows(rows: Iterable[Row], split: SplitSettings) -> TrainTest:
    rule, sides = SplitRule(split), TrainTest([], [])
    for row in rows:
        (sides.test if row.side(rule) == "test" else sides.train).append(row)
    return sides


def require_both_sides(sides: TrainTest, whose: str) -> None:
    if not (sides.train and sides.test):
        raise DataError(
            f"The split of {whose} would have {len(sides.train)} training and "
            f"{len(sides.test)} test takes.",
            "Record more repetitions first. `lipcmd-collect status` shows what is missing.",
        )


def store_sides(study: Study, rows: Iterable[Row]) -> None:
    """Call before the takes are published or learned from."""
    rule = SplitRule(study.protocol.split)
    StoredSides(study).store((row.participant, row.sha256, row.side(rule)) for row in rows)


def imbalances(sides: TrainTest, split: SplitSettings) -> Iterator[str]:
    """Each way in which a split is not what its users would take it for."""
    aim = split.test_fraction
    if abs(sides.test_fraction - aim) > _TOLERANCE * min(aim, 1 - aim):
        yield (
            f"The split is uneven: {sides.test_fraction:.0%} of the takes are for testing, where "
            f"the protocol asks for {aim:.0%}. Fill the missing slots, or raise `repetitions`."
        )
    for column in ("condition", "participant", "word"):
        train, test = ({getattr(row, column) for row in side} for side in sides)
        for side, names in {"test": sorted(train - test), "training": sorted(test - train)}.items():
            if names:
                listed = short_list(names)
                yield f"There is no {side} take of {counted(len(names), column)}: {listed}"
