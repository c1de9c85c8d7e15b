"""What moves in a recording, as an image of bytes: by Doppler shift for tones, or by distance.

Either has 68 rows, and a column for each 10 ms that shows the 0.2 s from there on.
"""

import math
from typing import Literal, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import magnitude, quantile
from lipcmd_collect.signals.acoustic.doppler import (
    HALF_BAND_HZ,
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROW_OFFSETS_HZ,
    ROWS,
    Spectra,
    doppler_spectra,
)
from lipcmd_collect.signals.acoustic.echo import (
    SOUND_CM_PER_SECOND,
    echo_correlation,
    echo_distances_cm,
)
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT, demodulator, level_response
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, amplitude, finite

ByteImage = NDArray[np.uint8]  # (rows, columns), lowest row first; or that for each microphone.

# Against the stimulus. One scale for every picture, so that two takes or two placings can be
# compared: from the noise of a working device up to a hand waved close by.
DARKEST_DB, BRIGHTEST_DB = -70, -20
_FAINTEST = amplitude(-66)  # With no stimulus, noise must not be blown up to look like movement.
_MAX_TONES_DRAWN = 4  # Each shows the same movement, so more would only take longer.
_MIN_DRIFT = 3e-6  # In the short pieces of a live view, movement can pass for less.
_COMPARED_SECONDS = 0.05  # Each side of a column. Lips move too little in one short period.
# Whoever chose a short period looks close by. Further than a metre, lips would be a thin line.
_DRAWN_SHARE, _MAX_DRAWN_CM = 0.25, 120
_DIRECT_ROW = 8

# Stops of the colour scale "magma", which keeps its order in grey and to the colour-blind.
_STOPS = "000004 1d1147 51127c 832681 b73779 e75263 fc8961 fec488 fcfdbf"
COLOURS = np.stack(
    [
        np.interp(np.linspace(0, len(channel) - 1, 256), np.arange(len(channel)), channel)
        for channel in np.frombuffer(bytes.fromhex(_STOPS), np.uint8).reshape(-1, 3).T
    ],
    axis=1,
).astype(np.uint8)


