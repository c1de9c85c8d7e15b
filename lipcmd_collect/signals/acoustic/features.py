"""A take's features at one fixed length, so that takes of any length make one array."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.doppler import (
    COLUMNS,
    HOPS_PER_SECOND,
    ROW_OFFSETS_HZ,
    centred,
    doppler_map,
)
from lipcmd_collect.signals.acoustic.echo import DELAYS, Delays, echo_distances_cm, echo_profile
from lipcmd_collect.signals.acoustic.phase import tone_phase
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones
from lipcmd_collect.signals.acoustic.units import Samples

TONE_KINDS = ("gradient", "doppler", "phase")
ECHO_KINDS = ("differential-echo-profile", "echo-profile")
_DIFFERENTIAL = (TONE_KINDS[0], ECHO_KINDS[0])

AxisFacts = dict[str, Any]  # Its `name`, and a `unit` with `values` or with a `step`.


def default_kind(stimulus: Stimulus) -> str:
    return (ECHO_KINDS if isinstance(stimulus, Periodic) else TONE_KINDS)[0]


class Features:
    """One kind of them, for one protocol's takes. Called with a take's samples, it gives them.

    They have an axis for the microphones, and one for the tones or speakers, if there are several.
    """

    def __init__(self, kind: str, audio: Audio, delays: Delays = DELAYS) -> None:
        self._kind, stimulus = kind, audio.stimulus
        self._measure: Callable[[Samples], Samples]
        if kind in ECHO_KINDS:
            period = require_periodic(stimulus).period
            self._measure = partial(echo_profile, period=period, delays=delays)
            per_second = audio.rate / period.shape[1]
            source = _numbered("speaker", len(period))
            rows = [distance_axis(audio.rate, delays)]
        else:
            tones = require_tones(stimulus).frequencies_hz
            measure = tone_phase if kind == "phase" else doppler_map
            self._measure = partial(measure, sample_rate=audio.rate, carrier_hz=tones)
            per_second, source = HOPS_PER_SECOND, _listed("tone", "Hz", tones)
            rows = [] if kind == "phase" else [doppler_axis()]
        self._columns = round(COLUMNS / HOPS_PER_SECOND * per_second)
        paths = _numbered("microphone", audio.channels), source
        self.axes = [*(each for each in paths if each["values"][1:]), *rows, time_axis(per_second)]

    def __call__(self, samples: Samples) -> Samples:
        values = self._measure(np.atleast_2d(samples))
        values = centred(values, self._columns, differential=self._kind in _DIFFERENTIAL)
        return values.squeeze(tuple(axis for axis in (0, 1) if values.shape[axis] == 1))


def require_periodic(stimulus: Stimulus) -> Periodic:
    if not isinstance(stimulus, Periodic):
        raise UsageError(
            f"Echo profiles need a sweep or a waveform, and the stimulus is the {stimulus}.",
            f"Use one of the kinds {', '.join(TONE_KINDS)}; "
            "in Python, gradients(), doppler_maps() or phases().",
        )
    return stimulus


def require_tones(stimulus: Stimulus) -> Tones:
    if not isinstance(stimulus, Tones):
        raise UsageError(
            f"Doppler maps and phase need tones, and the stimulus is the {stimulus}.",
            f"Use one of the kinds {', '.join(ECHO_KINDS)}; "
            "in Python, differential_echo_profiles() or echo_profiles().",
        )
    return stimulus


def _numbered(name: str, count: int) -> AxisFacts:
    return {"name": name, "values": list(range(1, count + 1))}


def doppler_axis() -> AxisFacts:
    return _listed("doppler_shift", "Hz", ROW_OFFSETS_HZ)


def distance_axis(rate: int, delays: Delays) -> AxisFacts:
    return _listed("distance", "cm", echo_distances_cm(rate, delays))


def time_axis(per_second: float) -> AxisFacts:
    return {"name": "time", "unit": "s", "step": 1 / per_second}


def _listed(name: str, unit: str, values: ArrayLike) -> AxisFacts:
    return {"name": name, "unit": unit, "values": np.asarray(values).round(3).tolist()}
