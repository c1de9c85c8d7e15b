import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


def test_each_long_take_of_a_batch_keeps_the_part_that_moves():
    takes = np.stack([tone(8 * 44100, seed=seed) for seed in range(3)])
    for take, second in zip(takes, (0.3, 4, 6.8), strict=True):
        take[round(second * 44100) :][:44100] += tone(44100, 44100, 20012, 0.005) * np.hanning(
            44100
        )
    changes = np.diff(doppler_map(takes, 44100))
    for gradient, change in zip(signal_gradient(takes, 44100), changes, strict=True):
        assert np.square(gradient).sum() > 0.99 * np.square(change).sum()
        assert any(np.array_equal(gradient, change[:, at : at + 300]) for at in range(481))


def test_a_rate_that_cannot_hold_the_carrier_is_refused():
    with pytest.raises(LipcmdError, match="16000 Hz"):
        doppler_map(np.zeros(16000), 16000)


def assert_agrees(samples, rate=44100, carrier_hz=20000):
    expected = direct_map(samples, rate, carrier_hz)
    found = doppler_map(samples, rate, carrier_hz)
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() < 1e-5 * expected.max()


@settings(max_examples=25)
@given(
    rate=st.sampled_from([32000, 44100, 48000, 88200, 96000, 192000]),
    share=st.floats(0.6, 1),
    seconds=st.floats(0.2, 0.5),
)
def test_the_map_agrees_at_any_rate_carrier_and_length(rate, share, seconds):
    carrier_hz, frames = share * min(rate / 2 - 100, 24000), round(seconds * rate)
    samples = tone(frames, rate, carrier_hz) + tone(frames, rate, carrier_hz - 37, 0.03)
    assert_agrees(samples, rate, carrier_hz)


@pytest.mark.parametrize("loud_hz", [0.1, 200, 3000, 15000, 19500, 21000])
def test_a_loud_sound_beside_a_faint_carrier_does_not_leak_in(loud_hz):
    assert_agrees(tone(22050, level=0.003) + tone(22050, 44100, loud_hz, 0.9))


def test_long_audio_has_no_seams():
    seconds = np.arange(9 * 32000) / 32000
    assert_agrees(np.sin(2 * np.pi * (14960 + 4 * seconds) * seconds), 32000, 15000)


def test_every_way_to_hold_the_same_audio_gives_the_same_map():
    pcm = np.rint(tone(11025) * 32768).astype(np.int16)
    floats = pcm / 32768
    expected = doppler_map(floats.astype(np.float32), 44100)
    one_channel = np.stack([floats, -floats], axis=1)[:, 0]
    for form in (pcm, pcm.astype(">i2"), pcm.astype(np.int32) << 16, list(floats), one_channel):
        np.testing.assert_allclose(doppler_map(form, 44100.0), expected, atol=1e-8)


@pytest.mark.parametrize("feature", [doppler_map, signal_gradient])
def test_a_batch_gives_what_its_takes_give(feature):
    takes = [tone(11025, frequency_hz=19990 + 10 * seed, seed=seed) for seed in range(3)]
    np.testing.assert_array_equal(feature(takes, 44100), [feature(each, 44100) for each in takes])
    assert feature(np.zeros((0, 11025)), 44100).shape[:2] == (0, 68)


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (8819, 0), (8820, 1), (9260, 1)])
def test_only_whole_windows_count(length, frames):
    assert doppler_map(tone(length), 44100).shape == (68, frames)
    np.testing.assert_array_equal(signal_gradient(tone(length), 44100), np.zeros((68, 300)))


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros((44100, 2)), "channels"),
        ([[0.0] * 9000, [0.0] * 9001], "differ in length"),
        ("take.wav", "no audio samples"),
        (np.zeros(9000, complex), "no audio samples"),
    ],
)
def test_what_is_not_one_channel_of_audio_is_refused(samples, cause):
    with pytest.raises(LipcmdError, match=cause):
        doppler_map(samples, 44100)
