"""What `doctor` reads from the audio that it hears. Arrays in, figures out."""

from dataclasses import dataclass

import numpy as np

from lipcmd_collect.signals.acoustic.baseband import LEVEL_NOISE_HZ, levels, magnitude, quantile
from lipcmd_collect.signals.acoustic.channel import DOPPLER_BAND_HZ, MIN_MARGIN_DB, MIN_TONE_DBFS
from lipcmd_collect.signals.acoustic.resample import survives
from lipcmd_collect.signals.acoustic.response import level_response
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, decibels

# A set-up that only just passes would lose takes whenever the participant shifts.
HEADROOM_DB = 10
MAX_ROLL_OFF_DB = 30  # Any further under the loudest carrier, a filter is at work.
HEARD_DB = 15  # Over the noise. Noise alone stays under it.
AUDIBLE_HZ = (100, 14000)
AUDIBLE_UNDER_TONE_DB = 40  # Distortion that is any fainter is lost in a quiet room.
_AS_GOOD_DB = 3
_SPARE_DB = 4  # Two short readings of the noise differ by so much.
_ROUGH_NOISE_DB = 10
_AMPLE_MARGIN_DB = 60  # The best that real phones reach. Beyond it, only the level tells.
_STORED_NOISE_DBFS = -122  # In the Doppler band, from storing a take in 16 bits.
_OVER_QUIET_DB = 15


@dataclass(frozen=True)
class Band:
    """One carrier of the sweep."""

    frequency_hz: int
    tone_dbfs: float
    noise_dbfs: float  # In the Doppler band.
    margin_db: float
    works: bool


def bands_of(sweep: Samples, rate: int, device_rate: int, carriers: list[int]) -> list[Band]:
    """`sweep` is as it would be stored, at `rate`.

    Each carrier is looked for in all of it, so no latency can mislead.
    """
    heard = {}
    for hz in carriers:
        sizes = levels(sweep, rate, hz)
        # Two readings in a row, as a click could make one. Most of the time it is not playing.
        tone = decibels(float(np.minimum(sizes[1:], sizes[:-1]).max()))
        noise = decibels(
            quantile(sizes, 0.5) * (DOPPLER_BAND_HZ / LEVEL_NOISE_HZ / np.log(2)) ** 0.5
        )
        noise = max(noise, _STORED_NOISE_DBFS)
        heard[hz] = max(tone, noise), noise
    clear = {
        hz: tone
        for hz, (tone, noise) in heard.items()
        if tone - noise >= MIN_MARGIN_DB + HEADROOM_DB and survives(hz, device_rate, rate)
    }
    least = _least_dbfs(max(clear.values(), default=0))
    return [
        Band(
            hz,
            round(tone, 1),
            round(noise, 1),
            round(tone - noise, 1),
            works=hz in clear and tone >= least,
        )
        for hz, (tone, noise) in heard.items()
    ]


def has_room(band: Band, bands: list[Band]) -> bool:
    """Whether it works so well that it will when it is measured again."""
    loudest = max((each.tone_dbfs for each in bands if each.works), default=0)
    return band.works and (
        band.margin_db - _SPARE_DB >= MIN_MARGIN_DB + HEADROOM_DB
        and band.tone_dbfs - _SPARE_DB >= _least_dbfs(loudest)
    )


def missing_db(band: Band, bands: list[Band]) -> float | None:
    """How much louder a faint carrier must be, to work with room to spare. None if it is not heard,
    or is so far under the others that a filter is at work, which no volume cures."""
    loudest = max(each.tone_dbfs for each in bands)
    if band.margin_db < HEARD_DB or band.tone_dbfs - _SPARE_DB < loudest - MAX_ROLL_OFF_DB:
        return None
    short_db = max(MIN_MARGIN_DB - band.margin_db, MIN_TONE_DBFS - band.tone_dbfs)
    return short_db + HEADROOM_DB + _SPARE_DB


def _least_dbfs(loudest_dbfs: float) -> float:
    return max(MIN_TONE_DBFS + HEADROOM_DB, loudest_dbfs - MAX_ROLL_OFF_DB)


def best_carrier(bands: list[Band], wanted_hz: int | None) -> int | None:
    """The wanted one if it is nearly the clearest. Else the highest such: fewer people hear it."""
    if not (working := [band for band in bands if band.works]):
        return None
    # One short reading of noise is rough, so it counts only where it stands out.
    usual_dbfs = float(np.median([band.noise_dbfs for band in bands]))
    usual_dbfs = max(usual_dbfs, max(band.tone_dbfs for band in working) - _AMPLE_MARGIN_DB)
    margins = {
        band.frequency_hz: band.tone_dbfs - max(usual_dbfs, band.noise_dbfs - _ROUGH_NOISE_DB)
        for band in working
    }
    clearest = max(margins.values())
    if margins.get(wanted_hz or 0, -np.inf) >= clearest - 2 * _AS_GOOD_DB:
        return wanted_hz
    roomy = {band.frequency_hz for band in working if has_room(band, bands)}
    as_good = (hz for hz, margin in margins.items() if margin >= clearest - _AS_GOOD_DB)
    return max(as_good, key=lambda hz: (hz in roomy, hz))


def level_dbfs(samples: Samples, rate: int, stimulus: Stimulus) -> float:
    return decibels(quantile(magnitude(level_response(samples, rate, stimulus)[1]), 0.5))


def distortion(
    playing: Samples, quiet: Samples, rate: int, tone_dbfs: float
) -> tuple[int, float] | None:
    """The frequency and level of the loudest audible tone that comes and goes with the carrier."""
    with_tone, without = _steady_spectrum(playing, rate), _steady_spectrum(quiet, rate)
    hz = np.linspace(0, rate / 2, len(without))
    new = with_tone > 10 ** (_OVER_QUIET_DB / 20) * np.maximum(without, np.median(without))
    sizes = with_tone * (new & (hz >= AUDIBLE_HZ[0]) & (hz <= AUDIBLE_HZ[1]))
    peak = int(np.argmax(sizes))
    level = decibels(float(sizes[peak]))
    return (round(hz[peak]), round(level, 1)) if level > tone_dbfs - AUDIBLE_UNDER_TONE_DB else None


def _steady_spectrum(samples: Samples, rate: int) -> Samples:
    window = np.kaiser(rate // 25, 12)
    frames = samples[: len(samples) // len(window) * len(window)].reshape(-1, len(window))
    sizes = np.abs(np.fft.rfft(frames * window)) * 2 / window.sum()
    return np.asarray(np.median(sizes, axis=0), np.float32)
