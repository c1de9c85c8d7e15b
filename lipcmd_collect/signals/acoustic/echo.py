"""Echo profiles: each period of a recording, correlated with the period that was played.

A period's spectrum times the conjugate of the played one is the response by frequency. Its inverse
transform is their circular correlation. Only the frequencies that are played are kept, and only
the delays that are wanted are worked out.
"""

import math
import reprlib
from collections.abc import Iterator
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.doppler import Spectra, checked_audio, full_scale
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples

SOUND_CM_PER_SECOND = 34300
DELAYS = range(-10, 70)  # In frames after the direct path. At 48 kHz they reach 25 cm.

_MIN_PERIOD_FRAMES = 16
_MIN_FREQUENCIES = 2  # A sweep's band times its length. With fewer, it is a tone.
_FAINTEST = (
    1e-6  # Of the played frequencies, against the strongest. The rest is float32's rounding.
)
_PERIODS_AT_ONCE = 256  # Stays in the processor's cache, however long the audio.
_SEARCHED_PERIODS = 9  # Spread over the audio, for the direct path.
_MAX_LEAD = 0.25  # Of a period: how long before the strongest path the direct one may come.
# Between two clocks. Any less cannot be told from noise, and any more is movement.
_MIN_DRIFT, MAX_DRIFT = 0.25e-6, 300e-6
_DRIFT_LAGS = (1, 16)  # In periods. The short one cannot miss a turn, and the long one is exact.
_MAX_PRODUCTS_PER_FRAME = 48  # Beyond this, a whole inverse FFT is quicker than a matrix product.

Delays = int | range


class _Played(NamedTuple):
    """One speaker's period."""

    frames: int
    bins: slice
    weights: Spectra  # From those bins of a recorded period to the response.
    min_direct: float  # Against the strongest path. Its side lobes stay well below.

    @property
    def radians(self) -> NDArray[np.float64]:
        """How far each frequency turns in a frame."""
        return np.arange(self.bins.start, self.bins.stop) * (2 * np.pi / self.frames)


def echo_profile(
    samples: ArrayLike, period: ArrayLike, delays: Delays = DELAYS, *, align: bool = True
) -> Samples:
    """How strongly the played `period` comes back after each delay, in each period of `samples`.

    `samples` is (frames) or (microphones, frames), and `period` is (frames) or (speakers, frames),
    at the same rate. The result is (microphones, speakers, delays, periods), without the axes that
    they lack. A value is a gain: 1 is an echo as strong as what was played.

    `delays` are in frames, as a range or as a count from -10 on. On each path, delay 0 is the
    direct one. With `align=False` it is the start of `samples`, and no drift is followed.
    """
    return np.asarray(_profiles(samples, period, delays, align, np.float32))


def echo_correlation(
    samples: ArrayLike, period: ArrayLike, delays: Delays = DELAYS, *, align: bool = True
) -> Spectra:
    """The echo profile before its phase is dropped.

    Its real part is the circular correlation of each period with `period`, over that one's energy.
    """
    return np.asarray(_profiles(samples, period, delays, align, np.complex64))


def differential_echo_profile(
    samples: ArrayLike, period: ArrayLike, delays: Delays = DELAYS, *, align: bool = True
) -> Samples:
    """Each period of the echo profile minus the one before, which leaves what moves."""
    return np.diff(echo_profile(samples, period, delays, align=align))


def echo_distances_cm(sample_rate: int, delays: Delays = DELAYS) -> NDArray[np.float64]:
    """How far away a reflector is at each delay: half of its way beyond the direct path's."""
    if not isinstance(sample_rate, Real) or not sample_rate > 0:
        raise UsageError(
            f"{reprlib.repr(sample_rate)} is no sample rate.", "Give it in hertz, such as 48000."
        )
    return np.array(_checked_delays(delays)) * SOUND_CM_PER_SECOND / 2 / sample_rate


