"""Finding the linear sweeps in one period of a loop, as it was heard.

In a linear sweep, the time at which a frequency comes is a straight line. The product of each
frequency's value with that of a neighbour then turns at a steady rate, whatever echoes and the
loop's start add, and an FFT finds that rate.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.carrier import LOWEST_HZ
from lipcmd_collect.signals.acoustic.stimulus import Sweep
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

MIN_BINS = 6  # Any fewer lie on some line by chance.
_FAINTEST = amplitude(-45)  # Against the strongest frequency.
_FAINTEST_BAND = amplitude(-25)  # Under it lie distortion, and the click of an abrupt sweep.
_OVER_NOISE = amplitude(14)  # Against the lowest quarter of the bins.
_VALLEY = amplitude(-10)  # Between two bands, against the fainter.
_EDGE = amplitude(-32)  # Where a band ends, against its strongest.
# An abrupt end is a step by so much of the level, within this share of the length to either side.
_ABRUPT_STEP, _ABRUPT_SHARE = 0.55, 0.012
_MIN_SHARE = 0.8  # Of a loop's power, for its sweeps to be all that was played.
_MIN_COHERENCE = 0.8  # The share of a band that lies on its line. Two loops in one band give less.
_MAX_BEND = 0.04  # Away from the line, as a share of the sweep's length.
_AS_GOOD = 0.75  # One line through two bands, against a line for each.
_MIN_LENGTH, _MAX_LENGTH = 0.04, 1.1  # In periods. A shorter one is a click. A longer one spills.
_MAX_SEARCHED = 4  # Periods, over all of the bins that hold sound.
_WHOLE_PERIOD = 0.9  # From here on, only its faint ends are missing.
_MAX_FAR_SPILL = 0.04  # Of the power of an abrupt sweep.
_FIT_ERROR = 0.02  # Of a band.
_ROUND_HZ = 10

_Spectra = NDArray[np.complex128]  # (channels, segments, bins)


class _Line(NamedTuple):
    low: float  # In bins.
    high: float
    slope: float  # Periods for each bin. It is negative in a falling sweep.
    score: float  # 1 for a sweep with no echo.

    @property
    def length(self) -> float:
        return abs(self.slope) * (self.high - self.low)


def fit_sweeps(periods: Samples, rate: int) -> tuple[Sweep, ...]:
    """From (channels, segments, period_frames), lowest band first. Empty for any other loop."""
    frames = periods.shape[2]
    spectra = np.fft.rfft(periods.astype(np.float64))
    lowest = LOWEST_HZ * frames // rate
    sizes = np.median(np.abs(spectra), axis=1).max(axis=0)
    noise = np.quantile(sizes[lowest // 2 :], 0.25)
    sizes[:lowest] = 0
    sizes *= sizes > max(_FAINTEST * sizes.max(), _OVER_NOISE * noise)
    sizes *= np.roll(sizes, 1) + np.roll(sizes, -1) > 0  # A lone one is noise, or a whine.
    lines = _lines(spectra, sizes, 0, len(sizes)) or []
    swept = sum(np.square(sizes[int(line.low) : int(line.high) + 2]).sum() for line in lines)
    if swept < _MIN_SHARE * np.square(sizes).sum():
        return ()
    sweeps = [_as_sweep(line, frames, rate) for line in lines]
    # Two that touch may seem to overlap.
    between = ((max(below[:2]) + min(above[:2])) // 2 for below, above in pairwise(sweeps))
    limits = pairwise([0, *between, rate // 2])
    return tuple(filter(None, map(part_within, sweeps, limits)))


def part_within(sweep: Sweep, band_hz: tuple[int, int]) -> Sweep | None:
    """With the same slope. A cut within the error of the fit leaves its length as it is."""
    start, end = (min(max(hz, band_hz[0]), band_hz[1]) for hz in sweep[:2])
    share = (end - start) / (sweep.to_hz - sweep.from_hz)
    frames = sweep.frames if share > 1 - _FIT_ERROR else round(sweep.frames * share)
    return Sweep(start, end, frames) if frames else None


def _lines(
    spectra: _Spectra, sizes: NDArray[np.float64], low: int, stop: int
) -> list[_Line] | None:
    """One for these bins, or those of the two sides of their deepest valley. None: no sweep."""
    heard = low + np.flatnonzero(sizes[low:stop])
    if len(heard) < MIN_BINS or sizes[low:stop].max() < _FAINTEST_BAND * sizes.max():
        return []
    low, stop = heard[0], heard[-1] + 1
    whole, band = _fit(spectra, sizes, low, stop), sizes[low:stop]
    rims = np.minimum(np.maximum.accumulate(band), np.maximum.accumulate(band[::-1])[::-1])
    depths = np.maximum(band, _FAINTEST * sizes.max()) / rims
    parts = None
    if depths.min() < _VALLEY:
        valley = low + int(depths.argmin())
        below = _lines(spectra, sizes, low, valley)
        above = None if below is None else _lines(spectra, sizes, valley + 1, stop)
        parts = None if below is None or above is None else below + above
    if whole and (not parts or whole.score >= _AS_GOOD * min(part.score for part in parts)):
        return [whole]
    return parts or _halves(spectra, sizes, low, stop)


def _halves(
    spectra: _Spectra, sizes: NDArray[np.float64], low: int, stop: int
) -> list[_Line] | None:
    """Two abrupt sweeps fill the valley between them. Each must then take the whole period."""
    strong = low + np.flatnonzero(sizes[low:stop] >= _VALLEY * sizes[low:stop].max())
    middle = (strong[0] + strong[-1] + 1) // 2
    if len(strong) < 2 * MIN_BINS:
        return None
    halves = (_fit(spectra, sizes, *bins) for bins in ((low, middle), (middle, stop)))
    lines = [line for line in halves if line and line.length >= _WHOLE_PERIOD]
    return lines if len(lines) == 2 else None


def _fit(spectra: _Spectra, sizes: NDArray[np.float64], low: int, stop: int) -> _Line | None:
    band, even = spectra[:, :, low:stop], _evened(spectra, sizes, low, stop)
    slope, score = _slope(even)
    bins = np.arange(stop - low)
    straight = np.exp(1j * np.pi * slope * bins**2)
    start, end = _edges(band * straight, slope)
    most = abs(slope) * (end - start)
    spare = (most - _abrupt_length(band, most)) / abs(slope or 1) / 2
    line = _Line(low + start + spare, low + end - spare, slope, score)
    if line.length > _MAX_LENGTH:
        return _without_spill(spectra, sizes, low, stop, line)
    coherence, _ = _departure(even * straight)
    _, bend = _departure((even * straight)[:, :, (start + spare <= bins) & (bins <= end - spare)])
    fits = coherence >= _MIN_COHERENCE and bend <= _MAX_BEND * line.length
    return line if fits and line.length >= _MIN_LENGTH else None


def _without_spill(
    spectra: _Spectra, sizes: NDArray[np.float64], low: int, stop: int, rough: _Line
) -> _Line | None:
    """An abrupt sweep spills over the ends of its band, and so seems longer than its period. Its
    band is then the strongest that one period can sweep."""
    power, slope = np.square(sizes[low:stop]), rough.slope
    sums = np.r_[0, power.cumsum()]
    for _ in range(2):  # The spill bends the first slope.
        if not MIN_BINS <= (count := round(1 / abs(slope or 1))) <= len(power):
            return None
        first = low + int(np.argmax(sums[count:] - sums[:-count]))
        even = _evened(spectra, sizes, first, first + count)
        slope, _score = _slope(even)
    coherence, bend = _departure(even * np.exp(1j * np.pi * slope * np.arange(count) ** 2))
    fills = abs(abs(slope) * count - 1) <= 1 - _WHOLE_PERIOD
    blur = round(count**0.5)  # Most of the spill lies within so many bins of an end.
    near = power[max(first - low - blur, 0) : first - low + count + blur]
    if not fills or near.sum() < (1 - _MAX_FAR_SPILL) * sums[-1]:
        return None
    if first + count + blur >= len(sizes):
        # A converter fades what is near half the rate. At its low end it has half its level.
        strong = power[first - low :][:count]
        first += int(np.argmax(strong >= np.median(strong) / 4))
    middle, half = first + (count - 1) / 2, 1 / abs(slope) / 2
    # What lies further out may be a fainter sweep, so then a line for each side is better.
    score = rough.score if rough.high - rough.low <= _MAX_LENGTH * count + 2 * blur else 0
    line = _Line(middle - half, middle + half, slope, score)
    return line if coherence >= _MIN_COHERENCE and bend <= _MAX_BEND else None


def _evened(spectra: _Spectra, sizes: NDArray[np.float64], low: int, stop: int) -> _Spectra:
    """Halfway to whitened, so that a speaker's peak does not decide alone."""
    band = spectra[:, :, low:stop]
    return np.asarray(band * (sizes[low:stop] > 0) / np.sqrt(np.abs(band) + 1e-30))


