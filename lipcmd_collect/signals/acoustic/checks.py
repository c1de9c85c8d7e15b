"""The checks that every take goes through. docs/checks.md states their limits."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from lipcmd_collect.signals.acoustic import movement
from lipcmd_collect.signals.acoustic.baseband import (
    Baseband,
    ToneResponse,
    baseband,
    baseband_rate,
    discontinuities,
    levels,
    noise_density,
    quantile,
)
from lipcmd_collect.signals.acoustic.gaps import find_gaps, has_hole, without_clicks
from lipcmd_collect.signals.acoustic.interference import without_other_tones
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, decibels
from lipcmd_collect.signals.acoustic.utterances import rest_level_db
from lipcmd_collect.signals.acoustic.voice import find_voice, room_dbfs
from lipcmd_collect.signals.verdict import Verdict, by_severity

CLIPPING_PEAK = 0.99  # Converters flatten a little under full scale.
MIN_TONE_DBFS = -75  # Any fainter, and 16 bits leave no room for the echo.
MIN_MARGIN_DB = 25  # Over the noise in the Doppler band. Any less hides the echo of lips.
DOPPLER_BAND_HZ = 80
_MAX_RAMP_POINTS = 1000  # A second: for a tone to come or go in a file made elsewhere.
_OVERSHOOT_POINTS = 500  # One real device overshoots for 0.4 s as it wakes.
_RAMP_END_POINTS = 30
_LAST_VOICE_SECONDS = 0.25  # Long enough to tell a voice in.


@dataclass(frozen=True)
class Baseline:
    """What one participant, keeping still, measures on one set-up."""

    rest_db: float  # The side band, against the carrier.
    room_dbfs: float  # The level in the voice's band.
    detector_rest_db: float  # What an `UtteranceDetector` measures.


class MeasuredTone:
    """The carrier as it was heard in finite samples, apart from any other tones."""

    def __init__(self, recorded: Samples, rate: int, stimulus: Stimulus) -> None:
        carrier_hz = stimulus.carrier_hz
        samples = without_other_tones(recorded, rate, carrier_hz)
        self._heard = recorded, samples, rate, carrier_hz
        self.carrier: Baseband = baseband(samples, rate, carrier_hz)
        self.amplitude = quantile(levels(samples, rate, carrier_hz), 0.5)
        self.noise = noise_density(discontinuities(self.carrier))
        self.dbfs = decibels(self.amplitude)
        self.margin_db = self.dbfs - decibels(self.noise * DOPPLER_BAND_HZ**0.5)

    @property
    def found(self) -> bool:
        # Else this is only the skirt of a tone at some other frequency.
        centred = self.amplitude > quantile(np.abs(self.carrier), 0.5) / 4
        return centred and self.dbfs >= MIN_TONE_DBFS and self.margin_db >= MIN_MARGIN_DB

    def gaps(self, span: slice = slice(None)) -> int:
        """How often it jumps or goes missing within these points of `carrier`."""
        first, stop, _ = span.indices(len(self.carrier))
        found = find_gaps(*self._heard, self.carrier)
        jumps = int(np.sum((first <= found) & (found < stop)))
        recorded, samples, rate, carrier_hz = self._heard
        carriers = [self.carrier]
        if samples is not recorded:  # Tones were subtracted from a short hole too, and fill it.
            carriers.append(baseband(recorded, rate, carrier_hz))
        return jumps or int(any(has_hole(c[span], self.amplitude, self.noise) for c in carriers))


def sample_faults(samples: Samples) -> set[str]:
    """Faults in the numbers themselves, which resampling would smear or hide."""
    peak = max(samples.max(initial=0), -samples.min(initial=0))
    if not np.isfinite(peak):
        return {"non_finite"}
    if peak >= CLIPPING_PEAK:
        return {"clipping"}
    return set() if peak else {"silence"}


def check_take(
    samples: Samples,
    rate: int,
    stimulus: Stimulus,
    known: Collection[str] = (),
    baseline: Baseline | None = None,
) -> Verdict:
    """Check one channel of finite samples. `known` holds the faults seen during capture.

    With no baseline they are a recording made elsewhere: its own calmest part stands for
    stillness, and its tone may ramp in and out.
    """
    tone = MeasuredTone(samples, rate, stimulus)
    span = slice(0, len(tone.carrier)) if baseline else _between_ramps(tone)
    reasons, figures = _faults(samples, tone, span, known)
    flags: set[str] = set()
    if tone.found and span.stop - span.start > movement.MIN_POINTS:
        flags, moved = _movement(tone, span, baseband_rate(rate), baseline)
        voice_db, voice = find_voice(samples, rate, baseline.room_dbfs if baseline else None)
        flags |= {"voice"} if voice else set()
        figures |= moved | {"voice_db": round(voice_db, 1)}
    # A gap or a clip looks like movement and sounds like a voice, so a rejected take has no flags.
    return Verdict(reasons, () if reasons else by_severity(flags), figures)


def check_baseline(
    samples: Samples, rate: int, stimulus: Stimulus, known: Collection[str] = ()
) -> tuple[Verdict, Baseline | None]:
    """Check a recording of the participant keeping still. If it passes, it is their baseline."""
    tone = MeasuredTone(samples, rate, stimulus)
    reasons, figures = _faults(samples, tone, slice(None), known)
    if reasons:
        return Verdict(reasons, (), figures), None
    baseline = Baseline(
        movement.median_side_band_db(tone.carrier),
        room_dbfs(samples, rate),
        rest_level_db(ToneResponse(rate, stimulus.carrier_hz).feed(samples)),
    )
    figures |= {"rest_db": round(baseline.rest_db, 1), "room_dbfs": round(baseline.room_dbfs, 1)}
    return Verdict(figures=figures), baseline


def seems_unfinished(samples: Samples, rate: int, verdict: Verdict, baseline: Baseline) -> bool:
    """Whether the checks doubt that the word is over. Lips keep still through a long vowel."""
    last = samples[-round(_LAST_VOICE_SECONDS * rate) :]
    if "ends_late" in verdict.flags or "no_movement" in verdict.flags:
        return True
    return "voice" in verdict.flags and find_voice(last, rate, baseline.room_dbfs)[1]


def _faults(
    samples: Samples, tone: MeasuredTone, span: slice, known: Collection[str]
) -> tuple[tuple[str, ...], dict[str, float]]:
    faults = {*known, *sample_faults(samples)}
    figures = {"tone_dbfs": round(tone.dbfs, 1), "margin_db": round(tone.margin_db, 1)}
    if not tone.found:
        faults.add("no_tone")
    elif gaps := tone.gaps(span):
        faults.add("gap")
        figures["gaps"] = gaps
    return by_severity(faults), figures


def _movement(
    tone: MeasuredTone, span: slice, rate: float, baseline: Baseline | None
) -> tuple[set[str], dict[str, float]]:
    found = movement.find_movement(
        without_clicks(tone.carrier[span], tone.noise),
        rate,
        tone.noise / tone.amplitude,
        baseline.rest_db if baseline else None,
    )
    figures = {"rest_db": round(found.rest_db, 1)}
    if found.span_seconds is None:
        return {"no_movement"}, figures
    start, end = (round(span.start / rate + seconds, 2) for seconds in found.span_seconds)
    figures |= {
        "movement_db": round(found.peak_db, 1),
        "movement_start_seconds": start,
        "movement_end_seconds": end,
    }
    # Next to a ramp, the device is still settling.
    cut = {
        "starts_early": found.at_start and span.start == 0,
        "ends_late": found.at_end and span.stop == len(tone.carrier),
    }
    return {flag for flag, holds in cut.items() if holds}, figures


def _between_ramps(tone: MeasuredTone) -> slice:
    def ramp_points(sizes: Samples, overshoot_points: int = 0) -> int:
        risen = np.flatnonzero(sizes[:_MAX_RAMP_POINTS] > 0.9 * tone.amplitude)
        # A hand can weaken the tone too, but neither to nothing nor at once.
        if not len(risen) or sizes[0] > (0.5 if risen[0] < 10 else 0.05) * tone.amplitude:
            return 0
        over = np.flatnonzero(sizes[: risen[0] + overshoot_points] > 1.1 * tone.amplitude)
        return int(over.max(initial=risen[0])) + _RAMP_END_POINTS

    sizes = np.abs(tone.carrier)
    return slice(
        ramp_points(sizes, _OVERSHOOT_POINTS), max(len(sizes) - ramp_points(sizes[::-1]), 0)
    )
