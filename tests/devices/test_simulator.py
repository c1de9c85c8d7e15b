from dataclasses import replace

import numpy as np
import pytest

from lipcmd_collect import signal_gradient
from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones
from lipcmd_collect.study.take_index import read_indexes
from tests.support.injected_faults import WORDS
from tests.support.recorder import raw_controller, recorder_on, simulator
from tests.support.studies import make_study


def gradients(person, distance_cm=3, seed=""):
    """Five takes of each word, scaled alike."""
    device = Simulator(Room(take_seconds=2, seed=f"{person}{seed}"))
    device.loop(Tones((20000,), level_dbfs=-12).loop(44100))
    device.capture(22050)
    takes = []
    for word in WORDS * 5:
        device.on_prompt(person, word, {"distance_cm": distance_cm})
        takes.append(signal_gradient(device.capture(96000).samples[0, -88200:], 44100).ravel())
    return np.array(takes) / np.linalg.norm(takes, axis=1, keepdims=True)


def test_words_can_be_learnt_but_people_and_distances_differ():
    known = gradients("sim01")

    def accuracy(takes):
        nearest = np.argmax(takes @ known.T, axis=1)
        return np.mean((nearest - np.arange(len(takes))) % len(WORDS) == 0)

    again = accuracy(gradients("sim01", seed="again"))
    assert 0.6 < again < 1
    assert 0.15 < np.mean([accuracy(gradients(f"sim0{n}")) for n in (2, 3)]) < again - 0.1
    assert accuracy(gradients("sim01", distance_cm=5)) < again - 0.3


@pytest.mark.parametrize(
    ("seconds", "rate", "carrier_hz"),
    [(0.25, 44100, 20000), (0.5, 48000, 17000), (1, 96000, 21000), (2.5, 32000, 15000)],
)
def test_clean_takes_raise_no_doubt_in_any_protocol(tmp_path, seconds, rate, carrier_hz):
    study = make_study(tmp_path, WORDS, 1, seconds, f"[tone]\nfrequency_hz = {carrier_hz}\n")
    text = study.protocol_path.read_text("utf-8")
    study.protocol_path.write_text(f"sample_rate = {rate}\n{text}", "utf-8")
    assert simulate(study, 2) == 2 * len(WORDS)
    assert {take.record.flags for _, index in read_indexes(study) for take in index.takes} == {()}


@pytest.mark.parametrize("flag", ["no_movement", "starts_early", "ends_late", "voice"])
async def test_a_doubtful_take_is_kept_with_its_flag_and_asked_for_once_more(study, flag):
    device = simulator(study, faults=[flag])
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("start", prompt=await controller.open())
        doubted = await controller.hear("take")
        assert (doubted["take"]["status"], doubted["take"]["flags"]) == ("accepted", [flag])
        assert doubted["picture"]
        assert (await controller.phase("prompt"))["prompt"]["why"] == "doubt"
        assert (await controller.take())["flags"] == []


def movement(text, take_seconds=5, **given):
    rng = talker.seeded("take")
    mouth = talker.mouth_of(
        "sim01", text, {}, rate=1000, take_seconds=take_seconds, rng=rng, **given
    )
    return mouth.shifts_m[1]


def pauses_seconds(change):
    moving = np.flatnonzero(np.abs(np.diff(change)) > 1e-12)
    return [(points - 1) / 1000 for points in np.diff(moving) if points > 5]


def test_phrases_have_pauses_between_their_words_and_single_words_have_none():
    assert pauses_seconds(movement("september", pause_seconds=0.4)) == []
    assert pauses_seconds(movement("how are you", pause_seconds=0.4)) == pytest.approx(
        [0.4, 0.4], abs=0.005
    )
    habits = pauses_seconds(movement("turn it on " * 15, 30))
    assert 10 < len(habits) < 35
    assert 0.3 < max(habits) <= 0.4


@pytest.mark.parametrize("text", ["turn the lights on " * 5, "あかりをつけてください" * 7])
def test_a_sentence_lasts_as_long_as_sentences_do_unless_its_take_is_shorter(text):
    assert 6 < len(movement(text, 30)) / 1000 < 12
    assert 1.5 < len(movement(text, 2.5)) / 1000 < 2.5


@pytest.mark.parametrize("clock_ppm", [0, 0.001])  # Any drift is computed in another way.
def test_each_path_carries_any_stimulus_with_its_true_delays(clock_ppm):
    stimulus = Sweeps(960, 96000, (Sweep(16000, 30000, 960), Sweep(30000, 44000, 960)))
    room = Room(96000, 2, 2, slope_db_per_khz=0, reflectors=((30, 0.5),), clock_ppm=clock_ppm)
    (device := Simulator(replace(room, noise_dbfs_per_hz=-200))).loop(stimulus.loop(96000))
    device.capture(48000)
    still = device.capture(960).samples
    device.on_prompt("sim01", "help", {"distance_cm": 12})
    moving = device.capture(960 * 150).samples.reshape(2, 150, 960).swapaxes(0, 1) - still

    def profiles(periods):
        spectra = np.fft.rfft(periods)[..., None, :] * np.fft.rfft(stimulus.period).conj()
        return np.abs(np.fft.ifft(spectra, 960)).reshape(-1, 4, 960).sum(axis=0)

    for at_rest, mouth in zip(profiles(still), profiles(np.diff(moving, axis=0)), strict=True):
        at_rest, mouth = (np.roll(each, -at_rest.argmax())[20:400] for each in (at_rest, mouth))
        centimetres = (20 + np.array([at_rest.argmax(), mouth.argmax()])) / 96000 * 34300 / 2
        assert centimetres == pytest.approx([30, 12.5], abs=1)
