"""Fitting a fold to a network: the takes that it can read, and any that it holds out."""

from collections import Counter
from dataclasses import replace

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.inputs.cache import FeatureCache, require_faces
from lipcmd_collect.models.registry import Network, spec_of
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import digest

_ONE_IN = 5  # Of each word's training takes.
_CALIBRATION_ONE_IN = 10
_CALIBRATION_TAKES = (20, 1000)  # Fewer tell too little, and more are better spent on learning.


def usable_fold(fold: Fold, cache: FeatureCache, *, tested: bool = True) -> Fold:
    """Without the takes in which no face is seen."""
    return replace(
        fold,
        train=require_faces(cache.usable(fold.train)),
        test=require_faces(cache.usable(fold.test)) if tested and fold.test else fold.test,
        validation=cache.usable(fold.validation),
        shots=cache.usable(fold.shots),
    )


def with_validation(model: Network, fold: Fold, protocol: Protocol) -> Fold:
    """A plateau is found on validation takes. If the scheme has none, training takes serve."""
    if fold.validation or spec_of(model).method.schedule != "plateau":
        return fold
    train, validation = _hold_out(fold.train, _ONE_IN, protocol)
    return replace(fold, train=train, validation=validation)


def for_calibration(fold: Fold, protocol: Protocol) -> tuple[list[Row], list[Row]]:
    """The takes to learn from, and those to calibrate on: any validation takes, or else some
    training takes. A small study can spare none."""
    least, most = _CALIBRATION_TAKES
    if fold.validation:
        return fold.train, fold.validation if len(fold.validation) >= least else []
    one_in = max(_CALIBRATION_ONE_IN, len(fold.train) // most)
    train, held_out = _hold_out(fold.train, one_in, protocol)
    return (train, held_out) if len(held_out) >= least else (fold.train, [])


def _hold_out(rows: list[Row], one_in: int, protocol: Protocol) -> tuple[list[Row], list[Row]]:
    """The rest, and one in so many of each word's takes."""
    seed, seen, held = protocol.split.seed, Counter[str](), set()
    for row in sorted(rows, key=lambda row: digest(seed, row.participant, row.slot)):
        seen[row.word] += 1
        if not seen[row.word] % one_in:
            held.add(row.id)
    return [row for row in rows if row.id not in held], [row for row in rows if row.id in held]
