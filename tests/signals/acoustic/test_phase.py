import numpy as np
import pytest

from lipcmd_collect import LipcmdError, doppler_map, signal_gradient, tone_phase

RATE, TONES = 48000, [18000, 18150, 20000]
SECONDS = np.arange(RATE) / RATE


def approaching(metres_per_second):
    early = SECONDS * (1 + metres_per_second / 343)
    return sum(0.1 * np.sin(2 * np.pi * hz * early + hz) for hz in TONES)


def test_each_tones_phase_follows_the_length_of_its_way():
    phases = tone_phase([approaching(0.1), approaching(0)], RATE, TONES)
    assert (phases.dtype, phases.shape) == (np.float32, (2, 3, 97))
    expected = 2 * np.pi * np.outer(TONES, 0.1 * np.arange(97) / 100) / 343
    assert np.abs(phases[0] - expected).max() < 0.005
    assert np.abs(phases[1]).max() < 0.005
    assert tone_phase(np.zeros(100), RATE).shape == (0,)


@pytest.mark.parametrize("measure", [doppler_map, signal_gradient, tone_phase])
def test_a_list_of_tones_gives_each_tones_own_result(measure):
    samples = np.stack([approaching(0.1), approaching(-0.2)])
    together = measure(samples, RATE, TONES)
    for number, hz in enumerate(TONES):
        assert np.array_equal(together[1, number], measure(samples[1], RATE, hz))
    for wrong in ([], "20k", None, [20000, 30000]):
        with pytest.raises(LipcmdError, match=r"no tone|30000 Hz"):
            measure(samples, RATE, wrong)
