"""`signals.acoustic.movement` in the graph, for a take with no baseline: does anything move?

Levels are powers here, where they are decibels there.
"""

from collections.abc import Sequence
from functools import reduce

from lipcmd_collect.models.exporting.arithmetic import Complex, correlate, quantile, single
from lipcmd_collect.models.exporting.channel import GraphChannel
from lipcmd_collect.models.exporting.disturbances import without_clicks, without_rotations
from lipcmd_collect.models.exporting.graph import Value
from lipcmd_collect.models.exporting.response import sliding_mean
from lipcmd_collect.signals.acoustic import movement
from lipcmd_collect.signals.acoustic.channel import MIN_TONE_DBFS
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT
from lipcmd_collect.signals.acoustic.units import amplitude


def moves(channels: Sequence[GraphChannel]) -> Value:
    reader, (paths, noise) = channels[0].reader, _paths(channels)
    drift = single(reduce(Value.at_least, [abs(each.drift) for each in channels]))
    drift = drift.at_most(MAX_DRIFT) * int(reader.periodic)
    # Any constant may go, and float32 cannot tell a side band of -70 dB beside this one.
    paths = paths - paths.map(lambda part: part.mean(1)[:, None])
    slow, quick, fast = (
        movement.SideBandWindow.of(reader, *seconds)
        for seconds in (
            (movement.LONG_SECONDS, movement.SMOOTH_SECONDS),
            (movement.SHORT_SECONDS, movement.SMOOTH_SECONDS),
            (movement.LONG_SECONDS, movement.FAST_SECONDS),
        )
    )
    floor = (drift * drift * _power(movement.SEAM_OVER_DRIFT_DB)).at_least(
        _power(movement.MIN_REST_DB)
    )

    def side_band(window: movement.SideBandWindow) -> Value:
        smooth = sliding_mean(paths, window.smooth, window.step)
        weights = movement.window_weights(window)
        means = smooth.map(lambda part: correlate(part, weights))
        return (correlate(smooth.power(), weights) - means.power()).max(0).at_least(0)

    def stands_out(
        window: movement.SideBandWindow, band: Value, rest: Value, over_db: float
    ) -> Value:
        gain = _power(movement.noise_gain_db(window, len(channels) * len(reader.hz)))
        return band.max() >= rest.at_least(noise * noise * gain).at_least(floor) * _power(over_db)

    long, short, wide = side_band(slow), side_band(quick), side_band(fast)
    rest = (
        (quantile(long, 0.25) * _power(movement.QUARTILE_UNDER_MEDIAN_DB))
        .at_most(long.min() * _power(movement.MINIMUM_UNDER_MEDIAN_DB))
        .at_most(quantile(short, 0.2) * _power(movement.SHORT_UNDER_MEDIAN_DB))
        .at_most(_power(movement.MAX_REST_DB))
    )
    return stands_out(slow, long, rest, movement.OVER_REST_DB) | stands_out(
        fast, wide, quantile(wide, 0.25) * _power(1), movement.FAST_OVER_REST_DB
    )


def _paths(channels: Sequence[GraphChannel]) -> tuple[Complex, Value]:
    """Every microphone's delays, without rotations and clicks, and their noise in 1 Hz."""
    reader, rows = channels[0].reader, len(channels[0].reader.hz)
    sizes = [each.amplitude.at_least(amplitude(MIN_TONE_DBFS)) for each in channels]
    noises = [
        each.noise.at_least(movement.MIN_NOISE * size)
        for each, size in zip(channels, sizes, strict=True)
    ]
    noise = reduce(Value.at_most, map(Value.__truediv__, noises, sizes))
    paths = Complex.concatenate(
        [each.delays * (noise / own) for each, own in zip(channels, noises, strict=True)]
    )
    paths = paths if reader.is_fine else without_rotations(paths)
    each = (paths[at * rows : (at + 1) * rows] for at in range(len(channels)))
    return Complex.concatenate([without_clicks(delays, reader, noise) for delays in each]), noise


def _power(level_db: float) -> float:
    return amplitude(2 * level_db)
