"""Turning a sound file from elsewhere into a take's samples, or saying why not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipcmd_collect.names import counted
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.signal_settings import MAX_CHANNELS
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.carrier import is_alone
from lipcmd_collect.signals.acoustic.identify import identify, sounding_span
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, finite
from lipcmd_collect.signals.acoustic.voice import find_voice
from lipcmd_collect.signals.verdict import FILE_ADVICE, Verdict, by_severity
from lipcmd_collect.study.importing.decoding import MIN_SECONDS, DecodedSound
from lipcmd_collect.study.importing.description import Description, contradicts, is_only
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.missing_stimulus import faintness, why_missing

_NEAR_STRONGEST_DB = 10  # The first channel within this is used, so that takes agree on one.
_FADE_SECONDS = 0.05  # After digital silence, while the stimulus comes in.
_MIN_SOUNDING_SECONDS = 1  # Any less is a whistle, or a stimulus that broke off.
_EXCERPT_SECONDS = 0.5
_UNHEARD = {"no_tone", "silence", "non_finite"}
_KEEP = "--keep-faulty brings it in with a flag."

_TIMES = ("movement_start_seconds", "movement_end_seconds")


class OtherStimulusError(UnusableFileError):
    """The file needs another protocol."""

    def __init__(self, mismatch: str, holds: Description) -> None:
        super().__init__(f"{mismatch} It holds {holds.summary}.", holds.advice)
        self.mismatch, self.holds = mismatch, holds


class SoundFile(NamedTuple):
    samples: Samples  # The protocol's channels, at its rate.
    verdict: Verdict
    rate: int  # The file's own.
    channel: int  # The first that is used, from 1.
    unused_channels: int
    unused_faults: dict[int, str]  # As from `channel_faults`.
    holds: Description | None  # If that is more than the protocol's stimulus, or another.


def check_sound(
    sound: DecodedSound, protocol: Protocol, channel: int | None, *, keep_faulty: bool
) -> SoundFile:
    (channels, rate, _), stimulus = sound, protocol.stimulus
    _require_fit(channels, rate, protocol)
    if protocol.channels == 1:
        first, verdict = check_channel(channels, rate, stimulus, channel)
    else:
        first, verdict = 1, check_recording(channels, rate, stimulus)
    samples = channels[first - 1 :][: protocol.channels]
    if "non_finite" in verdict.reasons or not samples.any():
        if sound.lossy_codec and (why := why_missing(sound, stimulus, None, verdict)):
            raise UnusableFileError(*why)
        raise UnusableFileError(FILE_ADVICE[verdict.reasons[0]])
    holds, found = None, _is_found(verdict)
    if (heard := _other_stimulus(samples, rate, stimulus, found=found)) is not None:
        whole = channel or len(channels) == len(samples)  # Another microphone may hear more of it.
        holds = describe(samples, rate, heard) if whole else describe(channels, rate)
        if contradicts(heard, stimulus, found=found):
            verdict = Verdict(
                by_severity({*verdict.reasons, "no_tone"} - {"gap"}), (), verdict.figures
            )
    # With no driver to confirm it, a gap is only a doubt: a strong movement can look like one.
    if (faults := [each for each in verdict.reasons if each != "gap"]) and not keep_faulty:
        raise _fault_error(faults[0], verdict, sound._replace(channels=samples), stimulus, holds)
    unused = 0 if channel else len(channels) - len(samples)
    return SoundFile(
        resample(samples, rate, protocol.sample_rate),
        faults_as_flags(verdict, samples, rate),
        rate,
        first,
        unused,
        channel_faults(channels, rate, stimulus) if unused else {},
        holds,
    )


def describe(channels: Samples, rate: int, heard: Stimulus | None = None) -> Description | None:
    """With no hint. `heard` saves finding it again."""
    if not (heard := heard or identify(finite(channels), rate)):
        return None
    single = Description(heard, rate, 1)
    if not single.stimulus or len(channels) > MAX_CHANNELS:
        return single
    whole = DecodedSound(finite(channels), rate)
    _, best = check_channel(whole.channels, rate, single.stimulus, None)
    if (faint := faintness(whole, single.stimulus, best)) or len(channels) == 1:
        return replace(single, faint=faint)
    copied = len({each.tobytes() for each in channels}) < len(channels)
    if copied or _UNHEARD.intersection(check_recording(channels, rate, single.stimulus).reasons):
        return single
    return Description(heard, rate, len(channels))


def check_channel(
    channels: Samples, rate: int, stimulus: Stimulus, channel: int | None
) -> tuple[int, Verdict]:
    """The channel that was asked for, or else the one with the stimulus. They count from 1."""
    if channel and channel > len(channels):
        raise UnusableFileError(f"It has no channel {channel}.")
    verdicts = {
        number: check_recording(samples[None], rate, stimulus)
        for number, samples in enumerate(channels, start=1)
        if channel in (None, number)
    }
    levels = {n: v.figures.get("tone_dbfs", -np.inf) for n, v in verdicts.items()}
    with_tone = {n: level for n, level in levels.items() if "no_tone" not in verdicts[n].reasons}
    levels = with_tone if max(with_tone.values(), default=-np.inf) > -np.inf else levels
    chosen = next(n for n in levels if levels[n] >= max(levels.values()) - _NEAR_STRONGEST_DB)
    return chosen, verdicts[chosen]


def channel_faults(channels: Samples, rate: int, stimulus: Stimulus) -> dict[int, str]:
    """The worst finding of each channel that has one of its own, when all are checked together."""
    if len(channels) > MAX_CHANNELS:
        return {}
    verdict = check_recording(finite(channels), rate, stimulus)
    codes = (code for code in verdict.reasons + verdict.flags if code != "no_speaker")
    faults = {n: code for code in reversed([*codes]) for n in verdict.numbers_with(code)}
    broken = {n: "non_finite" for n, each in enumerate(channels, 1) if not np.isfinite(each).all()}
    return dict(sorted((faults | broken).items()))


def name_channel_faults(faults: dict[int, str]) -> list[str]:
    """A sentence for each."""
    causes = FILE_ADVICE | {"copied_channel": "It is a copy of an earlier channel."}
    return [f"On channel {number}: {causes[code]}" for number, code in faults.items()]


def check_recording(channels: Samples, rate: int, stimulus: Stimulus) -> Verdict:
    """All of its channels. It may have begun before its stimulus did, and gone on after it."""
    if not np.isfinite(channels).all():
        return Verdict(("non_finite",))
    if not channels.any():
        return Verdict(("silence",))
    verdict = _check_span(channels, rate, stimulus, _between_zeros(channels, rate))
    if "no_tone" in verdict.reasons:  # The checks go by what most of it holds.
        span = sounding_span(channels, rate, stimulus.band_hz)
        if _MIN_SOUNDING_SECONDS * rate <= span.stop - span.start < channels.shape[1]:
            return _check_span(channels, rate, stimulus, span)
    return verdict


def _check_span(channels: Samples, rate: int, stimulus: Stimulus, span: slice) -> Verdict:
    verdict = Audio(rate, stimulus, len(channels)).check(channels[:, span], ())
    figures = {
        name: round(value + span.start / rate, 3) if name in _TIMES else value
        for name, value in verdict.figures.items()
    }
    if (start := figures.get("loop_start_seconds")) is not None and span.start:
        figures["loop_start_seconds"] = round(
            (start - span.start / rate) % stimulus.period_seconds, 6
        )
    return Verdict(verdict.reasons, verdict.flags, figures)


def _between_zeros(channels: Samples, rate: int) -> slice:
    """Many devices open and close on digital silence, which is no gap in the utterance."""
    sounding, fade = np.asarray(channels.any(axis=0)), round(_FADE_SECONDS * rate)
    lead, tail = int(sounding.argmax()), int(sounding[::-1].argmax())
    start = lead + fade if lead > rate // 1000 else 0
    end = len(sounding) - (tail + fade if tail > rate // 1000 else 0)
    return slice(start, end) if end - start >= MIN_SECONDS * rate else slice(0, len(sounding))


def faults_as_flags(verdict: Verdict, samples: Samples, rate: int) -> Verdict:
    """A faulty take has no flags. But a faulty file may be kept, so its voice must be known."""
    flags = verdict.flags
    if verdict.reasons:
        sounding = samples[:, _between_zeros(samples, rate)]
        voice = any(find_voice(each, rate, None)[1] for each in sounding)
        flags = (*verdict.reasons, "voice") if voice else verdict.reasons
    return Verdict((), flags, verdict.figures, imported=True)


def _require_fit(channels: Samples, rate: int, protocol: Protocol) -> None:
    """The file's rate must carry the stimulus, and its channels be the protocol's."""
    remedy = ""
    if not protocol.stimulus.fits(rate):
        mismatch = f"Its rate of {rate} Hz cannot carry the {protocol.stimulus}."
    elif protocol.channels not in (1, len(channels)):
        has = counted(len(channels), "channel")
        mismatch = f"It has {has}, and the protocol has channels = {protocol.channels}."
        faults = channel_faults(channels, rate, protocol.stimulus)
        mismatch = " ".join([mismatch, *name_channel_faults(faults)])
        fitting = len(channels) if len(channels) <= MAX_CHANNELS and not faults else 1
        remedy = f"Import it into a protocol with channels = {fitting}."
    else:
        return
    holds = describe(channels, rate)
    if holds and not (remedy and is_only(holds.heard, protocol.stimulus)):
        raise OtherStimulusError(mismatch, holds)
    raise UnusableFileError(mismatch, remedy)


def _is_found(verdict: Verdict) -> bool:
    """Whether some channel holds the stimulus."""
    return "loop_start_seconds" in verdict.figures


def _other_stimulus(
    samples: Samples, rate: int, stimulus: Stimulus, *, found: bool
) -> Stimulus | None:
    if (hz := stimulus.one_tone_hz) and is_alone(samples[0], rate, hz):
        return None
    if found and not hz:  # Most files hold just that, which one piece shows sooner.
        heard = identify(samples[:, -round(_EXCERPT_SECONDS * rate) :], rate)
        if heard and type(heard) is type(stimulus) and is_only(heard, stimulus, found=True):
            return None
    heard = identify(samples, rate)
    return None if heard is None or is_only(heard, stimulus, found=found) else heard


def _fault_error(
    reason: str,
    verdict: Verdict,
    sound: DecodedSound,
    stimulus: Stimulus,
    holds: Description | None,
) -> UnusableFileError:
    if reason == "no_tone" and (holds or not verdict.numbers_with(reason)):
        return _no_tone_error(verdict, sound, stimulus, holds)
    if reason == "no_speaker":
        return UnusableFileError(replace(verdict, imported=True).advice_on(reason), _KEEP)
    if faulty := verdict.numbers_with(reason):
        return UnusableFileError(
            f"On channel {' and '.join(map(str, faulty))}: {FILE_ADVICE[reason]}",
            f"{_KEEP} Or import one good channel alone, with --channel N and channels = 1.",
        )
    return UnusableFileError(FILE_ADVICE[reason], _KEEP)


def _no_tone_error(
    verdict: Verdict, sound: DecodedSound, stimulus: Stimulus, holds: Description | None
) -> UnusableFileError:
    heard = holds.heard if holds else identify(sound.channels, sound.rate)
    why = why_missing(sound, stimulus, heard, verdict)
    # A codec leaves faint tones of its own. Only one that a protocol could read is worth naming.
    if holds and (not why or (sound.lossy_codec and holds.lines)):
        return OtherStimulusError(
            why.cause if why else f"It is no recording of the {stimulus}.", holds
        )
    if why:
        return UnusableFileError(why.cause, f"{why.remedy} {_KEEP}".lstrip())
    hz = stimulus.one_tone_hz
    cause = f"It holds no tone at {hz} Hz." if hz else f"It does not hold the {stimulus}."
    return UnusableFileError(cause, _KEEP)
