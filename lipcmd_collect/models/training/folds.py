"""Fitting a fold to a network: the takes that it can read, and any that it validates on."""

from dataclasses import replace

from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.inputs.cache import FeatureCache, require_faces
from lipcmd_collect.models.registry import Network, spec_of
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import SplitRule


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
    """A plateau is found on validation takes, so they are held out as `+validation` would."""
    if fold.validation or spec_of(model).method.schedule != "plateau":
        return fold
    rule = SplitRule(protocol.split)
    held = {row.id for row in fold.train if rule.is_validation(row.participant, row.slot)}
    train = [row for row in fold.train if row.id not in held]
    if {row.word for row in train} != {row.word for row in fold.train}:
        return fold
    return replace(fold, train=train, validation=[row for row in fold.train if row.id in held])
