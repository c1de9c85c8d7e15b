"""Saying why the checks did not find the stimulus in a file."""

from lipcmd_collect.signals.acoustic.channel import MIN_MARGIN_DB, MIN_TONE_DBFS
from lipcmd_collect.signals.acoustic.identify import sounding_span
from lipcmd_collect.signals.acoustic.stimulus import Stimulus, Tones
from lipcmd_collect.signals.verdict import Advice, Verdict
from lipcmd_collect.study.importing.decoding import DecodedSound
from lipcmd_collect.study.importing.description import RECORD_LOUDER, is_only

_MIN_SOUNDING_SHARE = 0.7


def why_missing(
    sound: DecodedSound, stimulus: Stimulus, heard: Stimulus | None, verdict: Verdict
) -> Advice | None:
    """`heard` is what `identify` found in it. None if it simply holds another stimulus, or none."""
    if sound.lossy_codec:
        return Advice(
            f"The {stimulus} is missing or weak, and its codec, {sound.lossy_codec}, is a lossy "
            "one that removes so high a band.",
            "Converting it brings nothing back. Record as WAV, FLAC or Apple Lossless.",
        )
    if not (heard and _is_there(heard, stimulus)):
        return None
    if faint := faintness(sound, stimulus, verdict):
        return Advice(f"The {stimulus} is {faint}.", RECORD_LOUDER)
    return Advice(f"It holds the {stimulus} only in part.", "")


def _is_there(heard: Stimulus, played: Stimulus) -> bool:
    """Whether some of what was played is heard, or all of it beside a whine."""
    return is_only(heard, played) or (isinstance(heard, Tones) and is_only(played, heard))


def faintness(sound: DecodedSound, stimulus: Stimulus, verdict: Verdict) -> str:
    """Of a stimulus that is there: "too faint" and the limit, or nothing if it is not."""
    if "no_tone" not in verdict.reasons:
        return ""
    span = sounding_span(sound.channels, sound.rate, stimulus.band_hz)
    if span.stop - span.start < _MIN_SOUNDING_SHARE * sound.channels.shape[1]:
        return ""  # The figures are those of the time without it.
    if verdict.figures["margin_db"] < MIN_MARGIN_DB:
        return f"too faint against the noise, over which it must stand by {MIN_MARGIN_DB} dB"
    if verdict.figures["tone_dbfs"] < MIN_TONE_DBFS:
        return f"too faint, at under {MIN_TONE_DBFS} dBFS"
    return ""
