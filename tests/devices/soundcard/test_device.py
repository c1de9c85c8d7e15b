"""Whole sessions through real PortAudio, with the controller and the recorder as two processes."""

import os
import signal
import subprocess
import time
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import psutil
import pytest
import soundfile

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.devices.soundcard.device import SoundCard
from lipcmd_collect.devices.soundcard.selection import SoundCardOptions
from lipcmd_collect.study.take_index import read_index
from tests.support.contract import assert_good_take, envelope
from tests.support.processes import cli, cli_json, next_json
from tests.support.recorder import raw_controller
from tests.support.sound_card import require_portaudio
from tests.support.stimuli import study_with
from tests.support.studies import LOOPBACK, make_study, tone

HEADLESS = ("--participant", "p01", "--headless")


def on_card(processes, study, card, *more):
    return processes.recorder(study, "--device-rate", card.rate, *more, env=card.env)


@pytest.mark.parametrize("rate", [44100, 48000])
def test_a_session_completes_with_exact_steady_beepless_takes(study, processes, sound_card, rate):
    study = make_study(study.root, repetitions=1, extra=LOOPBACK)
    recorder = processes.recorder(study, env=sound_card(rate).env)  # It finds the rate itself.
    began = datetime.now(UTC)
    takes = [
        t for t in cli_json("controller", recorder.url, *HEADLESS) if t["status"] == "accepted"
    ]
    assert {take["word"] for take in takes} == {"help", "play", "good bye"}
    for take in takes:
        level_dbfs = assert_good_take(study.root / take["path"], 44100, swing_db=0.1)
        assert level_dbfs == pytest.approx(-12, abs=0.5)
    stored = {take.id: take.record for take in read_index(study, "p01").takes}
    assert [take["start"] for take in takes] == [stored[t["id"]].start for t in takes]
    times = [began, *(datetime.fromisoformat(take["start"]) for take in takes), datetime.now(UTC)]
    assert min(later - earlier for earlier, later in pairwise(times)).total_seconds() > 1  # A take.
    found, current = validate(study), read_index(study, "p01").current(simulated=False)
    assert (len(current), len(found.rows), found.simulated, found.problems) == (3, 3, False, [])


async def test_an_echo_from_a_second_program_turns_no_movement_into_a_clean_verdict(
    study, processes, sound_card, tmp_path
):
    study, card = make_study(study.root, seconds=2.5), sound_card(48000)
    echo = np.hanning(24000) * tone(24000, 48000, 20010, level=0.01)
    soundfile.write(tmp_path / "echo.wav", np.pad(echo, 4800), 48000, "FLOAT")

    async def flags_of_a_take(*program):
        for _ in range(3):  # The machine's load may spoil one.
            await controller.send("start", prompt=controller.state["prompt"])
            await controller.phase("speak")
            card.run(*program)
            take = (await controller.hear("take"))["take"]
            await controller.phase("prompt")
            if take["status"] == "accepted":
                break
        return take["flags"], take["reasons"]

    async with raw_controller(on_card(processes, study, card).url) as controller:
        await controller.open()
        assert await flags_of_a_take("true") == (["no_movement"], [])
        assert await flags_of_a_take("paplay", tmp_path / "echo.wav") == ([], [])


def test_one_speaker_plays_unless_more_are_asked_for(study, sound_card):
    card = sound_card(48000)
    collect = ("collect", *HEADLESS, "--takes", 1, "--device-rate", 48000, "--input-channel", 2)
    assert "silence" in cli(*collect, study=study, env=card.env, status=1).stderr
    assert cli_json(
        *collect, "--output-channel", 2, "--audio", "default", study=study, env=card.env
    )


@pytest.mark.parametrize(
    ("inputs", "outputs", "levels"),
    [
        ((1, 2, 3, 4, 5, 6, 7, 8), (8, 7, 6, 5, 4, 3, 2, 1), [8, 7, 6, 5, 4, 3, 2, 1]),
        ((3, 1, 2), (1, 3), [2, 1, 0]),  # A sound server would mix a stream of fewer channels.
    ],
)
async def test_each_row_keeps_to_its_own_channel(sound_card, monkeypatch, inputs, outputs, levels):
    for name, value in sound_card(48000, channels=8).env.items():
        monkeypatch.setenv(name, value)
    card = SoundCard(SoundCardOptions(channels=ChannelMap(inputs, outputs)))
    try:
        await card.open()
        card.loop(np.arange(1, card.speakers + 1, dtype=np.float32)[:, None] / 16)
        heard = np.zeros((1, 1))
        while heard.max() < 0.01 or np.ptp(heard, axis=1).max() > 2**-13:  # Steady, but for dither.
            heard = (await card.read()).samples
    finally:
        await card.close()
    assert np.median(heard, axis=1) == pytest.approx(np.array(levels) / 16, abs=2**-13)


