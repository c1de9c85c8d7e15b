from dataclasses import replace

import numpy as np
import pytest
import torch

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.models.inputs.kinds import model_input
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.inputs import (
    baseband_input,
    baseband_shape,
    gradient_input,
    gradient_shape,
)
from lipcmd_collect.signals.acoustic.sound_paths import layout_of
from lipcmd_collect.signals.acoustic.stimulus import Waveform
from tests.support.stimuli import STIMULI, study_with

LARGEST = {
    "32 tones": {"tone": {"frequency_hz": list(range(16000, 20800, 150))}},
    "8 speakers": {
        "sample_rate": 192000,
        "sweep": [
            {"from_hz": hz, "to_hz": hz + 8000, "period_frames": 1920}
            for hz in range(16000, 80000, 8000)
        ],
    },
}


@pytest.fixture(scope="module", params=STIMULI)
def protocol(request, tmp_path_factory):
    return study_with(tmp_path_factory.mktemp("study"), request.param).protocol


def take(protocol, word="camera", later_frames=0, **changes):
    """The very same movement of the mouth each time, with no noise."""
    room = replace(Room.for_protocol(protocol, ""), noise_dbfs_per_hz=-140, **changes)
    device = Simulator(room)
    device.loop(protocol.stimulus.loop(room.rate))
    device.capture(room.rate // 2 + later_frames)
    device.on_prompt("sim01", word, {})
    device.capture(round(room.latency_seconds * room.rate))
    return device.capture(round(1.5 * room.rate)).samples


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("model", ["compact", "lipreader"])
def test_an_input_follows_the_word_and_not_the_loops_start_latency_level_or_drift(protocol, model):
    def read(**changes):
        return model_input(take(protocol, **changes), model, protocol.audio)

    usual = read()
    for changes in (
        {"later_frames": 137},
        {"later_frames": 300},
        {"latency_seconds": 0.1313},
        {"gain_db": -30},
        {"clock_ppm": 80},
        {"clock_ppm": -30, "later_frames": 411},
    ):
        assert correlation(usual, read(**changes)) > 0.95, changes
    assert correlation(usual, read(word="help")) < 0.5


def test_each_microphone_has_its_own_channels_in_order(protocol):
    mixed = np.stack([take(protocol, "camera")[0], take(protocol, "help")[1]])
    for extract in (gradient_input, baseband_input):
        first, second = np.split(extract(mixed, protocol.audio), 2)
        for part, word, microphone in ((first, "camera", 0), (second, "help", 1)):
            whole = extract(take(protocol, word), protocol.audio)
            assert correlation(part, np.split(whole, 2)[microphone]) > 0.99


@pytest.mark.parametrize("seconds", [0, 0.1, 0.2, 0.25, 3.02, 7])
def test_any_length_and_silence_give_finite_inputs_of_one_shape(protocol, seconds):
    audio, frames = protocol.audio, round(seconds * protocol.sample_rate)
    played = np.resize(protocol.stimulus.loop(audio.rate).sum(axis=0), frames)
    shapes = {"rf": (485,), "compact": baseband_shape(audio)}
    for model, shape in (shapes | {"lipreader": gradient_shape(audio)}).items():
        for level in (0, 0.5):
            values = model_input(level * np.stack([played, played]), model, audio)
            assert (values.shape, values.dtype) == (shape, np.float32)
            assert np.isfinite(values.astype(np.float16)).all()


@pytest.mark.parametrize(("name", "sources"), [("32 tones", 32), ("8 speakers", 8)])
def test_the_largest_protocols_have_bounded_inputs_that_leave_out_no_part(name, sources):
    protocol = Protocol.model_validate({"words": ["a"], "channels": 8, **LARGEST[name]})
    paths = layout_of(audio := protocol.audio).paths
    assert len(set(paths)) == 32
    assert [set(each) for each in zip(*paths, strict=True)] == [set(range(8)), set(range(sources))]
    played = np.resize(protocol.stimulus.loop(audio.rate).sum(axis=0), audio.rate // 2)
    pictures, signals = (
        model_input(np.tile(played, (8, 1)), model, audio) for model in ("resnet18", "compact")
    )
    assert pictures.shape == (32, 68, 300)
    assert len(signals) <= 256
    network = Learner("compact", signals.shape, 50).network.eval()
    assert network(torch.from_numpy(signals[None])).shape == (1, 50)
    assert 4 * sum(each.numel() for each in network.parameters()) < 4_000_000


def test_a_waveform_that_repeats_within_a_millisecond_is_read_as_its_tones():
    period = np.sin(2 * np.pi * np.outer([18, 20], np.arange(48)) / 48).sum(axis=0)
    audio = Audio(48000, Waveform(48, 48000, period.astype("<f4").tobytes()))
    assert model_input(np.tile(period / 8, 1000), "lipreader", audio).shape == (2, 68, 300)
