"""Echo profiles: how strongly what was played comes back after each delay, period by period."""

import reprlib
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.correlation import correlations, played_period
from lipcmd_collect.signals.acoustic.doppler import Spectra, checked_audio, full_scale
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples

SOUND_CM_PER_SECOND = 34300
DELAYS = range(-10, 70)  # In frames after the direct path. At 48 kHz they reach 25 cm.

_MAX_LISTED_TONES = 32  # So short a list holds frequencies, given by mistake.
_MAX_PERIOD_FRAMES = 48000  # A second, in which any movement is over.
_MIN_FREQUENCIES = 2  # A sweep's band times its length. With fewer, it is a tone.

Delays = int | range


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
    if not isinstance(period_frames, Integral):
        raise UsageError(
            f"period_frames is {period_frames!r}.", "Give a whole number, as an int such as 576."
        )
    if not 0 < frames <= period_frames:
        raise UsageError(
            f"A period of {period_frames} frames cannot hold a sweep of {frames}.",
            "Give sweep_frames only if it is smaller.",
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
    if frames > _MAX_PERIOD_FRAMES:
        raise UsageError(
            f"A period of {frames} frames is too long.",
            "Give the recording first, and then one period, not the whole of what was played.",
        )
    if len(wanted) > max(frames, len(DELAYS)):
        raise UsageError(
            f"{len(wanted)} delays are too many: they repeat after {frames}, the period's length.",
            f"Give at most {frames}. No sample rate is needed here.",
        )
    speakers = [played_period(each.tobytes()) for each in loop.reshape(-1, frames)]
    out: NDArray[Any] = np.empty((*audio.shape[:-1], len(speakers), len(wanted), count), kind)
    for microphone in np.ndindex(audio.shape[:-1]) if count else ():
        periods = np.asarray(audio[microphone][: count * frames], np.float32).reshape(count, frames)
        if (scale := full_scale(audio)) != 1:
            periods /= scale
        with np.errstate(invalid="ignore", over="ignore"):
            found = correlations(periods, speakers, wanted, align)
            for path, profile in zip(out[microphone], found, strict=True):
                (np.abs if kind is np.float32 else np.positive)(profile, out=path)
    if not np.isfinite(out[..., 0, :]).all():  # Far quicker than looking at every sample.
        raise UsageError(
            "The samples hold NaNs or infinities.",
            "Replace them first: numpy.nan_to_num(samples, posinf=0, neginf=0).",
        )
    return out.reshape(*audio.shape[:-1], *loop.shape[:-1], len(wanted), count)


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
    try:
        loop = np.asarray(period)
    except ValueError:  # Its rows differ in length.
        loop = np.zeros(0)
    if loop.ndim not in (1, 2) or loop.size <= (1 if loop is period else _MAX_LISTED_TONES):
        raise UsageError(
            f"{reprlib.repr(period)} is no period of a sound.",
            "Give the samples of one period as it was played: `linear_sweep(...)`, "
            "`dataset.period`, or your own array of (frames) or (speakers, frames).",
        )
    loop = checked_audio(loop, "period")
    if not (np.isfinite(loop).all() and (loop != loop[..., :1]).any(axis=-1).all()):
        raise UsageError(
            "A speaker's period is silent, or holds NaNs.", "Give only the speakers that played."
        )
    return np.asarray(np.divide(loop, full_scale(loop), dtype=np.float64))
