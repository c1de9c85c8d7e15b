import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.signals.acoustic.highpass import remove_audible
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform
from tests.support.studies import tone

SETTINGS = [(44100, 20000), (48000, 18000), (32000, 15000), (192000, 40000)]


def filtered(samples, rate, carrier_hz):
    return remove_audible(samples[None], rate, Tones((carrier_hz,)))[0]


@given(st.integers(0, 20000), st.sampled_from(SETTINGS))
def test_the_tone_passes_unchanged_at_any_length(frames, setting):
    rate, carrier_hz = setting
    pure = (0.5 * np.sin(2 * np.pi * carrier_hz * np.arange(frames) / rate)).astype(np.float32)
    passed = filtered(pure, rate, carrier_hz)
    assert (passed.shape, passed.dtype) == (pure.shape, np.float32)
    inner = slice(rate // 100, -rate // 100)
    assert np.abs(passed - pure)[inner].max(initial=0) < 2**-15


@pytest.mark.parametrize(("rate", "carrier_hz"), SETTINGS)
@pytest.mark.parametrize("share", [0, 0.01, 0.2, 0.9, 0.99, 0.999, 1])
def test_the_loudest_audible_sound_ends_under_one_step_of_16_bits(rate, carrier_hz, share):
    hz = share * min(15500, carrier_hz - 1000)  # As docs/releases.md promises.
    loud = np.cos(2 * np.pi * hz * np.arange(rate + 1) / rate).astype(np.float32)
    assert np.abs(filtered(loud, rate, carrier_hz)[rate // 100 : -rate // 100]).max() < 2**-15


def test_one_end_of_a_take_never_reaches_the_other():
    take = tone(44100)
    knocked = np.concatenate([take[:-200], np.ones(200, np.float32)])
    assert np.array_equal(*(filtered(each, 44100, 20000)[:22050] for each in (take, knocked)))


def codes_from(first_bin):
    spectrum = np.zeros((2, 241), complex)
    spectrum[:, first_bin:200] = np.exp(2j * np.pi * np.random.default_rng(0).random((2, 1)))
    return Waveform(480, 48000, np.fft.irfft(spectrum).astype("<f4").tobytes())


@pytest.mark.parametrize(
    "stimulus",
    [
        Tones((15000, 18000, 23500)),
        Sweeps(576, 48000, (Sweep(23500, 19000, 576), Sweep(19000, 15000, 300))),
        codes_from(150),
        codes_from(162),
    ],
    ids=str,
)
def test_every_channel_keeps_the_whole_band_and_loses_the_voice(stimulus):
    played = np.resize(np.tile(stimulus.loop(48000), 10)[:, :4800], (8, 4800))
    voices = 0.5 * np.sin(2 * np.pi * np.outer(np.linspace(100, 14000, 8), range(4800)) / 48000)
    passed = remove_audible((played + voices).astype(np.float32), 48000, stimulus)
    assert np.abs(passed - played)[:, 480:-480].max() < 2**-15
