"""Which frequencies `doctor` tries, whether they carry a stimulus, and which one they would."""

import math
from itertools import groupby

from lipcmd_collect.protocol.signal_settings import MIN_SWEEP_FREQUENCIES, MIN_TONE_SPACING_HZ
from lipcmd_collect.recorder.doctor.analysis import Band, has_room
from lipcmd_collect.recorder.doctor.paths import SoundPath, by_transducer, common_bands
from lipcmd_collect.signals.acoustic.stimulus import (
    Periodic,
    Stimulus,
    Sweep,
    Sweeps,
    Tones,
    max_frequency_hz,
)

_LOWEST_HZ = 17000  # Many people hear anything lower, so it is tried only if a protocol has it.
_HIGHEST_FOR_ONE_TONE_HZ = 22000
_STEPS_HZ = (*range(15000, 24000, 500), *range(24000, 48000, 2000), *range(48000, 96000, 4000))
_MAIN_DB = -20  # A waveform's main frequencies, against its strongest.
_MAX_LOST_SHARE = 0.2  # Of a loop's band. A notch in it costs only some sharpness.
_USUAL_PERIOD_SECONDS = 0.012
_ROUND_HZ = 50


def carriers_for(stimulus: Stimulus, rate: int) -> list[int]:
    """Even steps, with each of the stimulus's tones or the ends of each of its bands."""
    own = {hz for each in _frequencies(stimulus) for hz in each}
    if stimulus.one_tone_hz:
        low, high = _LOWEST_HZ, _HIGHEST_FOR_ONE_TONE_HZ
    else:
        low, high = min(_LOWEST_HZ, *own), rate
    steps = (hz for hz in _STEPS_HZ if low <= hz <= high)
    return sorted(hz for hz in own.union(steps) if hz <= max_frequency_hz(rate))


def lost_carriers(stimulus: Stimulus, paths: list[SoundPath]) -> tuple[list[int], bool]:
    """Those of the stimulus that do not work, and whether that leaves too little of it."""
    live = [path for path in paths if path.works]
    if isinstance(stimulus, Tones):
        working = {band.frequency_hz for band in (common_bands(live) if live else []) if band.works}
        tones = [hz for hz in stimulus.frequencies_hz if hz not in working]
        return tones, bool(tones)
    lost, too_many = set[int](), False
    for speaker, (low, high) in enumerate(_frequencies(stimulus), 1):
        own = by_transducer(live, "speaker").get(speaker) if stimulus.speakers > 1 else live
        if live and not own:
            continue  # That speaker has a finding of its own.
        works = {band.frequency_hz: band.works for band in (common_bands(own) if own else [])}
        within = {low, high, *(hz for hz in works if low < hz < high)}
        lost |= (gone := {hz for hz in within if not works.get(hz)})
        too_many |= high not in works or len(gone) > _MAX_LOST_SHARE * len(within)
    return sorted(lost), too_many


def widest_band(bands: list[Band]) -> tuple[int, int] | None:
    """The longest run of carriers that work with room to spare. Of equals, the higher."""
    runs = [list(run) for roomy, run in groupby(bands, lambda b: has_room(b, bands)) if roomy]
    ends = [(run[0].frequency_hz, run[-1].frequency_hz) for run in reversed(runs)]
    return max(ends, key=lambda each: each[1] - each[0], default=None)


def stimulus_across(band_hz: tuple[int, int], like: Stimulus, rate: int) -> Stimulus | None:
    """As many tones as `like` has, or else a sweep for each of its speakers. None: too narrow."""
    low, high = band_hz
    if isinstance(like, Tones) and not like.one_tone_hz:
        count = min(len(like.frequencies_hz), (high - low) // MIN_TONE_SPACING_HZ + 1)
        step = (high - low) // max(count - 1, 1) // _ROUND_HZ * _ROUND_HZ
        tones = tuple(high - step * below for below in reversed(range(count)))
        return Tones(tones, level_dbfs=like.level_dbfs) if count > 1 else None
    width = (high - low) // like.speakers // _ROUND_HZ * _ROUND_HZ
    if width < MIN_TONE_SPACING_HZ:
        return None
    usual = like.period_frames if isinstance(like, Periodic) else _USUAL_PERIOD_SECONDS * rate
    period = max(round(usual), math.ceil(MIN_SWEEP_FREQUENCIES * rate / width))
    starts = range(high - width * like.speakers, high, width)
    sweeps = tuple(Sweep(start, start + width, period) for start in starts)
    return Sweeps(period, rate, sweeps, level_dbfs=like.level_dbfs)


def _frequencies(stimulus: Stimulus) -> list[tuple[int, ...]]:
    """For each speaker: its tones, or the two ends of its band."""
    if isinstance(stimulus, Tones):
        return [stimulus.frequencies_hz]
    if isinstance(stimulus, Sweeps):
        return [tuple(sorted(each[:2])) for each in stimulus.sweeps]
    whole = stimulus.spectrum
    rows = (whole._replace(amplitudes=row[None]) for row in whole.amplitudes)
    mains = (row.occupied(_MAIN_DB).frequencies_hz for row in rows)
    return [(round(hz[0]), round(hz[-1])) for hz in mains]
