"""Every take on record, current or not, for people to look through."""

from typing import Literal, NamedTuple

from lipcmd_collect.dataset.take_files import (
    StoredFile,
    read_take,
)
from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.acoustic.image import DopplerImage, doppler_image
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.advice import FileVerdict
from lipcmd_collect.study.take_index import Take, TakeIndex

Fate = Literal["current", "replaced", "rejected", "rejected in review", "set aside"]


class ListedTake(NamedTuple):
    """A take, and what has become of it."""

    take: Take
    fate: Fate
    notes: tuple[str, ...]

    @property
    def verdict(self) -> Verdict:
        record = self.take.record
        return (FileVerdict if record.source else Verdict)(
            record.reasons, record.flags, record.figures
        )


def list_takes(index: TakeIndex) -> list[ListedTake]:
    """In the order in which they were recorded."""
    current = {
        id(take) for kind in (False, True) for take in index.current(simulated=kind).values()
    }
    notes: dict[str, tuple[str, ...]] = {}
    for note in index.notes:
        notes[note.take] = (*notes.get(note.take, ()), note.text)
    return [
        ListedTake(take, "current" if id(take) in current else _fate(take), notes.get(take.id, ()))
        for take in index.takes
    ]


def samples_of(study: Study, take: Take) -> Samples:
    """Only the audio that the journal vouches for."""
    if not take.path:
        raise DataError(f"Take {take.id} has no audio.", "It was rejected before any was cut.")
    return wav.decode(read_take(study.root, StoredFile.of(take)))


def take_image(study: Study, take: Take) -> DopplerImage:
    settings = take.head.settings
    return doppler_image(samples_of(study, take), settings.sample_rate, settings.tone.frequency_hz)


def _fate(take: Take) -> Fate:
    if take.usable:
        return "replaced"
    if take.record.status == "rejected":
        return "rejected"
    return "set aside" if take.is_set_aside else "rejected in review"