def _slope(band: _Spectra) -> tuple[float, float]:
    """Near neighbours find it roughly, and far ones exactly."""
    count = band.shape[2]
    size = 1 << (16 * count).bit_length()
    lags = np.unique(np.geomspace(1, count // 2, 8).astype(int))
    step = 1 / (size * lags[-1])
    reach = round(_MAX_SEARCHED / count / step)
    steps = np.arange(-reach, reach + 1)
    scores = np.zeros(len(steps))
    for lag in lags:
        products = band[:, :, :-lag] * band[:, :, lag:].conj()
        power = np.square(np.abs(np.fft.fft(products, size))).sum(axis=(0, 1))
        most = np.square(np.abs(products).sum(axis=2)).sum()
        scores += power[np.rint(steps * lag / lags[-1]).astype(np.intp) % size] / (most or 1)
    return float(steps[scores.argmax()] * step), float(scores.max() / len(lags))


def _departure(straightened: _Spectra) -> tuple[float, float]:
    """On the best channel: how much comes at one time, and how far that time bends, in periods."""
    products = straightened[:, :, :-1] * straightened[:, :, 1:].conj()
    sums = products.sum(axis=2, keepdims=True)
    coherences = np.abs(sums).sum(axis=(1, 2)) / (np.abs(products).sum(axis=(1, 2)) + 1e-30)
    aligned = (products * np.exp(-1j * np.angle(sums)))[coherences.argmax()].sum(axis=0)
    parts = np.array([part.sum() for part in np.array_split(aligned, 5)])
    bend = np.sqrt(np.average(np.square(np.angle(parts)), weights=np.abs(parts) + 1e-30))
    return float(coherences.max()), float(bend / (2 * np.pi))


def _edges(straightened: _Spectra, slope: float) -> tuple[float, float]:
    """The bins between which the sound lies on the line."""
    count = straightened.shape[2]
    size = 1 << (8 * count).bit_length()
    profiles = np.fft.ifft(straightened, size)
    away = (np.arange(size) - np.abs(profiles).argmax(axis=2)[..., None]) / size
    gate = np.exp(-np.pi * np.square((away + 0.5) % 1 - 0.5) / max(2 * abs(slope), 1 / size**2))
    on_line = np.median(np.abs(np.fft.fft(profiles * gate)), axis=1).max(axis=0)[:count]
    first, last = np.flatnonzero(on_line >= _EDGE * on_line.max())[[0, -1]]
    return float(first - 0.5), float(last + 0.5)


def _abrupt_length(band: _Spectra, most: float) -> float:
    """In periods, and else `most`. Abrupt ends blur a sweep's band, but are sharp in time."""
    envelopes = np.abs(np.fft.ifft(band[:, band.shape[1] // 2], 8 * band.shape[2]))
    envelope = envelopes[envelopes.sum(axis=1).argmax()]
    reach = max(round(_ABRUPT_SHARE * min(most, 1) * len(envelope)), 1)
    rises = np.roll(envelope, -reach) - np.roll(envelope, reach)
    envelope, rises = (np.roll(each, -rises.argmax()) for each in (envelope, rises))
    end = max(int(rises.argmin()), 1)
    level, abrupt = envelope[:end].mean(), min(rises[0], -rises[end])
    if abrupt < _ABRUPT_STEP * level or envelope[end:].mean() > level / 2:
        return most
    return min(end / len(envelope), most)


def _as_sweep(line: _Line, period_frames: int, rate: int) -> Sweep:
    length = 1 if line.length >= _WHOLE_PERIOD else line.length
    middle, half = (line.low + line.high) / 2, length / line.slope / 2
    from_hz, to_hz = (
        round(bins * rate / period_frames / _ROUND_HZ) * _ROUND_HZ
        for bins in (middle - half, middle + half)
    )
    return Sweep(from_hz, to_hz, round(length * period_frames))
