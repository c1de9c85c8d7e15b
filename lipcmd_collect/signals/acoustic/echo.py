"""Echo profiles: each period of a recording, correlated with the period that was played.

A period's spectrum times the conjugate of the played one is the response by frequency. Its inverse
transform is their circular correlation. Only the frequencies that are played are kept, and only
the delays that are wanted are worked out.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.doppler import Spectra, checked_audio, full_scale
from lipcmd_collect.signals.acoustic.units import Samples

SOUND_CM_PER_SECOND = 34300
DELAYS = range(-10, 70)  # In frames after the direct path. At 48 kHz they reach 25 cm.

_FAINTEST = (
    1e-6  # Of the played frequencies, against the strongest. The rest is float32's rounding.
)
_PERIODS_AT_ONCE = 256  # Stays in the processor's cache, however long the audio.
_SEARCHED_PERIODS = 9  # Spread over the audio, for the direct path.
_MAX_DRIFT = 300e-6  # Two clocks differ by less. Any more is movement.
_MIN_DRIFT_FRAMES = 0.05  # Over the whole audio. Any less shows in no profile.
_MAX_PRODUCTS_PER_FRAME = 48  # Beyond this, a whole inverse FFT is quicker than a matrix product.

Delays = int | range


class _Played(NamedTuple):
    """One speaker's period."""

    bins: slice
    weights: Spectra  # From those bins of a recorded period to the response.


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
    return np.array(_delays(delays)) * SOUND_CM_PER_SECOND / 2 / sample_rate


def _profiles(
    samples: ArrayLike, period: ArrayLike, delays: Delays, align: bool, kind: type
) -> NDArray[Any]:
    audio, loop, wanted = checked_audio(samples), checked_audio(period), _delays(delays)
    frames, count = loop.shape[-1], audio.shape[-1] // loop.shape[-1]
    scaled = np.divide(loop, full_scale(loop), dtype=np.float64)
    speakers = _speakers(scaled.tobytes(), frames)
    out: NDArray[Any] = np.empty((*audio.shape[:-1], len(speakers), len(wanted), count), kind)
    for microphone in np.ndindex(audio.shape[:-1]) if count else ():
        periods = audio[microphone][: count * frames].reshape(count, frames)
        responses = _responses(periods, speakers)
        for path, speaker, response in zip(out[microphone], speakers, responses, strict=True):
            if align:
                _align(response, speaker.bins, frames)
            for part in _parts(count):
                profile = _inverse(response[part], speaker.bins, frames, wanted)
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
    return out


def _align(response: Spectra, bins: slice, frames: int) -> None:
    """Bring the direct path to delay 0, in place."""
    count, radians = len(response), np.arange(bins.start, bins.stop) * (2 * np.pi / frames)
    if abs(drift := _drift(response, radians)) * count > _MIN_DRIFT_FRAMES:
        drift = float(np.clip(drift, -_MAX_DRIFT * frames, _MAX_DRIFT * frames))
        response *= _turned(np.outer(drift * (np.arange(count) - count / 2), radians))
    searched = response[:: -(-count // _SEARCHED_PERIODS)]
    direct = np.abs(_inverse(searched, bins, frames, range(frames))).sum(axis=1).argmax()
    response *= np.exp(1j * direct * radians).astype(np.complex64)


def _drift(response: Spectra, radians: NDArray[np.float64]) -> float:
    """How many frames later each period comes than the one before."""
    if len(response) < 2:
        return 0
    turns = np.vecdot(response[:-1], response[1:])
    power = np.abs(response[len(response) // 2]) ** 2 + 1e-30
    middle = np.partition(np.angle(turns), len(turns) // 2)[len(turns) // 2]
    return float(-middle * power.sum() / (power @ radians))


def _inverse(response: Spectra, bins: slice, frames: int, delays: range) -> Spectra:
    """From (periods, frequencies) to (delays, periods)."""
    if response.shape[1] * len(delays) <= _MAX_PRODUCTS_PER_FRAME * frames:
        return _waves(bins.start, bins.stop, frames, delays) @ response.T
    whole = np.zeros((len(response), frames), np.complex64)
    whole[:, bins] = response * frames
    return np.asarray(np.fft.ifft(whole).take(delays, axis=1, mode="wrap").T)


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


def _delays(delays: Delays) -> range:
    if isinstance(delays, int | np.integer):
        delays = range(DELAYS.start, DELAYS.start + delays)
    if not isinstance(delays, range) or not delays:
        raise UsageError("There are no such delays.", "Give a count, or a range of frames.")
    return delays


@lru_cache(maxsize=16)
def _speakers(periods: bytes, frames: int) -> tuple[_Played, ...]:
    played = []
    for period in np.frombuffer(periods).reshape(-1, frames):
        spectrum = np.fft.rfft(period)
        occupied = np.flatnonzero(np.abs(spectrum) > _FAINTEST * np.abs(spectrum).max())
        bins = slice(int(occupied[0]), int(occupied[-1]) + 1)
        # Each frequency stands for its negative too, but for zero and half the rate.
        sides = np.where(2 * np.arange(len(spectrum)) % frames, 2, 1)
        weights = sides * spectrum.conj() / (period @ period)
        played.append(_Played(bins, weights[bins].astype(np.complex64)))
    return tuple(played)
