"""`signals.acoustic.response` in the graph: one microphone's response, and its drift."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import (
    TINY,
    Complex,
    correlate,
    diff,
    double,
    matmul,
    median,
    pieces,
    single,
    waves,
)
from lipcmd_collect.models.exporting.graph import Value, arange, concatenate
from lipcmd_collect.signals.acoustic import baseband, response
from lipcmd_collect.signals.acoustic.response import Demodulator


@dataclass
class ChannelResponse:
    """As a `MeasuredChannel`, of samples that are already without other tones."""

    samples: Value
    reader: Demodulator

    @cached_property
    def heard(self) -> Complex:
        return read(self.samples, self.reader)

    @cached_property
    def drift(self) -> Value:
        return _drift(self.heard, self.reader)

    @cached_property
    def steady(self) -> Complex:
        turns = np.divide(self.reader.hz, -self.reader.points_per_second) * self.drift
        return self.heard * waves(turns, arange(self.heard.length()))


def read(samples: Value, reader: Demodulator) -> Complex:
    """(frequencies, points)."""
    hops = pieces(samples, reader.hop)
    if reader.periodic:
        bins, seams = response.period_bins(reader)
        cuts = concatenate([diff(hops[:, 0]), diff(hops[-2:, -1])])
        heard = spectra(hops, bins, reader.hop) + Complex.of(seams) * cuts[:, None]
        return sliding_mean(heard.T * 2, reader.hops)
    kernel = baseband.demodulation_kernel(reader.hop, reader.hops, reader.hz, reader.rate)
    parts = (hops @ kernel).T.reshape(reader.hops, 2 * len(reader.hz), -1)
    count = parts.length() - (reader.hops - 1)
    total, *later = (parts[each, :, each : count + each] for each in range(reader.hops))
    total = sum(later, total)
    turns = np.multiply(reader.hz, reader.hop) % reader.rate / reader.rate
    return Complex(total[::2], total[1::2]) * waves(-turns, arange(count))


def spectra(periods: Value, bins: np.ndarray, frames: int) -> Complex:
    """(periods, bins), with the norm "forward"."""
    return matmul(periods, waves(np.arange(frames), -bins / frames) * (1 / frames))


def sliding_mean(values: Complex, points: int, step: int = 1) -> Complex:
    return values.map(lambda part: correlate(part, np.full(points, 1 / points), step))


def _drift(heard: Complex, reader: Demodulator) -> Value:
    step = reader.points(response.DRIFT_STEP_SECONDS)
    smooth = sliding_mean(heard, reader.points(response.DRIFT_SMOOTH_SECONDS), step)
    lag = max(reader.points(response.DRIFT_LAG_SECONDS) // step, 1)
    turned = smooth[:, 1:] * smooth[:, :-1].conj()
    if reader.periodic:
        shaking = median(abs(turned.map(diff))) + response.FLOOR
        weights = (median(shaking) / shaking).at_most(1)
        turned = turned * (weights * weights)[:, None]
    turns_by_drift = np.multiply(reader.hz, step / reader.points_per_second)
    sizes = double(abs(turned).sum(1)) + TINY
    usual_turns = (sizes * turns_by_drift).sum() / sizes.sum()

    def refined(drift: Value) -> Value:
        phases = (waves(-drift[None], turns_by_drift) @ turned)[0].angle()
        return drift + _commonest_speed(phases, lag) / (2 * np.pi * usual_turns)

    drift = refined(double(0))
    if not reader.periodic:
        return drift
    more = np.arange(-response.MAX_TURNS, response.MAX_TURNS + 1)
    drifts = drift + more / usual_turns
    fits = single(double(abs(waves(-drifts, turns_by_drift) @ turned)).sum(1))
    return refined(drifts[(fits * (1 - response.TURN_COST * np.abs(more))).argmax()])


def _commonest_speed(steps: Value, lag: int) -> Value:
    phase = double(steps).cumsum().pad(1, 0)
    count = phase.length() - lag
    speeds = (phase[lag:] - phase[:-lag]).smallest(count)[0] / lag
    quarter = (count // 4).at_least(1).at_most(count - 1)
    first = (speeds[: count - quarter] - speeds[quarter:]).argmax()
    return speeds[first : first + quarter + 1].mean()


def jumps(values: Complex) -> Complex:
    weights = baseband.jumps(np.eye(5, dtype=np.complex64))[:, 0].real  # It spans five points.
    return values.map(lambda part: correlate(part, weights))
