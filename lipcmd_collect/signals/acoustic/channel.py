"""What one microphone hears of the stimulus."""

from functools import cached_property

import numpy as np

from lipcmd_collect.signals.acoustic.baseband import (
    BASEBAND_NOISE_HZ,
    baseband,
    magnitude,
    noise_density,
    quantile,
)
from lipcmd_collect.signals.acoustic.gaps import GapFinder
from lipcmd_collect.signals.acoustic.interference import without_other_tones
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.response import (
    MAX_DRIFT,
    by_delay,
    demodulator,
    level_response,
)
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, amplitude, decibels

MIN_TONE_DBFS = -75  # Any fainter, and 16 bits leave no room for the echo.
MIN_MARGIN_DB = 25  # Over the noise in the Doppler band. Any less hides the echo of lips.
DOPPLER_BAND_HZ = 80
# A quarter of the frequencies must come this near the strongest. Else it is another stimulus.
MIN_SPREAD_DB = -40
MIN_REPETITION = 0.6  # How alike the calmer points are to the next. Another period: 0.45.
BESIDE_HZ = 1500
OVER_BESIDE = 2  # The noise within the band may be this much stronger.


class MeasuredChannel:
    """The stimulus as it was heard in finite samples, apart from any other tones."""

    def __init__(self, recorded: Samples, rate: int, stimulus: Stimulus) -> None:
        self.reader = reader = demodulator(stimulus, rate)
        self._recorded = self._samples = resample(recorded, rate, reader.rate)
        if not reader.periodic:
            self._samples = without_other_tones(self._recorded, rate, *reader.hz)
        self._heard = response = reader.read(self._samples)
        self.sizes = magnitude(response)  # At each point.
        self.drift = reader.drift(response)
        self.response = reader.without_drift(response, self.drift)
        self.delays = by_delay(self.response, self.response.sum(axis=1))
        self.noise = noise_density(self.delays, reader.noise_hz)  # An amplitude in 1 Hz.

        if not reader.is_fine:
            # Points this far apart take fast movement for noise. Beside the band nothing moves.
            beside = baseband(self._samples, reader.rate, reader.hz[0] - BESIDE_HZ)
            self.noise = min(self.noise, OVER_BESIDE * noise_density(beside, BASEBAND_NOISE_HZ))
        if not reader.periodic:
            reader, response = level_response(self._samples, rate, stimulus)
        powers = np.square(np.abs(response)) - self.noise**2 * reader.noise_hz
        self.amplitude = max(quantile(powers.sum(axis=0), 0.5), 0) ** 0.5
        # Of each frequency, without the noise.
        self.powers = np.array([max(quantile(each, 0.5), 0) for each in powers])
        self.dbfs = decibels(self.amplitude)
        self.margin_db = self.dbfs - decibels(self.noise * DOPPLER_BAND_HZ**0.5)

    @cached_property
    def found(self) -> bool:
        # Else this is only the skirt of a tone at some other frequency.
        centred = self.amplitude > quantile(self.sizes, 0.5) / 4
        alone = len(self.powers) == 1
        return centred and self.is_heard(self.amplitude) and (alone or self._is_the_stimulus())

    def is_heard(self, size: float) -> bool:
        """Whether a sound of this amplitude would be strong enough."""
        least = amplitude(MIN_MARGIN_DB) * self.noise * DOPPLER_BAND_HZ**0.5
        return bool(size >= max(least, amplitude(MIN_TONE_DBFS)))

    def gaps(self) -> int:
        """How often the stimulus jumps or goes missing."""
        return self._gap_finder.count(self.noise)

    def is_drowned(self) -> bool:
        """Whether noise takes its place for a while."""
        return self._gap_finder.is_drowned(self.noise)

    def _is_the_stimulus(self) -> bool:
        """Whether it has the band and the period that are played."""
        spread = quantile(self.powers, 0.75) > amplitude(MIN_SPREAD_DB) ** 2 * self.powers.max()
        alike = np.abs((self.response[:, 1:] * self.response[:, :-1].conj()).sum(axis=0))
        excess = alike - MIN_REPETITION * self.sizes[1:] * self.sizes[:-1]
        slides = self.reader.periodic and abs(self.drift) > MAX_DRIFT
        return bool(spread) and not slides and quantile(excess, 0.75) > 0

    @cached_property
    def _gap_finder(self) -> GapFinder:
        return GapFinder(self._recorded, self._samples, self.reader, self._heard, self.drift)
