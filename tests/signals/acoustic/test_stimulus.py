import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample

from lipcmd_collect.devices.mixer import Mixer
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform
from tests.support.contract import envelope

RATE = 48000


@given(st.lists(st.integers(1, 120_000), min_size=1, max_size=6))
def test_blocks_of_any_size_render_the_same_signal(sizes):
    def render(sizes):
        mixer = Mixer(RATE)
        mixer.loop(Tones((19_999,), level_dbfs=-12).loop(RATE))
        mixer.play(np.linspace(0, 0.1, 3000, dtype=np.float32))
        return np.concatenate([mixer.render(size)[0] for size in sizes])

    np.testing.assert_array_equal(render(sizes), render([sum(sizes)]))


def test_the_tone_keeps_its_level_and_phase_across_the_loop():
    mixer = Mixer(RATE)
    mixer.loop(Tones((19_999,), level_dbfs=-12).loop(RATE))
    tone = envelope(mixer.render(3 * RATE)[0], RATE, 19_999)[RATE // 10 :]
    np.testing.assert_allclose(tone, -1j * 10 ** (-12 / 20), atol=1e-5)


def test_the_tone_starts_and_stops_without_a_click():
    mixer = Mixer(RATE)
    mixer.loop(Tones((20_000,), level_dbfs=-6).loop(RATE))
    sound = [np.zeros(1000), mixer.render(5003)[0]]
    mixer.loop(None)
    sound = np.concatenate([*sound, mixer.render(5000)[0]])
    assert not sound[-3000:].any()
    assert np.abs(envelope(sound, RATE, 8000)).max() < 1e-5


def abrupt_sweep(frames=960):
    time = np.arange(frames) / RATE
    return np.sin(2 * np.pi * (18030 + 1000 * time / time[-1]) * time).astype("<f4")


STIMULI = [
    Tones((17200, 17900, 18600, 19300, 20000)),
    Tones(tuple(range(15450, 20400, 350))),
    Tones((17011, 18237, 20003)),
    Sweeps(576, RATE, (Sweep(17000, 19000, 576), Sweep(21000, 19000, 576))),
    Sweeps(961, RATE, (Sweep(18000, 20500, 480),)),
    Waveform(960, RATE, abrupt_sweep().tobytes()),
]


@pytest.mark.parametrize("rate", [44100, 48000, 96000])
@pytest.mark.parametrize("stimulus", STIMULI, ids=str)
def test_any_stimulus_loops_at_its_level_with_nothing_audible(stimulus, rate):
    loop = stimulus.loop(rate)
    between_samples = resample(loop.astype(float), 32 * loop.shape[1], axis=1)
    assert 20 * np.log10(np.abs(between_samples).max()) == pytest.approx(-12, abs=0.1)
    for row in np.tile(loop, 1 + rate // loop.shape[1]):
        assert np.abs(envelope(row, rate, 8000)).max() < 1e-5
        assert np.abs(envelope(row, rate, 12000, 0.02)).max() < 1e-5


@pytest.mark.parametrize("stimulus", STIMULI[:2], ids=str)
def test_tones_have_phases_that_keep_the_peak_low(stimulus):
    loop = stimulus.loop(RATE)
    assert np.abs(loop).max() / loop.std() < 1.9  # One tone has 1.41, and five in phase 3.16.


def test_a_sweep_rises_in_a_line_and_keeps_to_its_own_speaker():
    low, high = STIMULI[3].period
    for row, hz, frame in [(low, 17750, 216), (low, 18250, 360), (high, 20250, 216)]:
        assert np.argmax(np.abs(envelope(row, RATE, hz))) + 48 == pytest.approx(frame, abs=10)
    assert (np.abs(np.fft.rfft(low) * np.fft.rfft(high)) < 1e-4).all()
