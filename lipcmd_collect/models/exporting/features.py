"""`signals.acoustic.inputs` in the graph: from channels without other tones to a model's input."""

from collections.abc import Callable, Sequence

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import (
    Complex,
    correlate,
    diff,
    double,
    matmul,
    median,
    pieces,
    single,
    waves,
    windows,
)
from lipcmd_collect.models.exporting.graph import Value, arange, concatenate, if_else
from lipcmd_collect.models.exporting.response import read
from lipcmd_collect.models.exporting.sound_paths import read_paths
from lipcmd_collect.signals.acoustic import doppler, inputs
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.doppler import COLUMNS, HOPS_PER_SECOND, HOPS_PER_WINDOW
from lipcmd_collect.signals.acoustic.inputs import BASEBAND_HZ, BASEBAND_STEPS
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.sound_paths import layout_of

_CLOSE_CALLS = 8  # The windows that move most are compared again in float64, as NumPy does.


def gradient_input(recorded: Value, channels: Sequence[Value], audio: Audio) -> Value:
    if inputs.is_lipcmd(audio):
        pictures = _doppler_map(recorded[0], audio)
    elif rows := layout_of(audio).rows:
        pictures = abs(read_paths(channels, audio, rows, HOPS_PER_SECOND))
    else:
        signals, hop = _signals(channels, audio), BASEBAND_HZ // HOPS_PER_SECOND
        kernels = inputs.spectrum_kernels(hop * HOPS_PER_WINDOW, tuple(doppler.ROW_OFFSETS_HZ))
        places = windows(signals.length(), len(kernels), hop).T
        pictures = abs(Complex.of(kernels.T) @ signals[:, places]).reshape(-1, places.length())
    gradient = _centred_change(pictures, COLUMNS)
    return _scaled(abs(gradient).sqrt() * gradient.sign())


def baseband_input(recorded: Value, channels: Sequence[Value], audio: Audio) -> Value:
    if inputs.is_lipcmd(audio):
        signals = _without_drift(_slow_baseband(channels[0], audio))
    else:
        signals = _signals(channels, audio)
        shares = single(arange(signals.length())) / single(signals.length() - 1)
        signals = signals - (signals[:, -1:] - signals[:, :1]) * shares - signals[:, :1]
    parts = concatenate([signals.real, signals.imag], 1).reshape(-1, signals.length())
    return _scaled(_centred_change(parts, BASEBAND_STEPS))


# Each gives (rows, steps), from the samples as recorded and as cleaned.
FEATURES: dict[inputs.Extractor, Callable[[Value, Sequence[Value], Audio], Value]] = {
    inputs.gradient_input: gradient_input,
    inputs.baseband_input: baseband_input,
}


def _signals(channels: Sequence[Value], audio: Audio) -> Complex:
    return read_paths(channels, audio, layout_of(audio).taps, BASEBAND_HZ)


def _doppler_map(samples: Value, audio: Audio) -> Value:
    basis, squeeze, spread = doppler.doppler_factors(audio.rate, audio.stimulus.carrier_hz)
    projected = pieces(samples, len(basis)) @ basis
    frames = projected[windows(projected.length(0), HOPS_PER_WINDOW)].reshape(-1, 2 * len(squeeze))
    # Its rows are for the real and the imaginary part in turn.
    squeezed = matmul(frames, Complex.of(np.kron(squeeze, [[1], [1j]])))
    return abs(Complex.of(spread) @ squeezed.T)


def _slow_baseband(samples: Value, audio: Audio) -> Complex:
    reader = demodulator(audio.stimulus, audio.rate)
    ratio = reader.points_per_second / BASEBAND_HZ
    smooth = read(samples, reader).map(
        lambda part: correlate(part, inputs.smoothing_window(round(ratio)))
    )
    places = double(arange(-(double(1 - smooth.length()) / ratio).floor().astype(np.int64))) * ratio
    before = places.astype(np.int64).at_most(smooth.length() - 2)
    return smooth[:, before] + smooth.map(diff)[:, before] * single(places - double(before))


def _without_drift(echo: Complex) -> Complex:
    lag = inputs.DRIFT_STEPS
    drift = double(median((echo[:, lag:] * echo[:, :-lag].conj()).angle()))
    return echo * waves(drift / (-2 * np.pi * lag), arange(echo.length()))


def _centred_change(rows: Value, width: int) -> Value:
    change = diff(rows)
    spare = width - change.length()

    def moves_most() -> Value:
        energy, weights = (change * change).sum(0), doppler.energy_weights(width)
        rough = -correlate(energy[None], weights)[0]
        starts = rough.smallest(rough.length().at_most(_CLOSE_CALLS))[1]
        first = starts[(double(energy)[starts[:, None] + np.arange(width)] @ weights).argmax()]
        return change[:, first : first + width]

    return if_else(spare < 0, moves_most, lambda: change.pad(spare // 2, spare - spare // 2))


def _scaled(values: Value) -> Value:
    return values / ((values * values).mean(-1).mean().sqrt() + inputs.FLOOR)
