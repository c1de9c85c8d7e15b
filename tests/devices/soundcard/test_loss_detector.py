import numpy as np
import pytest

from lipcmd_collect.devices.soundcard.loss_detector import LossDetector

RATE, BLOCK = 48000, 1024


def reports(period=2048, ppm=0, lost_seconds=0.0, flagged=False, load_seconds=0.0):
    """The seconds at which a loss is reported in a minute. Any loss comes at 30 s."""
    count, rng, found, arrived = LossDetector(RATE), np.random.default_rng(0), [], 0
    for block in range(1, 60 * RATE // BLOCK):
        due = -(-block * BLOCK // period) * period / RATE * (1 + ppm * 1e-6)
        late = rng.exponential(load_seconds) * rng.integers(2)
        arrived = max(arrived, due + late + lost_seconds * (block >= 30 * RATE // BLOCK))
        if count.detect_loss(BLOCK, arrived, flagged=flagged and block == 30 * RATE // BLOCK):
            found.append(due)
    return found


@pytest.mark.parametrize("period", [441, 480, 1000, 1024, 2048, 4800])
@pytest.mark.parametrize("ppm", [-200, 0, 200])
def test_uneven_delivery_load_and_drift_are_no_loss(period, ppm):
    assert reports(period, ppm, load_seconds=0.01) == []


@pytest.mark.parametrize("period", [480, 1024, 2048])
@pytest.mark.parametrize("lost_seconds", [0.01, 0.3])
def test_a_lost_buffer_that_set_no_flag_is_reported_once(period, lost_seconds):
    (at,) = reports(period, lost_seconds=lost_seconds, load_seconds=0.001)
    assert 30 < at < 30.7


def test_a_loss_that_was_flagged_does_not_spoil_a_later_take_too():
    assert reports(lost_seconds=0.3, flagged=True) == []