class RowAxis(NamedTuple):
    """Row k is at `low + k * (high - low) / 68`."""

    low: float
    high: float
    unit: Literal["Hz", "cm"]

    def ticks(self, max_steps: int) -> dict[int, str]:
        """Round values on it, with their labels."""
        if self.unit == "Hz":
            middle = {0: "tone"} if max_steps > 2 else {}
            return {
                -HALF_BAND_HZ: f"−{HALF_BAND_HZ} Hz",
                **middle,
                HALF_BAND_HZ: f"+{HALF_BAND_HZ} Hz",
            }
        steps = (2, 5, 10, 20, 25, 30, 40, 50, 100)
        step = next((each for each in steps if self.high // each < max(max_steps, 2)), steps[-1])
        return {cm: f"{cm} cm" for cm in range(0, int(self.high) + 1, step)}


class MovingEcho(NamedTuple):
    """At one microphone."""

    echo: Samples  # The amplitude of what moves, as (rows, columns).
    level: float  # That of the whole stimulus.

    @property
    def image(self) -> ByteImage:
        share = self.echo / max(self.level, _FAINTEST)
        level_db = 20 * np.log10(share.clip(amplitude(DARKEST_DB), amplitude(BRIGHTEST_DB)))
        return np.asarray(
            np.rint((level_db - DARKEST_DB) * 255 / (BRIGHTEST_DB - DARKEST_DB)), np.uint8
        )


def preview(samples: Samples, rate: int, stimulus: Stimulus) -> ByteImage:
    """From (microphones, frames) to (microphones, rows, columns). Stillness is dark."""
    drawn = drawn_rate(rate, stimulus)
    heard = (resample(finite(each).clip(-1, 1), rate, drawn) for each in samples)
    return np.stack([movement_in(each, drawn, stimulus).image for each in heard])


def drawn_rate(rate: int, stimulus: Stimulus) -> int:
    """The rate nearest to this at which periods and columns are whole frames."""
    return stimulus.rate if isinstance(stimulus, Periodic) else round(rate, -2)


def has_distances(stimulus: Stimulus) -> TypeGuard[Periodic]:
    """A very short period is drawn as the few tones that it is."""
    return isinstance(stimulus, Periodic) and demodulator(stimulus, stimulus.rate).periodic


def row_axis(stimulus: Stimulus) -> RowAxis:
    if not has_distances(stimulus):
        return RowAxis(-HALF_BAND_HZ, HALF_BAND_HZ, "Hz")
    rows = drawn_delays(stimulus)
    ends = echo_distances_cm(stimulus.rate, range(rows.start, rows.stop + 1, rows.step))
    return RowAxis(round(float(ends[0]), 2), round(float(ends[-1]), 2), "cm")


def drawn_delays(stimulus: Periodic) -> range:
    furthest = 2 * _MAX_DRAWN_CM / SOUND_CM_PER_SECOND * stimulus.rate
    step = max(round(min(_DRAWN_SHARE * stimulus.period_frames, furthest) / ROWS), 1)
    return range(-_DIRECT_ROW * step, (ROWS - _DIRECT_ROW) * step, step)


def movement_in(samples: Samples, rate: int, stimulus: Stimulus) -> MovingEcho:
    """Of one microphone's finite samples, at their `drawn_rate`."""
    columns = len(samples) * HOPS_PER_SECOND // rate - HOPS_PER_WINDOW + 1
    if columns <= 0:
        return MovingEcho(np.zeros((ROWS, 0), np.float32), 0)
    level = quantile(magnitude(level_response(samples, rate, stimulus)[1]), 0.5)
    if has_distances(stimulus):
        return MovingEcho(_by_distance(samples, stimulus, columns), level)
    reader = demodulator(stimulus, rate)
    drift = reader.drift(reader.read(samples))
    drift = drift if _MIN_DRIFT < abs(drift) < MAX_DRIFT else 0
    drawn = reader.hz[:: math.ceil(len(reader.hz) / _MAX_TONES_DRAWN)]
    echoes = np.array([_by_shift(samples, rate, hz, drift) for hz in drawn])
    return MovingEcho(magnitude(echoes) / len(drawn) ** 0.5, level)


def _by_shift(samples: Samples, rate: int, carrier_hz: float, drift: float) -> Samples:
    """The Doppler map without the tone. Upper rows are movement towards the microphone."""
    spectra = doppler_spectra(samples, rate, carrier_hz)
    spread = _window_spectrum(ROW_OFFSETS_HZ - drift * carrier_hz)
    tone = spectra[ROWS // 2] * (spread / spread[ROWS // 2])[:, None]
    return np.asarray(2 * np.abs(spectra - tone))


def _window_spectrum(offsets_hz: NDArray[np.floating]) -> Spectra:
    """How the window spreads a steady tone."""
    bins = offsets_hz * HOPS_PER_WINDOW / HOPS_PER_SECOND
    spread = np.sinc(bins + np.array([[-1], [0], [1]])).T @ [0.5, 1, 0.5]
    return np.asarray(spread * np.exp(-1j * np.pi * bins), np.complex64)


def _by_distance(samples: Samples, stimulus: Periodic, columns: int) -> Samples:
    """How the echo at each delay changes, in size or in phase, across the middle of each column."""
    period, per_second = stimulus.period, stimulus.rate / stimulus.period_frames
    echoes = echo_correlation(samples, period, drawn_delays(stimulus))
    echoes *= np.sqrt(2 * np.mean(np.square(period), axis=1))[:, None, None]
    span = min(max(round(_COMPARED_SECONDS * per_second), 1), echoes.shape[-1] // 2)
    middles = (np.arange(columns) + HOPS_PER_WINDOW / 2) / HOPS_PER_SECOND * per_second
    firsts = (np.rint(middles).astype(np.intp) - span).clip(0, echoes.shape[-1] - 2 * span)
    changes = echoes[..., span:] - echoes[..., :-span]
    count = changes.shape[-1] - span + 1
    change = np.abs(sum(changes[..., first : first + count] for first in range(span)))
    # An echo that turns half a circle changes by twice its amplitude.
    return np.asarray(magnitude(change)[:, firsts] / (2 * span))


def resize(image: ByteImage, rows: int, columns: int) -> ByteImage:
    """Stretched or squeezed. Squeezing keeps the brightest, so that no short event is lost."""
    if not (image.size and rows > 0 and columns > 0):
        return np.zeros((max(rows, 0), max(columns, 0)), np.uint8)
    for axis, size in enumerate((rows, columns)):
        image = np.maximum.reduceat(image, np.arange(size) * image.shape[axis] // size, axis)
    return image
