"""`signals.acoustic.movement` in the graph, for a take with no baseline: does anything move?

Levels are powers here, where they are decibels there.
"""

from collections.abc import Sequence

import numpy as np

from lipcmd_collect.models.exporting.arithmetic import Complex, correlate, quantile
from lipcmd_collect.models.exporting.graph import Value
from lipcmd_collect.models.exporting.response import sliding_mean
from lipcmd_collect.signals.acoustic import movement
from lipcmd_collect.signals.acoustic.response import Demodulator


def moves(channels: Sequence[Complex], reader: Demodulator, noise: Value, drift: Value) -> Value:
    paths = Complex.concatenate(channels)
    # Any constant may go, and float32 cannot tell a side band of -70 dB beside this one.
    paths = paths - paths.map(lambda part: part.mean(1)[:, None])
    slow, quick, fast = (
        movement._Window.of(reader, *seconds)
        for seconds in (
            (movement._LONG_SECONDS, movement._SMOOTH_SECONDS),
            (movement._SHORT_SECONDS, movement._SMOOTH_SECONDS),
            (movement._LONG_SECONDS, movement._FAST_SECONDS),
        )
    )
    floor = (drift * drift * _power(movement._SEAM_OVER_DRIFT_DB)).at_least(
        _power(movement.MIN_REST_DB)
    )

    def side_band(window: movement._Window) -> Value:
        smooth, weights = sliding_mean(paths, window.smooth, window.step), movement._weights(window)
        means = smooth.map(lambda part: correlate(part, weights))
        return (correlate(smooth.power(), weights) - means.power()).max(0).at_least(0)

    def stands_out(window: movement._Window, band: Value, rest: Value, over_db: float) -> Value:
        gain = _power(movement._noise_gain_db(window, len(channels) * len(reader.hz)))
        return band.max() >= rest.at_least(noise * noise * gain).at_least(floor) * _power(over_db)

    long, short, wide = side_band(slow), side_band(quick), side_band(fast)
    rest = (
        (quantile(long, 0.25) * _power(movement._QUARTILE_UNDER_MEDIAN_DB))
        .at_most(long.min() * _power(movement._MINIMUM_UNDER_MEDIAN_DB))
        .at_most(quantile(short, 0.2) * _power(movement._SHORT_UNDER_MEDIAN_DB))
        .at_most(_power(movement.MAX_REST_DB))
    )
    return stands_out(slow, long, rest, movement.OVER_REST_DB) | stands_out(
        fast, wide, quantile(wide, 0.25) * _power(1), movement._FAST_OVER_REST_DB
    )


def _power(level_db: float) -> float:
    return float(np.power(10, level_db / 10))
