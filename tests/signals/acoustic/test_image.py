import numpy as np
import pytest

from lipcmd_collect.signals.acoustic.image import preview, row_axis
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform
from tests.support.echoes import ONE_SWEEP, RATE, TWO_SWEEPS, heard
from tests.support.stimuli import WAVEFORM

STIMULI = [
    Tones(),
    Tones(tuple(range(17000, 21000, 350))),
    ONE_SWEEP,
    TWO_SWEEPS,
    Sweeps(3840, RATE, (Sweep(18000, 20500, 1920),)),
    Waveform(480, RATE, WAVEFORM.T.astype("<f4").tobytes()),
    Waveform(12, RATE, np.sin(2 * np.pi * 5 / 12 * np.arange(12)).astype("<f4").tobytes()),
]


@pytest.mark.parametrize("clock_ppm", [0, 60])
@pytest.mark.parametrize("stimulus", STIMULI, ids=str)
def test_stillness_is_dark_and_movement_bright_at_each_microphone(stimulus, clock_ppm):
    images = preview(heard(stimulus, 1.5, moving=(4, 0.05), clock_ppm=clock_ppm), RATE, stimulus)
    assert images.shape == (2, 68, 131)
    brightest = images.max(axis=1)
    still = np.hstack([brightest[:, :25], brightest[:, -25:]]).max(axis=1)
    assert still.max() < 110
    assert (brightest[:, 45:85].max(axis=1) - still.astype(int)).min() > 51  # 10 dB.


@pytest.mark.parametrize("rate", [RATE, 44100, 96000])
def test_a_reflector_lights_the_row_of_its_distance_at_any_rate(rate):
    (image, _) = preview(heard(ONE_SWEEP, moving=(30, 0.02), rate=rate), rate, ONE_SWEEP)
    low, high, unit = row_axis(ONE_SWEEP)
    cm = low + image[:, 30:50].sum(axis=1).argmax() * (high - low) / 68
    assert (cm, unit) == (pytest.approx(30, abs=1), "cm")


@pytest.mark.parametrize("stimulus", STIMULI, ids=str)
def test_broken_or_brief_audio_has_a_dark_picture(stimulus):
    assert not preview(np.float32([[0], [np.nan]]).repeat(9600, 1), RATE, stimulus).any()
    assert preview(np.zeros((1, 9599), np.float32), RATE, stimulus).shape == (1, 68, 0)
