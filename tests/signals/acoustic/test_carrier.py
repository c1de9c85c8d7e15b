import numpy as np
import pytest

from lipcmd_collect.signals.acoustic.carrier import find_carrier
from tests.support.studies import tone


@pytest.mark.parametrize(
    ("rate", "carrier_hz", "seconds"), [(44100, 20000, 2), (48000, 18437, 0.25), (96000, 40000, 3)]
)
def test_a_faint_carrier_is_found_beside_a_loud_voice(rate, carrier_hz, seconds):
    frames = round(rate * seconds)
    samples = tone(frames, rate, carrier_hz, 0.001) + tone(frames, rate, 300, 0.9)
    assert find_carrier(samples, rate) == carrier_hz


def test_a_loud_whistle_that_passes_is_no_carrier():
    samples = tone(10 * 44100, level=0.01)
    samples[:44100] += tone(44100, 44100, 15000, 0.8)
    assert find_carrier(samples, 44100) == 20000


def test_a_whine_as_strong_as_the_carrier_is_not_taken_for_it():
    whine = tone(44100, 44100, 19300, 0.101)
    assert find_carrier(tone(44100) + whine, 44100) == 20000
    echoing = tone(44100, 44100, 18000) + tone(44100, 44100, 18015, 0.003)
    assert find_carrier(echoing + whine, 44100) == 18000


def test_a_spur_on_one_channel_does_not_hide_the_carrier_on_another():
    channels = np.stack([tone(44100, 44100, 12800, 0.001), tone(44100), -tone(44100)])
    assert find_carrier(channels, 44100) == 20000


@pytest.mark.parametrize("level", [0, 1e-4, 0.2])
def test_noise_has_no_carrier(level):
    assert find_carrier(np.random.default_rng(0).normal(0, level, 44100), 44100) is None
