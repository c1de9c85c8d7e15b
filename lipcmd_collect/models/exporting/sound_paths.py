"""`signals.acoustic.sound_paths` and `correlation` in the graph: a take, path by path."""

import math
from collections.abc import Sequence

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import (
    TINY,
    Complex,
    double,
    matmul,
    pieces,
    rotation,
    single,
    waves,
)
from lipcmd_collect.models.exporting.graph import (
    Value,
    arange,
    concatenate,
    constant,
    if_else,
    op,
    where,
)
from lipcmd_collect.models.exporting.response import ChannelResponse, spectra
from lipcmd_collect.signals.acoustic import correlation, sound_paths, speakers
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.correlation import PlayedPeriod, played_period
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT, demodulator
from lipcmd_collect.signals.acoustic.stimulus import Periodic


def read_paths(channels: Sequence[Value], audio: Audio, delays: range, per_second: int) -> Complex:
    """(paths x delays, points), from channels that are already without other tones."""
    layout, stimulus, skipped = sound_paths.layout_of(audio), audio.stimulus, constant(0, np.int64)
    reader = demodulator(stimulus, audio.rate)
    if layout.rows and isinstance(stimulus, Periodic):
        skipped = _frames_to_next_period(channels, stimulus)
        played = [played_period(each.tobytes()) for each in stimulus.period.astype(np.float64)]
        heard = [_correlations(each[skipped:], played, delays) for each in channels]
        paths = Complex.concatenate([heard[at][source][None] for at, source in layout.paths])
    else:
        tones = Complex.concatenate([ChannelResponse(each, reader).steady for each in channels])
        paths = tones[[at * len(reader.hz) + tone for at, tone in layout.paths]][:, None]
    phases = paths[:, delays.index(0)].sum(-1).angle()
    paths = paths * rotation(double(phases) / (-2 * np.pi))[:, None, None]
    count = (channels[0].length() * per_second + audio.rate - 1) // audio.rate
    frames = double(arange(count)) * (step := audio.rate / per_second) - double(skipped)
    rows = paths.map(lambda part: part.reshape(len(layout.paths) * len(delays), -1))
    return _interpolate(rows, frames / reader.hop - reader.hops / 2, step / reader.hop)


def _interpolate(rows: Complex, places: Value, step: float) -> Complex:
    width, lobes = max(step, 1), sound_paths.LOBES
    reach = math.ceil(lobes * width)
    near = places.floor()[:, None] + np.arange(1 - reach, reach + 1)
    away = abs(single(near - places[:, None]) / width).at_most(lobes) * np.pi + 1e-9
    weights = op("Sin", away) * op("Sin", away / lobes) / (away * away)
    weights = (weights / weights.sum(1)[:, None])[:, None]
    held = near.astype(np.int64).at_least(0).at_most(rows.length() - 1)
    return matmul(weights, rows.T[held])[:, 0].T


def _frames_to_next_period(channels: Sequence[Value], stimulus: Periodic) -> Value:
    reader, samples = demodulator(stimulus, stimulus.rate), concatenate([c[None] for c in channels])
    loudest = ChannelResponse(samples[(samples * samples).sum(1).argmax()], reader)
    start = loudest.steady[:, : reader.points(speakers.START_SECONDS)].sum(1)
    frames, bins = speakers.shortest_loop(reader)
    played = Complex.of(speakers.played_amplitudes(stimulus, reader).conj())
    matches = (start * played) @ waves(-bins / frames, np.arange(frames))
    best = (abs(matches) + speakers.PHASE_WEIGHT * matches.real).reshape(-1).argmax() % frames
    return -best % stimulus.period_frames


def _correlations(samples: Value, played: list[PlayedPeriod], delays: range) -> list[Complex]:
    """Each speaker's (delays, periods)."""
    periods = pieces(samples, frames := played[0].frames)
    searched, drift = _periods_and_drift(periods, played)
    count = periods.length(0)
    least = (correlation.MIN_DRIFT_FRAMES / double(count * frames)).at_least(correlation.MIN_DRIFT)
    drift = where((abs(drift) > least) & (abs(drift) < MAX_DRIFT), drift, 0)
    found = []
    for each in played:
        heard = spectra(periods, np.arange(each.bins.start, each.bins.stop), frames)
        heard = heard * waves(
            double(count) / 2 - double(arange(count)), drift * frames * each.turns
        )
        weights = Complex.of(each.weights)
        profile = abs((heard[searched] * weights) @ waves(each.turns, np.arange(frames))).sum(0)
        wanted = _direct_delay(profile, each) + np.array(delays)
        found.append((waves(wanted, each.turns) * weights) @ heard.T)
    return found


def _periods_and_drift(periods: Value, played: list[PlayedPeriod]) -> tuple[Value, Value]:
    bins = np.arange(min(p.strong.start for p in played), max(p.strong.stop for p in played))
    band, lag = spectra(periods, bins, played[0].frames), correlation.DRIFT_LAG
    steps = (band[:-1].conj() * band[1:]).sum(1)
    heard = abs(steps).cumsum()
    searched = (heard < (heard[-1] * correlation.SEARCHED_SHARES)[:, None]).count(1)
    rough = _median_angle(steps)

    def exact() -> Value:
        steps = (band[:-lag].conj() * band[lag:]).sum(1)
        return rough + _median_angle(steps * rotation(rough * (-lag / 2 / np.pi))) / lag

    radians = if_else(band.length(0) >= 2 * lag, exact, lambda: rough)
    powers = double(band[searched].power().sum(0)) + TINY
    return searched, radians / (2 * np.pi * (powers * bins).sum() / powers.sum())


def _median_angle(steps: Complex) -> Value:
    angles, order = steps.angle().smallest(steps.length())
    weights = abs(steps)[order].cumsum()
    return double(angles[(weights < weights[-1] / 2).count()])


def _direct_delay(profile: Value, played: PlayedPeriod) -> Value:
    lead = int(correlation.MAX_LEAD * played.frames)
    first = profile.argmax() - lead
    before = profile[(first + np.arange(-1, lead + 2)) % played.frames]
    least = before[:-2].at_least(before[2:]).at_least(played.min_direct * before[-2])
    return first + (before[1:-1] >= least).argmax()
