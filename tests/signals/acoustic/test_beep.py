import numpy as np
import pytest
from scipy import signal

from lipcmd_collect.signals.acoustic.beep import beep, find_beep
from tests.support.studies import tone

RATE = 44100


def with_beep(sound, at=700):
    samples = tone(5000, level=0.25)
    samples[at : at + len(sound)] += sound[: 5000 - at]
    return samples


@pytest.mark.parametrize("gain", [1, -1, 0.01])
def test_the_beep_is_found_to_the_frame_at_any_level_and_polarity(gain):
    assert find_beep(with_beep(gain * beep(RATE)), RATE) == 700


@pytest.mark.parametrize("frequency_hz", [1150, 1500, 2711.3, 4100])
def test_the_beep_is_found_under_a_whine_as_strong_as_the_tone(frequency_hz):
    samples = with_beep(beep(RATE)) + tone(5000, RATE, frequency_hz, 0.25)
    assert find_beep(samples, RATE) == pytest.approx(700, abs=1)


def test_the_beep_is_found_through_a_small_speaker_in_a_room():
    room = np.random.default_rng(1).normal(0, 0.015, 2000) * np.exp(-np.arange(2000) / 900)
    room[0] = 1
    thin = signal.lfilter(*signal.butter(2, 2000, "highpass", fs=RATE), beep(RATE))
    assert abs(find_beep(with_beep(np.convolve(thin, room)), RATE) - 700) < RATE / 2000


@pytest.mark.parametrize(
    "sound",
    [
        np.zeros(1),
        np.ones(1),
        np.random.default_rng(2).normal(0, 0.2, 4000),
        tone(4000, frequency_hz=2500),
        0.1 * signal.sawtooth(2 * np.pi * 140 * np.arange(4000) / RATE),
        beep(RATE)[::-1],
    ],
    ids=["nothing", "click", "noise", "whistle", "buzz", "falling chirp"],
)
def test_other_sounds_are_not_the_beep(sound):
    assert find_beep(with_beep(sound), RATE) is None