def linear_sweep(
    from_hz: float,
    to_hz: float,
    period_frames: int,
    sample_rate: int,
    sweep_frames: int | None = None,
) -> Samples:
    """One period of a sweep, as a protocol's [[sweep]] plays it at the default level."""
    frames = period_frames if sweep_frames is None else sweep_frames
    if not isinstance(period_frames, Integral) or not 0 < frames <= period_frames:
        raise UsageError(
            f"A period of {period_frames} frames cannot hold a sweep of {frames}.",
            "Give period_frames as a whole number, and sweep_frames only if it is smaller.",
        )
    (low, high), top = sorted((from_hz, to_hz)), max_frequency_hz(sample_rate)
    if not 0 <= low < high <= top or (high - low) * frames < _MIN_FREQUENCIES * sample_rate:
        raise UsageError(
            f"{frames} frames at {sample_rate} Hz cannot sweep from {from_hz} to {to_hz} Hz.",
            f"Give a band that ends at {top} Hz or lower, and is not so narrow for its length.",
        )
    sweep = Sweep(round(from_hz), round(to_hz), frames)
    return Sweeps(period_frames, int(sample_rate), (sweep,)).period[0]


def _profiles(
    samples: ArrayLike, period: ArrayLike, delays: Delays, align: bool, kind: type
) -> NDArray[Any]:
    audio, loop, wanted = checked_audio(samples), _checked_period(period), _checked_delays(delays)
    frames, count = loop.shape[-1], audio.shape[-1] // loop.shape[-1]
    speakers = _speakers(loop.tobytes(), frames)
    out: NDArray[Any] = np.empty((*audio.shape[:-1], len(speakers), len(wanted), count), kind)
    for microphone in np.ndindex(audio.shape[:-1]) if count else ():
        periods = audio[microphone][: count * frames].reshape(count, frames)
        responses = _responses(periods, speakers)
        for path, speaker, response in zip(out[microphone], speakers, responses, strict=True):
            if align:
                _align(response, speaker)
            for part in _parts(count):
                profile = _inverse(response[part], speaker, wanted)
                if kind is np.float32:
                    np.abs(profile, out=path[:, part])
                else:
                    path[:, part] = profile
    return out.reshape(*audio.shape[:-1], *loop.shape[:-1], len(wanted), count)


def _responses(periods: NDArray[Any], speakers: tuple[_Played, ...]) -> list[Spectra]:
    """(periods, frequencies), for each speaker."""
    out = [np.empty((len(periods), len(each.weights)), np.complex64) for each in speakers]
    for part in _parts(len(periods)):
        # With its default norm, NumPy works in float64 and takes eight times as long.
        spectra = np.fft.rfft(np.asarray(periods[part], np.float32), norm="forward")
        for response, speaker in zip(out, speakers, strict=True):
            weights = speaker.weights / full_scale(periods)
            np.multiply(spectra[:, speaker.bins], weights, out=response[part])
    if not all(np.isfinite(each[:, 0]).all() for each in out):
        raise UsageError(
            "The samples hold NaNs or infinities.", "Replace them first, as numpy.nan_to_num does."
        )
    return out


def _align(response: Spectra, played: _Played) -> None:
    """Bring the direct path to delay 0, in place."""
    count, radians = len(response), played.radians
    drift = _drift(response, radians)
    if _MIN_DRIFT < abs(drift) / played.frames < MAX_DRIFT:
        response *= _turned(np.outer(drift * (np.arange(count) - count / 2), radians))
    searched = response[:: math.ceil(count / _SEARCHED_PERIODS)]
    profile = np.abs(_inverse(searched, played, range(played.frames))).sum(axis=1)
    response *= np.exp(1j * _direct_delay(profile, played) * radians).astype(np.complex64)


def _direct_delay(profile: Samples, played: _Played) -> int:
    """The first strong peak. A hand close by can be louder than the direct path, but not sooner."""
    strongest = int(profile.argmax())
    first = strongest - int(_MAX_LEAD * played.frames)
    before = profile.take(np.arange(first - 1, strongest + 2), mode="wrap")
    inner = before[1:-1]
    peaks = (inner >= before[:-2]) & (inner >= before[2:])
    return first + int((peaks & (inner >= played.min_direct * profile[strongest])).argmax())


