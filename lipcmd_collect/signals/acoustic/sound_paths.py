"""A take path by path, as models read it. A path leads from a tone or a speaker to a microphone.

What this gives does not depend on where in the loop the take starts, on the device's latency, or
on the drift between two clocks.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import Baseband
from lipcmd_collect.signals.acoustic.channel import MeasuredChannel
from lipcmd_collect.signals.acoustic.doppler import ROWS
from lipcmd_collect.signals.acoustic.echo import echo_correlation
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.speakers import loop_start_seconds
from lipcmd_collect.signals.acoustic.stimulus import Periodic
from lipcmd_collect.signals.acoustic.units import Samples

MAX_PATHS = 32  # Enough to read every tone, speaker and microphone that a protocol may have.
MAX_SIGNALS = 128  # Of all the paths' delays together.
_ROWS_PER_SECOND = 48000  # Of an echo profile's delays, at about any sample rate: 3.6 mm each.
_ROWS_BEFORE_DIRECT = 8
LOBES = 4  # Of the interpolation, on each side.


class PathLayout(NamedTuple):
    """What models read of one protocol's takes. Delays are in frames after the direct path."""

    paths: tuple[tuple[int, int], ...]  # The microphone, and the tone or the speaker.
    rows: range | None  # The delays of an echo profile. Tones have none.
    taps: range  # The delays that the band tells apart, each of which is a complex signal.


@lru_cache(maxsize=16)
def layout_of(audio: Audio) -> PathLayout:
    stimulus, reader = audio.stimulus, demodulator(audio.stimulus, audio.rate)
    if not (reader.periodic and isinstance(stimulus, Periodic)):
        return PathLayout(_paths(audio.channels, len(reader.hz)), None, range(1))
    paths = _paths(audio.channels, stimulus.speakers)
    step = max(round(audio.rate / _ROWS_PER_SECOND), 1)
    rows = range(-_ROWS_BEFORE_DIRECT * step, (ROWS - _ROWS_BEFORE_DIRECT) * step, step)
    taps = range(0, rows.stop, _resolution_frames(stimulus))
    return PathLayout(paths, rows, taps[: MAX_SIGNALS // len(paths)])


def read_paths(samples: Samples, audio: Audio, delays: range, per_second: int) -> Baseband:
    """(paths, delays, points) from the take's start on. The direct sound has a phase of zero."""
    layout, stimulus, skipped = layout_of(audio), audio.stimulus, 0
    if layout.rows and isinstance(stimulus, Periodic):
        # Periods that are cut elsewhere each hold parts of two sweeps, and the lips move between.
        skipped = _frames_to_next_period(samples, stimulus)
        heard = echo_correlation(samples[:, skipped:], stimulus.period, delays)
    else:
        channels = (MeasuredChannel(each, audio.rate, stimulus) for each in samples)
        heard = np.array([each.response[:, None] for each in channels])
    paths = heard[tuple(np.transpose(layout.paths))]
    phases = np.angle(paths[:, delays.index(0)].sum(axis=-1))
    paths *= np.exp(-1j * phases)[:, None, None]
    reader = demodulator(stimulus, audio.rate)
    frames = np.arange(0, samples.shape[1], audio.rate / per_second)
    return _interpolate(paths, (frames - skipped) / reader.hop - reader.hops / 2)


def _paths(microphones: int, sources: int) -> tuple[tuple[int, int], ...]:
    """All of them, or else so many that every microphone and every source has its share."""
    count = min(microphones * sources, MAX_PATHS)
    return tuple(sorted((at % microphones, at * sources // count) for at in range(count)))


def _resolution_frames(stimulus: Periodic) -> int:
    """How far apart two echoes must be for the widest band to tell them apart."""
    powers = np.square(np.abs(stimulus.spectrum.amplitudes))
    frequencies = np.square(powers.sum(axis=1)) / np.square(powers).sum(axis=1)
    return round(stimulus.period_frames / float(frequencies.max()))


def _frames_to_next_period(samples: Samples, stimulus: Periodic) -> int:
    loudest = samples[np.argmax(np.vecdot(samples, samples))]
    start = loop_start_seconds(MeasuredChannel(loudest, stimulus.rate, stimulus), stimulus, 0)
    return -round(start * stimulus.rate) % stimulus.period_frames


def _interpolate(values: Baseband, places: NDArray[np.float64]) -> Baseband:
    """Along the last axis, at evenly spaced places, with Lanczos's window. The ends are held."""
    width = max(places[1] - places[0], 1)
    reach = math.ceil(LOBES * width)
    near = np.floor(places).astype(np.intp) + np.arange(1 - reach, reach + 1)[:, None]
    away = np.clip((near - places) / width, -LOBES, LOBES)
    weights = np.sinc(away) * np.sinc(away / LOBES)
    weights = (weights / weights.sum(axis=0)).astype(np.float32)
    parts = (values.take(at, axis=-1, mode="clip") * w for at, w in zip(near, weights, strict=True))
    return np.asarray(sum(parts))
