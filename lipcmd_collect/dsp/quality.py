"""The checks that every take goes through."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.dsp.units import Samples, decibels
from lipcmd_collect.dsp.verdict import REASONS, Verdict

CLIPPING_PEAK = 0.99  # Converters flatten a little under full scale.
LEAST_TONE_DBFS = -75  # Any fainter, and 16 bits leave no room for the echo.
LEAST_MARGIN_DB = 15  # The tone over its own jitter from one millisecond to the next.
GAP_STEP = 0.25  # Of the tone's amplitude in a millisecond: faster than any movement.
_GAP_OVER_JITTER = 6


def sample_faults(samples: Samples) -> set[str]:
    """Faults in the numbers themselves, which resampling would smear or hide."""
    peak = max(samples.max(initial=0), -samples.min(initial=0))
    if not np.isfinite(peak):
        return {"non_finite"}
    if peak >= CLIPPING_PEAK:
        return {"clipping"}
    return set() if peak else {"silence"}


def judge(samples: Samples, rate: int, carrier_hz: int, known: Collection[str] = ()) -> Verdict:
    """Check finite samples. `known` holds the faults that were seen as they were captured."""
    faults = {*known, *sample_faults(samples)}
    carrier = baseband(samples, rate, carrier_hz)
    steps = np.abs(np.diff(carrier))
    tone, jitter = float(np.median(np.abs(carrier))), float(np.median(steps))
    tone_dbfs, margin_db = decibels(tone), decibels(tone) - decibels(jitter)
    if tone_dbfs < LEAST_TONE_DBFS or margin_db < LEAST_MARGIN_DB:
        faults.add("no_tone")
    elif steps.max() > max(GAP_STEP * tone, _GAP_OVER_JITTER * jitter):
        faults.add("gap")
    return Verdict(
        reasons=tuple(reason for reason in REASONS if reason in faults),
        figures={"tone_dbfs": round(tone_dbfs, 1), "margin_db": round(margin_db, 1)},
    )


def baseband(samples: Samples, rate: int, carrier_hz: int) -> NDArray[np.complex64]:
    """The carrier's amplitude and phase, about once a millisecond."""
    hop = rate // 1000
    count = len(samples) // hop
    halves = (samples[: count * hop].reshape(count, hop) @ _kernel(hop, carrier_hz / rate)).view(
        np.complex64
    )
    turns = np.arange(count - 1) * hop * carrier_hz % rate / rate
    turned = (halves[:-1, 0] + halves[1:, 1]) * np.exp(-2j * np.pi * turns)
    return np.asarray(turned, np.complex64)


@lru_cache(maxsize=16)
def _kernel(hop: int, turns_a_frame: float) -> Samples:
    window = np.blackman(2 * hop + 1)[:-1]
    kernel = 2 * window / window.sum() * np.exp(-2j * np.pi * turns_a_frame * np.arange(2 * hop))
    return np.ascontiguousarray(kernel.reshape(2, hop).T, np.complex64).view(np.float32)
