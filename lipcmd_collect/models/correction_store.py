"""Storing the takes that a participant corrects in `recognize`, and finding them for `finetune`.

They fill no slot, so they are in no manifest, no release and no test set.
"""

from collections.abc import Sequence
from typing import Self

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release.metadata import Publishing
from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.card import ModelCard, signal_keys
from lipcmd_collect.names import short_list
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.capture.capture import CapturedTake
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import require_recordable
from lipcmd_collect.study.records import UNPROMPTED, Setup
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import read_indexes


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
        self.warning = _missing_words_text(study, card)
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


def with_corrections(dataset: Dataset) -> Dataset:
    """With everyone's corrected takes too, as training takes. A release has none."""
    if dataset.root != dataset.study_root:
        return dataset
    study = Study(dataset.root, dataset.name)
    dropping = Publishing.read(study).metadata.flagged == "drop"
    rows = [
        Row.of(take, take.files)._replace(kept_side="train")
        for _, index in read_indexes(study)
        for take in index.takes
        if take.is_unprompted and take.usable and not (dropping and take.doubts)
    ]
    if rows:
        require_compatible(study, simulated=False)
    return dataset.subset([*dataset.rows, *rows])


def _require_same_recording(study: Study, card: ModelCard, signals: Sequence[str]) -> None:
    protocol = study.protocol
    if signal_keys(card, signals) != signal_keys(protocol, protocol.signals):
        raise UsageError(
            f'The takes could not be stored under "{study.name}": it records other signals, or '
            "with other settings, than are read for this model.",
            "Name a protocol that fits with --protocol, or drop --participant to store nothing.",
        )


def _missing_words_text(study: Study, card: ModelCard) -> str | None:
    if not (missing := [word for word in card.words if word not in study.protocol.active_words]):
        return None
    return (
        f'Corrections are stored under "{study.name}", so the words that it lacks get no button: '
        f"{short_list(missing)} To store them under another protocol, give --protocol."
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
