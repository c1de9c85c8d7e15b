"""The checks in the graph: whether every microphone hears the stimulus, and something moves."""

import math
import operator
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import TINY, Complex, quantile, single, waves
from lipcmd_collect.models.exporting.graph import Value, arange, where
from lipcmd_collect.models.exporting.movement import moves
from lipcmd_collect.models.exporting.response import ChannelResponse, discontinuities, read
from lipcmd_collect.signals.acoustic import channel, checks, movement
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS, baseband_hop
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT, Demodulator, demodulator
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import amplitude
from lipcmd_collect.study.importing.decoding import MIN_SECONDS

_MIN_POINTS = 5  # Of a response, to measure its noise in.


def min_frames(audio: Audio) -> int:
    """Of a take that can be judged."""
    reader = demodulator(audio.stimulus, audio.rate)
    window = movement._Window.of(reader, movement._LONG_SECONDS, movement._SMOOTH_SECONDS)
    points = max(window.points, _MIN_POINTS)
    return max(math.ceil(MIN_SECONDS * audio.rate), (points + reader.hops - 1) * reader.hop)


def heard_and_moved(channels: Sequence[Value], audio: Audio) -> tuple[Value, Value]:
    """Of channels that are already without other tones. Nothing moves unless all are heard."""
    reader = demodulator(audio.stimulus, audio.rate)
    first, stop = _between_ramps(channels, reader)
    stop = (end := stop).at_least(first + min_frames(audio)).at_most(channels[0].length())
    start = first.at_most(stop - min_frames(audio))
    measured = [_Channel(each[start:stop], reader, audio.stimulus) for each in channels]
    heard = reduce(operator.and_, [each.found for each in measured])
    return heard, heard & (end - first >= min_frames(audio)) & _moves(measured)


class _Channel(ChannelResponse):
    """The rest of a `MeasuredChannel`."""

    def __init__(self, samples: Value, reader: Demodulator, stimulus: Stimulus) -> None:
        super().__init__(samples, reader)
        self._level_reader = (
            reader if reader.periodic else demodulator(stimulus, reader.rate, LEVEL_SECONDS, 1)
        )

    @cached_property
    def delays(self) -> Complex:
        if (count := len(self.reader.hz)) == 1:
            return self.steady
        rest = self.steady.sum(1)
        weights = rest.conj() * (1 / (rest.power().sum().sqrt() + TINY))
        return (waves(np.arange(count), np.arange(count) / count) * weights) @ self.steady

    @cached_property
    def noise(self) -> Value:
        reader = self.reader
        noise = _noise_density(self.delays, reader)
        if reader.is_fine:
            return noise
        hz = (reader.hz[0] - channel._BESIDE_HZ,)
        beside = Demodulator(reader.rate, hz, baseband_hop(reader.rate), 2, periodic=False)
        return noise.at_most(
            channel._OVER_BESIDE * _noise_density(read(self.samples, beside), beside)
        )

    @cached_property
    def powers(self) -> Value:
        """(frequencies, points), without the noise."""
        reader = self._level_reader
        heard = self.heard if reader.periodic else read(self.samples, reader)
        return heard.power() - self.noise * self.noise * reader.noise_hz

    @cached_property
    def amplitude(self) -> Value:
        return quantile(self.powers.sum(0), 0.5).at_least(0).sqrt()

    @property
    def found(self) -> Value:
        sizes = self.heard.power().sum(0).sqrt()
        found = (self.amplitude > quantile(sizes, 0.5) / 4) & self.is_heard(self.amplitude)
        if len(self.reader.hz) == 1:
            return found
        powers = quantile(self.powers, 0.5).at_least(0)
        spread = quantile(powers, 0.75) > amplitude(channel.MIN_SPREAD_DB) ** 2 * powers.max()
        alike = abs((self.steady[:, 1:] * self.steady[:, :-1].conj()).sum(0))
        repeats = quantile(alike - channel._MIN_REPETITION * sizes[1:] * sizes[:-1], 0.75) > 0
        found = found & spread & repeats
        return found & (abs(self.drift) <= MAX_DRIFT) if self.reader.periodic else found

    def is_heard(self, size: Value) -> Value:
        least = self.noise * (amplitude(channel.MIN_MARGIN_DB) * math.sqrt(channel.DOPPLER_BAND_HZ))
        return size >= least.at_least(amplitude(channel.MIN_TONE_DBFS))


def _noise_density(values: Complex, reader: Demodulator) -> Value:
    steps = quantile(discontinuities(values).reshape(-1), 0.25)
    return steps / math.sqrt(-math.log(0.75) * 10 * reader.noise_hz)


def _moves(channels: Sequence[_Channel]) -> Value:
    """The clearest microphone has an amplitude of 1, and the others have the same noise."""
    reader = channels[0].reader
    sizes = [each.amplitude.at_least(amplitude(channel.MIN_TONE_DBFS)) for each in channels]
    noises = [
        (each.noise / size).at_least(movement._MIN_NOISE)
        for each, size in zip(channels, sizes, strict=True)
    ]
    noise = reduce(Value.at_most, noises)
    paths = [
        each.delays * (noise / own / size)
        for each, own, size in zip(channels, noises, sizes, strict=True)
    ]
    drift = single(reduce(Value.at_least, [abs(each.drift) for each in channels]))
    return moves(paths, reader, noise, drift.at_most(MAX_DRIFT) * int(reader.periodic))


def _between_ramps(channels: Sequence[Value], reader: Demodulator) -> tuple[Value, Value]:
    """The frames in which the stimulus is up. Digital silence at either end counts as a ramp."""
    sizes = reduce(operator.add, [read(each, reader).power().sum(0) for each in channels]).sqrt()
    sounding = (sizes > 0).count().at_least(1)
    usual = -(-sizes).smallest((sounding + 1) // 2, ordered=False)[0].max()
    sizes = sizes / (usual + TINY)

    def ramp_frames(sizes: Value, overshoot_points: int = 0) -> Value:
        come = (sizes > 0.25).argmax()
        risen = come + (sizes[come : come + reader.points(checks._MAX_RAMP_SECONDS)] > 0.9).argmax()
        sudden = risen < max(reader.points(checks._SUDDEN_SECONDS), 3)
        absent = (sizes[0] <= checks._ABSENT) | (sudden & (sizes[0] <= 0.5))
        over = (sizes > 1.1) & (places < risen + overshoot_points)
        points = where(over, places, risen).max().at_least(risen) + (reader.hops - 1)
        frames = points * reader.hop + round(checks._RAMP_END_SECONDS * reader.rate)
        return where((risen > 0) & absent, frames, 0)

    places, frames = arange(sizes.length()), channels[0].length()
    first = ramp_frames(sizes, reader.points(checks._OVERSHOOT_SECONDS))
    last = ramp_frames(sizes[sizes.length() - 1 - places])
    return first, frames - where(last > 0, last + frames % reader.hop, 0)
