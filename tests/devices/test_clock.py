import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.devices.clock import FrameClock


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
