"""Which speaker, microphone or path is at fault."""

from collections.abc import Iterator

from lipcmd_collect.recorder.doctor.findings import Finding
from lipcmd_collect.recorder.doctor.paths import TRANSDUCERS, SoundPath, by_transducer

_WEAK_DB = 15  # Under the strongest. Two microphones of one phone differ by about so much.
_REMEDIES = {
    "microphone": "Check its cable, its gain and --input-channel, or use fewer `channels`.",
    "speaker": "Check its cable, the system's balance and --output-channel.",
}
_SAME_DB = 0.2  # Two speakers in two places never agree so well at every frequency.


def path_findings(paths: list[SoundPath]) -> Iterator[Finding]:
    """A microphone or a speaker that does not work fails. If none works, none is named."""
    if not (live := [path for path in paths if path.works]):
        return
    top_dbfs, named = max(path.loudest.tone_dbfs for path in live), []
    for kind in TRANSDUCERS:
        for number, own in by_transducer(paths, kind).items():
            best = max(own, key=lambda path: (path.works, path.loudest.tone_dbfs))
            if fault := _fault(best, top_dbfs):
                named += own
                cause = f"{kind.capitalize()} {number} {fault[1]}."
                yield Finding(f"{fault[0]}_{kind}", cause, _REMEDIES[kind], fails=not best.works)
    for path in paths:
        if path not in named and (fault := _fault(path, top_dbfs)):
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
        return ("weak", f"is {under_db:.0f} dB under the loudest") if under_db >= _WEAK_DB else None
    if not path.is_heard:
        return "dead", "is dead: nothing gets through"
    return "weak", f"is too weak to use, at {under_db:.0f} dB under the loudest"


def _copied_speakers(paths: list[SoundPath]) -> Iterator[tuple[int, int]]:
    """Each that arrives everywhere just as an earlier one does, after that one."""
    speakers = by_transducer(paths, "speaker")
    for later, ours in speakers.items():
        for earlier in range(1, later):
            differences = [
                abs(one.tone_dbfs - other.tone_dbfs)
                for path, theirs in zip(ours, speakers[earlier], strict=True)
                for one, other in zip(path.bands, theirs.bands, strict=True)
                if one.works or other.works
            ]
            if differences and max(differences) <= _SAME_DB:
                yield earlier, later
                break
