"""The checks that every take goes through, whatever its stimulus. docs/checks.md has the limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from lipcmd_collect.signals.acoustic import movement
from lipcmd_collect.signals.acoustic.baseband import magnitude
from lipcmd_collect.signals.acoustic.channel import MeasuredChannel
from lipcmd_collect.signals.acoustic.highpass import FADE_SECONDS
from lipcmd_collect.signals.acoustic.microphones import copies, on_channels, sample_faults
from lipcmd_collect.signals.acoustic.response import ResponseStream
from lipcmd_collect.signals.acoustic.speakers import dead_speakers, loop_start_seconds
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.acoustic.utterances import rest_level_db
from lipcmd_collect.signals.acoustic.voice import find_voice, room_dbfs
from lipcmd_collect.signals.verdict import Verdict, by_severity, located

ABSENT = 0.05  # Of the usual amplitude. A hand can weaken a tone too, but not to nothing,
SUDDEN_SECONDS = 0.01  # nor by half at once.
MAX_RAMP_SECONDS = 1  # For the stimulus to come or go in a file made elsewhere.
OVERSHOOT_SECONDS = 0.5  # One real device overshoots for 0.4 s as it wakes.
RAMP_END_SECONDS = 0.03
MIN_SECONDS = 0.1  # Between the ramps.
_LAST_VOICE_SECONDS = 0.25  # Long enough to tell a voice in.

Figures = dict[str, float]


@dataclass(frozen=True)
class Baseline:
    """What one participant, keeping still, measures on one set-up."""

    rest_db: float  # The side band, against the stimulus.
    rooms_dbfs: tuple[float, ...]  # Each channel's level in the voice's band.
    detector_rest_db: float  # What an `UtteranceDetector` measures.
    drift: float  # Of the speaker's clock against the microphone's.


def check_take(
    samples: Samples,
    rate: int,
    stimulus: Stimulus,
    known: Collection[str] = (),
    baseline: Baseline | None = None,
) -> Verdict:
    """Check finite samples: (channels, frames), or one channel. `known` holds the faults seen
    during capture.

    With no baseline they are a recording made elsewhere: its own calmest part stands for
    stillness, and its stimulus may start late, stop early, and ramp in and out.
    """
    samples = np.atleast_2d(samples)
    channels = [MeasuredChannel(each, rate, stimulus) for each in samples]
    ramps = fades = (0, 0)
    if not baseline:
        ramps, fades = _ramps(channels, rate, samples.shape[1]), _fades(samples, rate)
    first, stop = ramps[0] or fades[0], samples.shape[1] - (ramps[1] or fades[1])
    if stop - first < samples.shape[1]:
        channels = [MeasuredChannel(each[first:stop], rate, stimulus) for each in samples]
    faults = _faults(samples, rate, stimulus, channels, known)
    flags, figures = set(faults.flags), faults.figures
    if heard := [each for each in channels if each.found]:
        start = loop_start_seconds(heard[0], stimulus, first / rate)
        figures["loop_start_seconds"] = round(start, 6)
    if heard and movement.can_judge(heard[0]):
        moved, times = _movement(heard, first / rate, baseline, ramps)
        voice_db, voice = _find_voice(samples, rate, baseline)
        flags |= moved | ({"voice"} if voice else set())
        figures |= times | {"voice_db": round(voice_db, 1)}
    # A gap or a clip looks like movement and sounds like a voice, so a rejected take has no flags.
    return Verdict(faults.reasons, () if faults.reasons else by_severity(flags), figures)


def check_baseline(
    samples: Samples, rate: int, stimulus: Stimulus, known: Collection[str] = ()
) -> tuple[Verdict, Baseline | None]:
    """Check a recording of the participant keeping still. If it passes, it is their baseline."""
    samples = np.atleast_2d(samples)
    channels = [MeasuredChannel(each, rate, stimulus) for each in samples]
    verdict = _faults(samples, rate, stimulus, channels, known)
    if verdict.reasons:
        return verdict, None
    drift = _clearest(channels).drift
    baseline = Baseline(
        movement.median_side_band_db(channels),
        tuple(room_dbfs(each, rate) for each in samples),
        rest_level_db(ResponseStream(rate, stimulus, len(samples), drift).feed(samples)),
        drift,
    )
    rest = {"rest_db": round(baseline.rest_db, 1), "room_dbfs": round(max(baseline.rooms_dbfs), 1)}
    return verdict | Verdict(figures=rest), baseline


def seems_unfinished(samples: Samples, rate: int, verdict: Verdict, baseline: Baseline) -> bool:
    """Whether the word may not be over. Lips keep still through a long vowel."""
    last = samples[:, -round(_LAST_VOICE_SECONDS * rate) :]
    if "ends_late" in verdict.flags or "no_movement" in verdict.flags:
        return True
    return "voice" in verdict.flags and _find_voice(last, rate, baseline)[1]


def _faults(
    samples: Samples,
    rate: int,
    stimulus: Stimulus,
    channels: Sequence[MeasuredChannel],
    known: Collection[str],
) -> Verdict:
    """What is wrong with the set-up, whether or not anyone speaks."""
    found, figures = [each.found for each in channels], _levels(channels)
    gaps = [each.gaps() if each.found else 0 for each in channels]
    faults = {*known, *sample_faults(samples)}
    faults |= on_channels("no_tone", [not each for each in found])
    faults |= on_channels("corrupt", [each.found and each.is_drowned() for each in channels])
    faults |= on_channels("gap", ["gap" in known or count > 0 for count in gaps])
    if any(gaps):
        figures["gaps"] = max(gaps)
    if all(found) and not any(gaps) and (dead := dead_speakers(channels, stimulus)):
        faults |= {"no_speaker", *(located("no_speaker", number) for number in dead)}
    if faults:
        return Verdict(figures=figures) | Verdict.of_faults(faults)
    copied = copies(samples, [each.noise * rate**0.5 / 2 for each in channels])
    figures |= {located("copied_channel", number): source for number, source in copied.items()}
    return Verdict((), ("copied_channel",) if copied else (), figures)


def _levels(channels: Sequence[MeasuredChannel]) -> Figures:
    figures = {
        "tone_dbfs": round(min(each.dbfs for each in channels), 1),
        "margin_db": round(min(each.margin_db for each in channels), 1),
    }
    if len(channels) > 1:
        for number, each in enumerate(channels, 1):
            figures[located("tone_dbfs", number)] = round(each.dbfs, 1)
    if (clearest := _clearest(channels)).found:
        figures["drift_ppm"] = round(clearest.drift * 1e6, 1) + 0.0  # Never minus zero.
    return figures


def _clearest(channels: Sequence[MeasuredChannel]) -> MeasuredChannel:
    return max(channels, key=lambda each: each.margin_db)


def _find_voice(samples: Samples, rate: int, baseline: Baseline | None) -> tuple[float, bool]:
    rooms = baseline.rooms_dbfs if baseline else [None] * len(samples)
    found = [find_voice(each, rate, room) for each, room in zip(samples, rooms, strict=True)]
    return max(found)  # By the microphone that hears the most.


def _movement(
    channels: Sequence[MeasuredChannel],
    offset: float,
    baseline: Baseline | None,
    ramps: tuple[int, int],
) -> tuple[set[str], Figures]:
    """The channels start `offset` seconds into the take."""
    found = movement.find_movement(channels, baseline.rest_db if baseline else None)
    figures = {"rest_db": round(found.rest_db, 1)}
    if found.span_seconds is None:
        return {"no_movement"}, figures
    start, end = (round(offset + seconds, 2) for seconds in found.span_seconds)
    figures |= {
        "movement_db": round(found.peak_db, 1),
        "movement_start_seconds": start,
        "movement_end_seconds": end,
    }
    # Next to a ramp, the device is still settling.
    cut = {
        "starts_early": found.at_start and not ramps[0],
        "ends_late": found.at_end and not ramps[1],
    }
    return {flag for flag, holds in cut.items() if holds}, figures


def _fades(samples: Samples, rate: int) -> tuple[int, int]:
    """The frames in which a release's take fades in and out, too quickly to show as a ramp."""
    if samples.shape[1] < MIN_SECONDS * rate:
        return 0, 0
    fade = round(FADE_SECONDS * rate)
    first, last = (
        fade if np.abs(edge[:, : fade // 10]).max() < ABSENT * np.abs(edge).max() else 0
        for edge in (samples[:, : 2 * fade], samples[:, ::-1][:, : 2 * fade])
    )
    return first, last


def _ramps(channels: Sequence[MeasuredChannel], rate: int, frames: int) -> tuple[int, int]:
    """The frames before the stimulus is up, and after. A channel that is late alone has a fault."""
    reader, usual = channels[0].reader, float(np.linalg.norm([c.amplitude for c in channels]))
    sizes = magnitude(np.array([each.sizes for each in channels])) / (usual or 1)

    def ramp_frames(sizes: Samples, overshoot_points: int = 0) -> int:
        come = int(np.argmax(sizes > 0.25))
        risen = come + int(np.argmax(sizes[come:][: reader.points(MAX_RAMP_SECONDS)] > 0.9))
        sudden = risen < max(reader.points(SUDDEN_SECONDS), 3)
        if not risen or sizes[0] > (0.5 if sudden else ABSENT):
            return 0
        over = np.flatnonzero(sizes[: risen + overshoot_points] > 1.1)
        points = int(over.max(initial=risen)) + reader.hops - 1
        return round((points / reader.points_per_second + RAMP_END_SECONDS) * rate)

    if not (usual and len(sizes)):
        return 0, 0
    rising = ramp_frames(sizes, reader.points(OVERSHOOT_SECONDS))
    unread = round(frames % (reader.hop * rate / reader.rate))
    falling = last + unread if (last := ramp_frames(sizes[::-1])) else 0
    return (rising, falling) if frames - rising - falling >= MIN_SECONDS * rate else (0, 0)