def _drift(response: Spectra, radians: NDArray[np.float64]) -> float:
    """How many frames later each period comes than the one before."""
    turn = 0.0
    for lag in (lag for lag in _DRIFT_LAGS if 2 * lag <= len(response)):
        turns = np.vecdot(response[:-lag], response[lag:]) * np.exp(-1j * turn * lag)
        # A median, which movement does not sway. Its weights leave out silence.
        angles = np.angle(turns)
        weights = np.abs(turns)[order := np.argsort(angles)].cumsum()
        turn += float(angles[order[weights.searchsorted(weights[-1] / 2)]]) / lag
    power = np.square(np.abs(response[:: math.ceil(len(response) / _SEARCHED_PERIODS)])).sum(axis=0)
    return -turn * float(power.sum()) / (float(power @ radians) or 1)


def _inverse(response: Spectra, played: _Played, delays: range) -> Spectra:
    """From (periods, frequencies) to (delays, periods)."""
    frames, bins = played.frames, played.bins
    if response.shape[1] * len(delays) <= _MAX_PRODUCTS_PER_FRAME * frames:
        return _waves(bins.start, bins.stop, frames, delays) @ response.T
    whole = np.zeros((len(response), frames), np.complex64)
    np.multiply(response, frames, out=whole[:, bins])
    wanted = np.arange(delays.start, delays.stop, delays.step)
    return np.asarray(np.fft.ifft(whole).take(wanted, axis=1, mode="wrap").T)


@lru_cache(maxsize=64)
def _waves(first_bin: int, end_bin: int, frames: int, delays: range) -> Spectra:
    return _turned(np.outer(delays, range(first_bin, end_bin)) * (2 * np.pi / frames))


def _turned(radians: NDArray[np.float64]) -> Spectra:
    """Ten times as fast as `np.exp`."""
    within = (radians - 2 * np.pi * np.rint(radians / (2 * np.pi))).astype(np.float32)
    out = np.empty(radians.shape, np.complex64)
    out.real, out.imag = np.cos(within), np.sin(within)
    return out


def _parts(count: int) -> Iterator[slice]:
    return (slice(first, first + _PERIODS_AT_ONCE) for first in range(0, count, _PERIODS_AT_ONCE))


def _checked_delays(delays: object) -> range:
    wanted = delays
    if isinstance(delays, int | np.integer):
        wanted = range(DELAYS.start, DELAYS.start + delays)
    if not isinstance(wanted, range) or not wanted:
        raise UsageError(
            f"{reprlib.repr(delays)} names no delays.",
            "Give a count, such as 80, or a range of frames, such as range(-10, 70).",
        )
    return wanted


def _checked_period(period: ArrayLike) -> NDArray[np.float64]:
    loop = checked_audio(period, "period") if np.ndim(period) in (1, 2) else np.zeros(0)
    if loop.shape[-1] < _MIN_PERIOD_FRAMES or not loop.size:
        raise UsageError(
            f"{reprlib.repr(period)} is no period of a sound.",
            "Give the samples of one period as it was played: `linear_sweep(...)`, "
            "`dataset.period`, or your own array of (frames) or (speakers, frames).",
        )
    if not (np.isfinite(loop).all() and np.ptp(loop, axis=-1).all()):
        raise UsageError(
            "A speaker's period is silent, or holds NaNs.", "Give only the speakers that played."
        )
    return np.asarray(np.divide(loop, full_scale(loop), dtype=np.float64))


@lru_cache(maxsize=16)
def _speakers(periods: bytes, frames: int) -> tuple[_Played, ...]:
    return tuple(map(_played, np.frombuffer(periods).reshape(-1, frames)))


def _played(period: NDArray[np.float64]) -> _Played:
    frames, spectrum = len(period), np.fft.rfft(period)
    occupied = np.flatnonzero(np.abs(spectrum) > _FAINTEST * np.abs(spectrum).max())
    bins = slice(int(occupied[0]), int(occupied[-1]) + 1)
    # Each frequency stands for its negative too, but for zero and half the rate.
    sides = np.where(2 * np.arange(len(spectrum)) % frames, 2, 1)
    weights = sides * spectrum.conj() / (period @ period)
    own = np.abs(np.fft.ifft(weights * spectrum, frames))
    side_lobe = own[1 : frames // 2][np.diff(own[: frames // 2]) > 0].max(initial=0)
    min_direct = min((1 + float(side_lobe)) / 2, 1)
    return _Played(frames, bins, weights[bins].astype(np.complex64), min_direct)