def test_a_sound_server_may_not_pass_one_microphone_off_as_two(tmp_path, sound_card):
    study, card = study_with(tmp_path, "tones"), sound_card(48000, channels=1)
    said = cli("recorder", "--port", 0, study=study, env=card.env, status=2).stderr
    assert "has 1 input channel, and the protocol needs 2" in said


@pytest.mark.parametrize("loss", ["killed", "frozen"])
async def test_a_lost_card_rejects_the_take_and_is_opened_again(study, processes, sound_card, loss):
    card = sound_card(48000)
    async with raw_controller(on_card(processes, study, card).url) as controller:
        await controller.send("start", prompt=await controller.open())
        await controller.phase("speak")
        card.server.send_signal(signal.SIGKILL if loss == "killed" else signal.SIGSTOP)
        assert (await controller.hear("take"))["take"]["reasons"] == ["device_lost"]
        assert "No audio is arriving" in (await controller.phase("waiting"))["message"]
        card.unplug()
        card.start()
        assert (await controller.phase("prompt"))["prompt"]["why"] == "again"


async def test_buffers_that_drop_under_load_reject_the_take(study, processes, sound_card):
    recorder = on_card(processes, study, sound_card(48000))
    (audio_process,) = psutil.Process(recorder.pid).children()
    async with raw_controller(recorder.url) as controller:
        await controller.send("start", prompt=await controller.open())
        await controller.phase("speak")
        audio_process.suspend()
        time.sleep(0.5)
        audio_process.resume()
        assert "gap" in (await controller.hear("take"))["take"]["reasons"]
        assert (await controller.phase("prompt"))["prompt"]["why"] == "again"


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_fades_the_tone_out_and_leaves_the_study_whole(study, processes, sound_card, name):
    card = sound_card(48000)
    recorder = on_card(processes, study, card)
    next_json(processes.start("controller", recorder.url, *HEADLESS, "--json"))
    listen = ["parec", "--format=float32le", "--rate=48000", "--channels=2", "--latency-msec=50"]
    with subprocess.Popen(listen, env={**os.environ, **card.env}, stdout=subprocess.PIPE) as ear:
        heard = ear.stdout.read(8 * 24000)
        recorder.send_signal(getattr(signal, name))
        heard += ear.stdout.read(8 * 96000)
        ear.kill()
    assert (recorder.wait(), recorder.stderr.read()) == (-9 if name == "SIGKILL" else 0, "")
    level = np.abs(envelope(np.frombuffer(heard, np.float32)[::2], 48000, 20000))
    assert level[-4800:].max() < 1e-6
    last_loud, last_heard = (
        np.flatnonzero(level > share * level.max())[-1] for share in (0.9, 0.1)
    )
    assert last_heard - last_loud > 0.01 * 48000
    assert validate(study).problems == []


@pytest.mark.parametrize("rate", [44100, 48000])
def test_devices_lists_the_card_at_its_true_rate(sound_card, rate):
    (device,) = cli_json("devices", env=sound_card(rate).env)
    assert device["rate"] == rate
    assert (device["name"], device["default_for"]) == ("default, ALSA", ["input", "output"])


def test_no_such_device_gives_one_clear_message(study):
    require_portaudio()
    said = cli("recorder", "--audio", "Moonbeam", "--port", 0, study=study, status=1).stderr
    assert said.startswith('There is no sound input device named "Moonbeam".')
    assert len(said.splitlines()) == 2


def test_no_device_at_all_gives_one_clear_message(study, sound_card):
    (card := sound_card(48000)).unplug()
    said = cli("recorder", "--port", 0, study=study, env=card.env, status=1).stderr
    assert said.startswith("This machine has no sound input device.")


def test_a_missing_portaudio_gives_one_clear_message_and_split_needs_none(study, tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    env = {"PYTHONPATH": str(tmp_path)}
    assert "libportaudio2" in cli("recorder", "--port", 0, study=study, env=env, status=1).stderr
    cli("simulate", "--participants", 1, study=study, env=env)
    cli("split", study=study, env=env)


WINDOWS_STAND_IN = """
import types
print("a driver's greeting", flush=True)
PortAudioError, WasapiSettings = ValueError, dict
default = types.SimpleNamespace(device={"input": 0, "output": 0})
def query_hostapis():
    wasapi = {"name": "Windows WASAPI", "default_input_device": 1, "default_output_device": 1}
    return [{"name": "MME"}, wasapi]
def query_devices():
    card = dict(name="USB", max_input_channels=2, max_output_channels=2, default_samplerate=48000)
    return [dict(card, index=n, hostapi=n) for n in (0, 1)]
def Stream(device, extra_settings, **_):
    raise PortAudioError(f"asked for {device} with {extra_settings}")
"""


def test_exclusive_asks_for_wasapi_and_a_driver_may_print(study, tmp_path):
    (tmp_path / "sounddevice.py").write_text(WINDOWS_STAND_IN)
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    said = cli("recorder", "--port", 0, "--exclusive", study=study, env=env, status=1).stderr
    assert "asked for (1, 1) with {'exclusive': True}" in said
