"""The ways from each speaker to each microphone, what they carry, and which is at fault."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple

from lipcmd_collect.recorder.doctor.analysis import HEARD_DB, Band

End = Literal["speaker", "microphone"]
ENDS: tuple[End, ...] = ("microphone", "speaker")

WEAK_DB = 15  # Under the strongest. Two ends of one phone differ by about so much.
_REMEDIES = {
    "microphone": "Check its cable, its gain and --input-channel, or use fewer `channels`.",
    "speaker": "Check its cable, the system's balance and --output-channel.",
}
_SAME_DB = 0.2  # Two speakers in two places never agree so well at every frequency.


class Finding(NamedTuple):
    code: str
    cause: str
    remedy: str
    fails: bool = True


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


def by_end(paths: Iterable[SoundPath], end: End) -> dict[int, list[SoundPath]]:
    """The paths of each speaker, or of each microphone."""
    found: dict[int, list[SoundPath]] = {}
    for path in paths:
        found.setdefault(getattr(path, end), []).append(path)
    return found


def common_bands(paths: list[SoundPath]) -> list[Band]:
    """Each carrier at the speaker or microphone that does worst with it, by its best path.

    One that works nowhere is left aside, so that it does not hide what the others carry.
    """
    live = [path for path in paths if path.works] or paths
    ends = [own for end in ENDS for own in by_end(live, end).values()]
    merit = attrgetter("works", "tone_dbfs")
    return [
        min((max((path.bands[at] for path in own), key=merit) for own in ends), key=merit)
        for at in range(len(paths[0].bands))
    ]


def path_findings(paths: list[SoundPath]) -> Iterator[Finding]:
    """A microphone or a speaker that does not work fails. If none does, no one is to blame."""
    if not (live := [path for path in paths if path.works]):
        return
    top_dbfs, blamed = max(path.loudest.tone_dbfs for path in live), []
    for end in ENDS:
        for number, own in by_end(paths, end).items():
            best = max(own, key=lambda path: (path.works, path.loudest.tone_dbfs))
            if fault := _fault(best, top_dbfs):
                blamed += own
                cause = f"{end.capitalize()} {number} {fault[1]}."
                yield Finding(f"{fault[0]}_{end}", cause, _REMEDIES[end], fails=not best.works)
    for path in paths:
        if path not in blamed and (fault := _fault(path, top_dbfs)):
            yield Finding(
                f"{fault[0]}_path",
                f"The path from speaker {path.speaker} to microphone {path.microphone} {fault[1]}.",
                "Unless that is meant, as in a loopback, move them or clear the way between them.",
                fails=False,
            )
    for earlier, later in _copied_speakers(paths):
        yield Finding(
            "copied_speaker",
            f"Speakers {earlier} and {later} sound alike everywhere: they may be one speaker.",
            "Turn the system's mono audio off, and check that the output has two channels.",
            fails=False,
        )


def _fault(path: SoundPath, top_dbfs: float) -> tuple[str, str] | None:
    under_db = top_dbfs - path.loudest.tone_dbfs
    if path.works:
        return ("weak", f"is {under_db:.0f} dB under the loudest") if under_db >= WEAK_DB else None
    if not path.is_heard:
        return "dead", "is dead: nothing gets through"
    return "weak", f"is too weak to use, at {under_db:.0f} dB under the loudest"


def _copied_speakers(paths: list[SoundPath]) -> Iterator[tuple[int, int]]:
    """Each that arrives everywhere just as an earlier one does, after that one."""
    speakers = by_end(paths, "speaker")
    for later, ours in speakers.items():
        for earlier in range(1, later):
            differences = [
                abs(one.tone_dbfs - other.tone_dbfs)
                for path, twin in zip(ours, speakers[earlier], strict=True)
                for one, other in zip(path.bands, twin.bands, strict=True)
                if one.works or other.works
            ]
            if differences and max(differences) <= _SAME_DB:
                yield earlier, later
                break
