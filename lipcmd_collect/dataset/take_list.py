"""Every take on record, current or not, for people to look through."""

from typing import Literal, NamedTuple

from lipcmd_collect.dataset.take_files import (
    Stored,
    read_take,
)
from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.acoustic.image import Shades, shades_of
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.advice import FileVerdict
from lipcmd_collect.study.take_index import Ledger, Take

Fate = Literal["current", "replaced", "rejected", "rejected in review", "set aside"]


class Card(NamedTuple):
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


def cards(ledger: Ledger) -> list[Card]:
    """In the order in which they were recorded."""
    current = {
        id(take) for kind in (False, True) for take in ledger.current(simulated=kind).values()
    }
    notes: dict[str, tuple[str, ...]] = {}
    for note in ledger.notes:
        notes[note.take] = (*notes.get(note.take, ()), note.text)
    return [
        Card(take, "current" if id(take) in current else _fate(take), notes.get(take.id, ()))
        for take in ledger.takes
    ]


def samples_of(study: Study, take: Take) -> Samples:
    """Only the audio that the journal vouches for."""
    if not take.path:
        raise DataError(f"Take {take.id} has no audio.", "It was rejected before any was cut.")
    return wav.decode(read_take(study.root, Stored.of(take)))


def shades_of_take(study: Study, take: Take) -> Shades:
    settings = take.head.settings
    return shades_of(samples_of(study, take), settings.sample_rate, settings.tone.frequency_hz)


def _fate(take: Take) -> Fate:
    if take.usable:
        return "replaced"
    if take.record.status == "rejected":
        return "rejected"
    return "set aside" if take.is_set_aside else "rejected in review"
