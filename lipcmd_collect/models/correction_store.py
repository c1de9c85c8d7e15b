"""Storing the takes that a participant corrects in `recognize`, and finding them for `finetune`.

They fill no slot, so they are in no manifest, no release and no test set.
"""

from collections.abc import Collection, Sequence
from typing import Self

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.card import ModelCard, signal_keys
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.capture.capture import CapturedTake
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import require_recordable
from lipcmd_collect.study.records import UNPROMPTED, Setup
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import read_index


class CorrectionStore:
    """Holds the participant's folder until it is closed, as a session does."""

    def __init__(
        self,
        study: Study,
        participant: str,
        condition: str | None,
        card: ModelCard,
        signals: Sequence[str],
    ) -> None:
        _require_same_recording(study, card, signals)
        self.participant, self.words = participant, study.protocol.active_words
        self._study, self._condition = study, _condition_named(study, condition)
        self._store = SessionStore(study, participant, simulated=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def save(self, word: str, take: CapturedTake, setup: Setup | None) -> Take:
        require_recordable(self._study, self.participant, simulated=False)  # As it is now.
        self._store.setup = setup
        slot = Slot(word, self._condition, UNPROMPTED)
        return self._store.save(slot, take.tracks, take.verdict, ending=take.ending)

    def reject(self, take: Take) -> None:
        self._store.decide([take], "reject")


def corrected_rows(
    dataset: Dataset, participants: Collection[str], conditions: Collection[str]
) -> list[Row]:
    """The stored corrections of these people in these conditions. A release has none."""
    if dataset.root != dataset.study_root:
        return []
    study = Study(dataset.root, dataset.name)
    takes = [
        take
        for participant in sorted(participants)
        for take in read_index(study, participant).takes
        if take.is_unprompted and take.usable and take.record.condition in conditions
    ]
    if takes:
        require_compatible(study, simulated=False)
    return [Row.of(take, take.files)._replace(kept_side="train") for take in takes]


def _require_same_recording(study: Study, card: ModelCard, signals: Sequence[str]) -> None:
    protocol = study.protocol
    if signal_keys(card, signals) != signal_keys(protocol, protocol.signals):
        raise UsageError(
            f'The takes could not be stored under "{study.name}": it records other signals, or '
            "with other settings, than are read for this model.",
            "Name a protocol that fits with --protocol, or drop --participant to store nothing.",
        )


def _condition_named(study: Study, name: str | None) -> str:
    conditions = list(study.protocol.conditions)
    if name is None and len(conditions) > 1:
        raise UsageError(
            f'A stored take needs its condition, and "{study.name}" has {len(conditions)}.',
            f"Name it with --condition: {', '.join(conditions)}.",
        )
    study.protocol.require_condition(name := name or conditions[0])
    return name
