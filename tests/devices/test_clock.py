import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.devices.clock import CameraClock, FrameClock


@given(st.lists(st.floats(0, 3), min_size=1, max_size=200), st.floats(-1e-4, 1e-4))
def test_no_stall_or_drift_moves_a_capture_time_by_much_over_a_millisecond(delays, drift):
    clock, arrived = FrameClock(48000), 0
    for number, delay in enumerate([0, *delays]):
        captured = 50 + number * 0.02 * (1 + drift)
        arrived = max(arrived, captured + 0.02 + delay)
        assert clock.time_of(960, arrived, gap=False) == pytest.approx(captured, abs=0.0013)


def test_after_a_gap_the_count_of_frames_starts_again():
    clock = FrameClock(48000)
    clock.time_of(960, 50.02, gap=False)
    assert clock.time_of(960, 51.04, gap=True) == pytest.approx(51.02)


@given(st.lists(st.floats(0, 0.5), max_size=200), st.floats(-2e-3, 2e-3), st.floats(-1e9, 1e9))
def test_no_delay_or_drift_moves_a_frames_time_by_much(delays, drift, origin):
    clock, arrived = CameraClock(), 0
    for number, delay in enumerate([0, *delays]):
        captured = 50 + number / 30
        arrived = max(arrived, captured + delay * (number % 40 in range(1, 20)))
        stamp = origin + captured * (1 + drift)
        assert clock.time_of(stamp, arrived) == pytest.approx(captured, abs=0.007)


@pytest.mark.parametrize("jump", [-1000, 1000])
def test_a_jump_in_a_cameras_stamps_moves_no_frame(jump):
    clock = CameraClock()
    for number in range(20):
        captured = 50 + number / 30
        assert clock.time_of(captured + jump * (number > 9), captured) == pytest.approx(captured)


def test_a_backlog_that_the_driver_reports_does_not_make_blocks_late():
    clock, rng = FrameClock(48000), random.Random(0)
    for number in range(300):
        captured, backlog = 50 + number * 0.02, 0.5 * (number >= 100)
        age = 0.02 + backlog + rng.expovariate(200)
        reported = age + rng.uniform(-0.02, 0.02)
        found = clock.time_of(960, captured + age, gap=number == 100, age=reported)
        assert found == pytest.approx(captured, abs=0.01 if number % 100 > 40 else 0.021)


@pytest.mark.parametrize("age", [0, -5, 1.7e9, math.nan])
def test_an_age_that_cannot_be_is_ignored(age):
    assert FrameClock(48000).time_of(960, 50.02, gap=False, age=age) == pytest.approx(50)
