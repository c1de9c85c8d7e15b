"""`recognize --continuous` and `Recognizer.stream`, with a trained model."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from lipcmd_collect.models.recognizer import Recognizer
from tests.support.processes import cli, cli_json, next_json
from tests.support.streams import in_turn, room_noise, sound_of, write_echo
from tests.support.studies import tone

WORDS = ["music", "camera", "november", "help"]


@pytest.fixture(scope="module")
def protocol(compact):
    return Recognizer(compact["path"]).card.protocol


def test_a_recording_gives_a_line_for_each_word_and_is_refused_as_one_word(
    compact, protocol, tmp_path
):
    samples = sound_of(protocol, acts := in_turn(WORDS))[0]
    soundfile.write(tmp_path / "four.pcm", samples, 44100, "PCM_16", format="RAW")
    soundfile.write(tmp_path / "one.wav", sound_of(protocol, acts[:1], 5)[0], 44100)
    soundfile.write(tmp_path / "still.wav", tone(61 * 44100), 44100)
    soundfile.write(tmp_path / "other.wav", tone(40 * 44100, frequency_hz=17000), 44100)
    names = ("four.pcm", "one.wav", "still.wav", "other.wav")
    asked = ("recognize", *names, "--raw", "44100,1,s16le", "--model", compact["path"])

    done = cli(*asked, "--continuous", "--json", cwd=tmp_path, status=1)
    *lines, _, other = map(json.loads, done.stdout.splitlines())
    assert [each["top"][0]["word"] for each in lines] == WORDS
    times = [(each["start_seconds"], each["end_seconds"]) for each in lines]
    np.testing.assert_allclose(times, [(a.start_seconds, a.end_seconds) for a in acts], atol=0.15)
    assert "one tone at 17000 Hz" in other["error"]
    assert (done.stderr.count("other.wav"), done.stderr.count("still.wav: No movement")) == (1, 1)

    four, one, still, _ = cli_json(*asked, cwd=tmp_path, status=1)
    assert re.search("4 separate movements.* --continuous", four["error"])
    assert "--continuous" in still["error"]
    assert one["top"][0]["word"] == "music"
    assert lines[0].keys() == {*one, "start_seconds", "end_seconds"}


def test_live_lines_come_at_once_and_a_closed_pipe_ends_them_quietly(compact, processes):
    options = "--continuous --json --audio simulated --speed 30 --device-rate 48000"
    process = processes.start("recognize", *options.split(), "--model", compact["path"])
    line = next_json(process)
    assert (line["take"], line["mouthed"], len(line["top"])) == (1, "send", 3)
    assert line["start_seconds"] == pytest.approx(1, abs=0.3)
    process.stdout.close()
    assert process.wait(60) == 0
    assert process.stderr.read().endswith("Ctrl-C stops.\n")


def test_a_script_may_end_with_its_stream_open(compact):
    script = f"""from lipcmd_collect.devices.simulator.device import Room, Simulator
from lipcmd_collect.models.recognizer import Recognizer
next(stream := Recognizer({compact["path"]!r}).stream(audio=Simulator(Room(), speed=20)))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_documented_script_drives_a_program_through_portaudio(
    compact, protocol, sound_card, tmp_path
):
    page = Path(__file__).parents[2] / "docs" / "recognize.md"
    script = re.search(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)[1]
    assert len(script.splitlines()) <= 10
    shutil.copy(compact["onnx"], tmp_path / "model.onnx")
    (player := tmp_path / "playerctl").write_text('#!/bin/sh\necho "$@" >> told\n')
    player.chmod(0o755)
    write_echo(tmp_path / "echo.wav", protocol, in_turn(["music"], first=0.1), 2)
    card, told = sound_card(44100), tmp_path / "told"
    env = os.environ | card.env | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    with (
        room_noise(card, tmp_path / "noise.wav", 90),
        subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=env) as process,
    ):
        for _ in range(20):  # It may still be starting, and a busy machine makes gaps.
            if told.exists() or process.poll() is not None:
                break
            card.run("paplay", tmp_path / "echo.wav")
        process.terminate()
    assert told.read_text().startswith("play-pause\n")
