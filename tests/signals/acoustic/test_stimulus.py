import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.devices.mixer import Mixer
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from tests.support.contract import envelope

RATE = 48000


@given(st.lists(st.integers(1, 120_000), min_size=1, max_size=6))
def test_blocks_of_any_size_render_the_same_signal(sizes):
    def render(sizes):
        mixer = Mixer(RATE)
        mixer.loop(Stimulus(19_999, -12).loop(RATE))
        mixer.play(np.linspace(0, 0.1, 3000, dtype=np.float32))
        return np.concatenate([mixer.render(size) for size in sizes])

    np.testing.assert_array_equal(render(sizes), render([sum(sizes)]))


def test_the_tone_keeps_its_level_and_phase_across_the_loop():
    mixer = Mixer(RATE)
    mixer.loop(Stimulus(19_999, -12).loop(RATE))
    tone = envelope(mixer.render(3 * RATE), RATE, 19_999)[RATE // 10 :]
    np.testing.assert_allclose(tone, -1j * 10 ** (-12 / 20), atol=1e-5)


def test_the_tone_starts_and_stops_without_a_click():
    mixer = Mixer(RATE)
    mixer.loop(Stimulus(20_000, -6).loop(RATE))
    sound = [np.zeros(1000), mixer.render(5003)]
    mixer.loop(None)
    sound = np.concatenate([*sound, mixer.render(5000)])
    assert not sound[-3000:].any()
    assert np.abs(envelope(sound, RATE, 8000)).max() < 1e-5
