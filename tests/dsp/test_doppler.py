import numpy as np
import pytest

from lipcmd_collect import LipcmdError, doppler_map, signal_gradient
from tests.support.studies import tone


def direct_map(samples, rate, carrier_hz):
    size, hop = rate // 5, rate // 100
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)
    rows_hz = carrier_hz + (np.arange(68) - 34) * 80 / 68
    kernels = window * np.exp(-2j * np.pi * np.outer(rows_hz, np.arange(size)) / rate)
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float), size)[::hop]
    return np.abs(kernels @ frames.T) / window.sum()


@pytest.mark.parametrize(("rate", "carrier_hz"), [(44100, 20000), (48000, 18500), (96000, 21000)])
def test_the_map_agrees_with_its_definition(rate, carrier_hz):
    samples = tone(2 * rate, rate, carrier_hz) + tone(2 * rate, rate, carrier_hz + 23, 0.02)
    samples += np.random.default_rng(0).normal(0, 0.05, len(samples)).astype(np.float32)
    found, expected = doppler_map(samples, rate, carrier_hz), direct_map(samples, rate, carrier_hz)
    assert (found.shape, found.dtype) == ((68, 181), np.float32)
    assert np.abs(found - expected).max() < 1e-5 * expected.max()


def test_the_gradient_is_centred_with_the_odd_zero_on_the_right():
    samples = tone(88200 + 441)
    gradient = signal_gradient(samples, 44100)
    np.testing.assert_array_equal(gradient[:, 59:240], np.diff(doppler_map(samples, 44100)))
    assert gradient.shape == (68, 300)
    assert not gradient[:, :59].any()
    assert not gradient[:, 240:].any()


def test_a_long_gradient_is_cropped_about_its_middle():
    samples = tone(4 * 44100)
    expected = np.diff(doppler_map(samples, 44100))[:, 40:340]
    np.testing.assert_array_equal(signal_gradient(samples, 44100), expected)


def test_a_rate_that_cannot_hold_the_carrier_is_refused():
    with pytest.raises(LipcmdError, match="16000 Hz"):
        doppler_map(np.zeros(16000), 16000)
