"""The graph against the NumPy functions that define the features and the checks."""

from functools import cache

import numpy as np
import pytest

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.models.exporting.checks import min_frames
from lipcmd_collect.models.exporting.features import FEATURES
from lipcmd_collect.models.exporting.verification import simulated_take
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS, EchoInput
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.inputs import baseband_input, gradient_input
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform
from lipcmd_collect.study.importing.sound_file import check_recording
from tests.support.exports import front_end_session, run
from tests.support.stimuli import WAVEFORM

BANDS = (Sweep(17000, 19000, 576), Sweep(21200, 19200, 400))
AUDIO = {
    "tone": Audio(44100, Tones()),
    "tones": Audio(48000, Tones((17200, 17900, 18600)), 2),
    "sweeps": Audio(48000, Sweeps(576, 48000, BANDS), 2),
    "waveform": Audio(48000, Waveform(480, 48000, WAVEFORM.T.astype("<f4").tobytes())),
}
WHINES = ((16500, 0.01), (18230, 0.002))
every_stimulus = pytest.mark.parametrize("kind", AUDIO)


@cache
def session(kind, features):
    return front_end_session(AUDIO[kind], features)


def take(kind, take_seconds=1.2, **room):
    audio = AUDIO[kind]
    setup = audio.rate, audio.stimulus.speakers, audio.channels
    return simulated_take(audio, Room(*setup, take_seconds=take_seconds, **room), "camera")


def heard_and_moved(kind, samples):
    features, heard, moved, _ = run(session(kind, baseband_input), samples)
    assert np.isfinite(features).all()
    return bool(heard), bool(moved)


def test_every_network_that_reads_sound_has_its_features_in_the_graph():
    parts = (part for each in NETWORKS.values() for part in INPUT_KINDS[each.features])
    assert {part.function for part in parts if isinstance(part, EchoInput)} == set(FEATURES)


@every_stimulus
@pytest.mark.parametrize("features", [baseband_input, gradient_input])
def test_the_features_are_those_of_numpy(kind, features):
    audio, usual = AUDIO[kind], take(kind)
    late = np.pad(usual, ((0, 0), (5000, 77)))
    drifting = take(kind, clock_ppm=-80, tones=WHINES)
    for samples in (usual, usual[:, -min_frames(audio) :], late, drifting, take(kind, 3.6)):
        expected = features(samples, audio)
        found = run(session(kind, features), samples)[0].reshape(expected.shape)
        # Their mean square is 1. A square root magnifies the rounding of what is nearly zero.
        assert np.sqrt(np.mean((found - expected) ** 2)) < 2e-3


@every_stimulus
def test_movement_is_found_where_the_checks_find_it(kind):
    audio, still = AUDIO[kind], take(kind, echo_db=-np.inf)
    clicked, noise = still.copy(), take(kind, 2, gain_db=-np.inf)
    clicked[:, 20000:20020] += np.random.default_rng(0).normal(0, 0.1, 20)
    cases = [
        (True, take(kind)),
        (True, take(kind, echo_db=-9, spur_db=-30)),
        (True, np.hstack([take(kind, 1.5), noise])),
        (False, still),
        (False, clicked),
        (False, take(kind, echo_db=-np.inf, clock_ppm=100, tones=WHINES, spur_db=-30)),
        (False, np.pad(still, ((0, 0), (9000, 70000)))),
        (False, still * np.linspace(0, 8, still.shape[1], dtype=np.float32).clip(max=1)),
    ]
    for at, (moves, samples) in enumerate(cases):
        figures = check_recording(samples, audio.rate, audio.stimulus).figures
        assert ("movement_db" in figures) == moves, at
        assert heard_and_moved(kind, samples) == (True, moves), at


@every_stimulus
def test_nothing_is_heard_in_unusable_samples_and_none_make_the_graph_fail(kind):
    word, least = take(kind), min_frames(AUDIO[kind])
    zeros, rng = np.zeros_like(word[:, : least + 1]), np.random.default_rng(0)
    broken, impulse, deaf = word.copy(), zeros.copy(), word.copy()
    broken[0, 100], impulse[:, -1], deaf[-1] = np.nan, 1e7, 0
    other_tone = simulated_take(Audio(48000, Tones((16000,))), Room(48000, 1, len(word)), "up")
    for samples in (
        *(word[:, :frames] for frames in (0, 1, least - 1)),
        *(word * np.float32(gain) for gain in (1e-38, 1e-20, 1e-5, 1e30)),
        *(zeros + value for value in (0, 1, np.inf)),
        *(rng.normal(0, 0.1, (len(word), least + rng.integers(9999))) for _ in range(3)),
        *(broken, impulse, deaf, other_tone),
    ):
        assert heard_and_moved(kind, samples) == (False, False)


@pytest.mark.parametrize("kind", ["sweeps", "waveform"])
def test_a_dead_speaker_is_a_missing_stimulus(kind):
    audio = AUDIO[kind]
    device = Simulator(Room(audio.rate, 2, audio.channels))
    device.loop(audio.stimulus.loop(audio.rate) * [[1], [0]])
    device.on_prompt("p", "camera", {})
    assert heard_and_moved(kind, device.capture(60000).samples[:, 6000:]) == (False, False)


@every_stimulus
def test_lost_audio_is_told_from_a_word_and_from_a_click(kind):
    word = take(kind)
    zeroed, clicked = word.copy(), word.copy()
    zeroed[:, 30000:30500] = 0
    clicked[:, 20000:20020] += np.random.default_rng(0).normal(0, 0.03, 20)
    takes = word, clicked, zeroed, np.delete(word, np.s_[30000:30541], axis=1)
    found = [run(session(kind, baseband_input), each)[3] for each in takes]
    assert found == [True, True, False, False]
