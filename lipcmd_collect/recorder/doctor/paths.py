"""The ways from each speaker to each microphone, and what they carry."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from lipcmd_collect.recorder.doctor.analysis import HEARD_DB, Band

Transducer = Literal["speaker", "microphone"]
TRANSDUCERS: tuple[Transducer, ...] = ("microphone", "speaker")


@dataclass(frozen=True)
class SoundPath:
    speaker: int  # From 1.
    microphone: int
    bands: list[Band]

    @property
    def works(self) -> bool:
        return any(band.works for band in self.bands)

    @property
    def is_heard(self) -> bool:
        return any(band.margin_db >= HEARD_DB for band in self.bands)

    @property
    def loudest(self) -> Band:
        return max(self.bands, key=attrgetter("works", "tone_dbfs"))


def by_transducer(paths: Iterable[SoundPath], kind: Transducer) -> dict[int, list[SoundPath]]:
    """The paths of each speaker, or of each microphone."""
    found: dict[int, list[SoundPath]] = {}
    for path in paths:
        found.setdefault(getattr(path, kind), []).append(path)
    return found


def common_bands(paths: list[SoundPath]) -> list[Band]:
    """Each carrier at the speaker or microphone that does worst with it, by its best path.

    One that works nowhere is left aside, so that it does not hide what the others carry.
    """
    live = [path for path in paths if path.works] or paths
    groups = [own for kind in TRANSDUCERS for own in by_transducer(live, kind).values()]
    merit = attrgetter("works", "tone_dbfs")
    return [
        min((max((path.bands[at] for path in own), key=merit) for own in groups), key=merit)
        for at in range(len(paths[0].bands))
    ]
