"""Fitting a fold to a network: the takes that it can read, and any that it validates on."""

from collections import Counter
from dataclasses import replace

from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.inputs.cache import FeatureCache, require_faces
from lipcmd_collect.models.registry import Network, spec_of
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import digest

_ONE_IN = 5  # Of each word's training takes.


def usable_fold(fold: Fold, cache: FeatureCache, *, tested: bool = True) -> Fold:
    """Without the takes in which no face is seen."""
    return replace(
        fold,
        train=require_faces(cache.usable(fold.train)),
        test=require_faces(cache.usable(fold.test)) if tested else fold.test,
        validation=cache.usable(fold.validation),
        shots=cache.usable(fold.shots),
    )


def with_validation(model: Network, fold: Fold, protocol: Protocol) -> Fold:
    """A plateau is found on validation takes. If the scheme has none, training takes serve."""
    if fold.validation or spec_of(model).method.schedule != "plateau":
        return fold
    seed, seen, held = protocol.split.seed, Counter[str](), set()
    for row in sorted(fold.train, key=lambda row: digest(seed, row.participant, row.slot)):
        seen[row.word] += 1
        if not seen[row.word] % _ONE_IN:
            held.add(row.id)
    return replace(
        fold,
        train=[row for row in fold.train if row.id not in held],
        validation=[row for row in fold.train if row.id in held],
    )
