import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.signals.acoustic.highpass import remove_audible
from tests.support.studies import tone

SETTINGS = [(44100, 20000), (48000, 18000), (32000, 15000), (192000, 40000)]


@given(st.integers(0, 20000), st.sampled_from(SETTINGS))
def test_the_tone_passes_unchanged_at_any_length(frames, setting):
    rate, carrier_hz = setting
    pure = (0.5 * np.sin(2 * np.pi * carrier_hz * np.arange(frames) / rate)).astype(np.float32)
    filtered = remove_audible(pure, rate, carrier_hz)
    assert (filtered.shape, filtered.dtype) == (pure.shape, np.float32)
    inner = slice(rate // 100, -rate // 100)
    assert np.abs(filtered - pure)[inner].max(initial=0) < 2**-15


@pytest.mark.parametrize(("rate", "carrier_hz"), SETTINGS)
@pytest.mark.parametrize("hz", [0, 120, 3000, 13900])
def test_the_loudest_audible_sound_ends_under_one_step_of_16_bits(rate, carrier_hz, hz):
    loud = np.cos(2 * np.pi * hz * np.arange(rate + 1) / rate).astype(np.float32)
    assert np.abs(remove_audible(loud, rate, carrier_hz)[rate // 100 : -rate // 100]).max() < 2**-15


def test_one_end_of_a_take_never_reaches_the_other():
    take = tone(44100)
    knocked = np.concatenate([take[:-200], np.ones(200, np.float32)])
    assert np.array_equal(*(remove_audible(each, 44100, 20000)[:22050] for each in (take, knocked)))
