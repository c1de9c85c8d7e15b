"""`signals.acoustic.channel` in the graph: how well one microphone hears the stimulus."""

import math
from functools import cached_property

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import TINY, Complex, quantile, waves
from lipcmd_collect.models.exporting.graph import Value
from lipcmd_collect.models.exporting.response import ChannelResponse, jumps, read
from lipcmd_collect.signals.acoustic import channel
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS, baseband_hop
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT, Demodulator, demodulator
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import amplitude


class GraphChannel(ChannelResponse):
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
        hz = (reader.hz[0] - channel.BESIDE_HZ,)
        beside = Demodulator(reader.rate, hz, baseband_hop(reader.rate), 2, periodic=False)
        return noise.at_most(
            channel.OVER_BESIDE * _noise_density(read(self.samples, beside), beside)
        )

    @cached_property
    def _levels(self) -> Value:
        """(frequencies, points), without the noise."""
        reader = self._level_reader
        heard = self.heard if reader.periodic else read(self.samples, reader)
        return heard.power() - self.noise * self.noise * reader.noise_hz

    @cached_property
    def amplitude(self) -> Value:
        return quantile(self._levels.sum(0), 0.5).at_least(0).sqrt()

    @cached_property
    def powers(self) -> Value:
        return quantile(self._levels, 0.5).at_least(0)

    @property
    def found(self) -> Value:
        sizes = self.heard.power().sum(0).sqrt()
        found = (self.amplitude > quantile(sizes, 0.5) / 4) & self.is_heard(self.amplitude)
        if len(self.reader.hz) == 1:
            return found
        powers = self.powers
        spread = quantile(powers, 0.75) > amplitude(channel.MIN_SPREAD_DB) ** 2 * powers.max()
        alike = abs((self.steady[:, 1:] * self.steady[:, :-1].conj()).sum(0))
        repeats = quantile(alike - channel.MIN_REPETITION * sizes[1:] * sizes[:-1], 0.75) > 0
        found = found & spread & repeats
        return found & (abs(self.drift) <= MAX_DRIFT) if self.reader.periodic else found

    def is_heard(self, size: Value) -> Value:
        least = self.noise * (amplitude(channel.MIN_MARGIN_DB) * math.sqrt(channel.DOPPLER_BAND_HZ))
        return size >= least.at_least(amplitude(channel.MIN_TONE_DBFS))


def _noise_density(values: Complex, reader: Demodulator) -> Value:
    steps = quantile(abs(jumps(values)).reshape(-1), 0.25)
    return steps / math.sqrt(-math.log(0.75) * 10 * reader.noise_hz)
