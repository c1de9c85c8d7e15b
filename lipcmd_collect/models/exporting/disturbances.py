"""`signals.acoustic.disturbances` in the graph: what would pass for movement, or would hide it."""

import math

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import (
    TINY,
    Complex,
    correlate,
    diff,
    double,
    identity,
    inverse,
    quantile,
    single,
    waves,
    windows,
)
from lipcmd_collect.models.exporting.graph import (
    Value,
    arange,
    concatenate,
    constant,
    if_else,
    op,
    repeat,
    where,
)
from lipcmd_collect.models.exporting.response import jumps
from lipcmd_collect.signals.acoustic import disturbances
from lipcmd_collect.signals.acoustic.response import Demodulator

_RIDGE = 1e-5  # In place of a pseudo-inverse, for a rotation that is its own mirror image.


def without_clicks(delays: Complex, reader: Demodulator, noise: Value) -> Complex:
    rows, reach = len(reader.hz), 2 if reader.periodic else disturbances.CLICK_POINTS
    furthest = (1.2 + 1.8 / math.sqrt(rows)) * math.sqrt(reader.noise_hz) * noise

    def typical(sizes: Value) -> Value:
        if rows == 1:
            return sizes[0]
        return sizes.T.smallest(int(disturbances.CLICK_SHARE * rows) + 1, ordered=False)[0].max(1)

    def cleaned() -> Value:
        parts = delays.stacked()
        usual = quantile(parts[..., windows(parts.length(), 2 * reach + 1)], 0.5)
        usual = usual.pad(reach, reach, "edge")
        off = abs(Complex.unstacked(parts - usual))
        clicks = typical(off) > (disturbances.CLICK_FLATNESS * off.max(0)).at_least(furthest)
        if not reader.is_fine:
            clicks = correlate(single(clicks).pad(1, 1)[None], np.ones(3)) > 0
        return where(clicks, usual, parts)

    clicked = typical(abs(jumps(delays))).max() > 4 / math.sqrt(min(rows, 4)) * furthest
    return Complex.unstacked(if_else(clicked, cleaned, delays.stacked))


def without_rotations(paths: Complex) -> Complex:
    points = paths.length()

    def remove_one(number: Value, parts: Value) -> tuple[Value, Value]:
        steps = Complex.unstacked(diff(parts))
        sizes = (powers := steps.power()).sum(0).sqrt()
        weights = (quantile(sizes, 0.4) / (sizes + disturbances.FLOOR)).at_most(1)
        weights = op("Pow", weights, constant(4))
        count = paths.length(0).at_most(disturbances.ROTATION_PATHS)
        strongest = (-(powers @ weights)).smallest(count)[1]
        turning = waves(_strongest_turns(steps[strongest] * weights, points), arange(points))
        # A cosine and a sine span what turns either way.
        basis = concatenate([turning.real, turning.imag])
        gram = double((weighted := diff(basis) * weights) @ diff(basis).T)
        ridge = identity(gram.length()) * (_RIDGE * gram.max() + TINY)
        calmer = parts - steps.stacked() @ weighted.T @ single(inverse(gram + ridge)) @ basis
        left, was = (
            (change * change).sum(0)[strongest].sum(0).sqrt()
            for change in (diff(calmer), steps.stacked())
        )
        better, also = (
            quantile(left, share) < disturbances.CALMER * quantile(was, share)
            for share in (0.1, 0.3)
        )
        return where(better & also, calmer, parts), better & also

    times = (points >= disturbances.MIN_ROTATION_POINTS).count() * disturbances.MAX_ROTATIONS
    return Complex.unstacked(repeat(times, remove_one, paths.stacked()))


def _strongest_turns(steps: Complex, points: Value) -> Value:
    """In turns a point. A short FFT finds the peak, and it is then read off the finer grid."""
    powers_of_two = constant(2 ** np.arange(40), np.int64)
    size = powers_of_two[(powers_of_two < 4 * points).count()]
    pairs = concatenate([steps.real[..., None], steps.imag[..., None]], 2)
    coarse = op("DFT", pairs, size, axis=1)
    peak = (coarse * coarse).sum(0).sum(1).argmax()
    fine = points * (reach := disturbances.ROTATION_OVERSAMPLING)
    near = (peak * fine // size + np.arange(-reach // 4, reach // 4 + 1)) % fine
    turns = double(near.at_least(1)) / double(fine)
    return turns[(steps @ waves(arange(points - 1), -turns)).power().sum(0).argmax()][None]
