from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from lipcmd_collect.dataset.inspection import inspect
from lipcmd_collect.dataset.report.page import write_report
from lipcmd_collect.errors import DataError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.verdict import FILE_ADVICE, FLAGS, REASONS
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli, cli_json
from tests.support.studies import make_study, record, tone


def look_at(name, root=Path()):
    return inspect(root, None, str(name), None, None)


def approaching(rate, carrier_hz):
    """Two seconds, with an echo 20 Hz over the carrier in the third half-second."""
    samples, half = tone(2 * rate, rate, carrier_hz), rate // 2
    samples[rate : rate + half] += tone(half, rate, carrier_hz + 20, 0.01) * np.hanning(half)
    return samples


def test_a_plain_file_is_shown_outside_any_study_with_its_own_carrier(tmp_path):
    stereo = np.stack([tone(96000, 48000, 300), approaching(48000, 18500)], axis=1)
    soundfile.write(tmp_path / "[b]x.wav", stereo, 48000, "PCM_24")
    (line,) = cli_json("inspect", "[b]x.wav", cwd=tmp_path)
    assert (line["carrier_hz"], line["channel"], line["status"]) == (18500, 2, "accepted")
    assert line["figures"]["tone_dbfs"] == pytest.approx(-20, abs=0.5)
    env = {"COLUMNS": "87", "LINES": "27"}
    title, *rows = cli("inspect", "[b]x.wav", cwd=tmp_path, env=env).stdout.splitlines()
    bright = [(y, x - 7) for y, row in enumerate(rows[:17]) for x, c in enumerate(row) if c == "@"]
    assert title == "[b]x.wav"
    assert np.mean(bright, axis=0) == pytest.approx((4, 51), abs=1.5)


def test_a_take_keeps_its_stored_verdict_by_id_or_by_path(study, tmp_path):
    (take,) = record(study, slots=[Slot("help", "default", 2)], flags=("voice",), simulated=True)
    (by_id,) = cli_json("inspect", take.id, study=study)
    assert (by_id["word"], by_id["flags"], by_id["simulated"]) == ("help", ["voice"], True)
    assert cli_json("inspect", take.path, study=study) == [by_id]
    assert cli_json("inspect", study.root / take.path, cwd=tmp_path) == [by_id]
    shown = cli("inspect", take.path.split("/")[-1], cwd=(study.root / take.path).parent).stdout
    assert "help #2 · p01 · current · simulated" in shown
    assert "A voice was heard" in shown
    stray = (study.root / take.path).rename((study.root / take.path).with_name("stray.wav"))
    assert "id" not in cli_json("inspect", stray)[0]
    assert "is missing" in cli("inspect", take.id, study=study, status=1).stderr


def test_a_figure_is_saved_and_registered_for_withdrawal(study, tmp_path):
    study = make_study(study.root, [r"$\oops$ 你好"])
    take, *_ = record(study)
    done = cli("inspect", take.id, "--save", tmp_path / "take.png", study=study)
    assert "Warning" not in done.stderr
    with Image.open(tmp_path / "take.png") as image:
        assert (image.format, image.width) == ("PNG", 1170)
    assert "take.png" in next((study.root / "manifests" / ".derived").iterdir()).read_text()
    cli("inspect", take.id, "--save", study.root / take.path, study=study, status=2)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.zeros(44100), "silence"),
        (np.full(44100, np.nan), "non_finite"),
        (tone(44100, 44100, 300), "no_tone"),
    ],
)
def test_a_file_with_no_tone_gets_a_verdict_and_a_dark_map(tmp_path, samples, reason):
    soundfile.write(path := tmp_path / "a.wav", samples, 44100, "FLOAT")
    found = look_at(path)
    assert reason in found.verdict.reasons
    assert found.sound.image.mean() < 180


def test_a_file_that_cannot_be_shown_says_why(tmp_path):
    soundfile.write(path := tmp_path / "speech.wav", np.zeros(16000), 16000)
    with pytest.raises(DataError, match="16000 Hz"):
        look_at(path)
    assert "no file" in cli("inspect", "nowhere.wav", cwd=tmp_path, status=2).stderr


def test_a_recording_that_had_no_beep_gets_no_advice_about_one(study, tmp_path):
    (folder := tmp_path / "old").mkdir()
    soundfile.write(folder / "help.wav", approaching(44100, 20000)[52000:], 44100)
    options = ("--pattern", "{word}.wav", "--participant", "p01", "--consent", "release")
    cli("import", folder, *options, study=study)
    (take,) = read_index(study, "p01").takes
    assert "starts_early" in take.record.flags
    write_report(study, page := tmp_path / "report.html")
    found = look_at(folder / "help.wav"), look_at(take.id, study.root)
    for text in (*(each.verdict.advice for each in found), page.read_text("utf-8")):
        assert ("longer cut" in text, "Wait for the beep" in text) == (True, False)
    assert FILE_ADVICE.keys() >= {*FLAGS, *REASONS} - {
        "device_lost",
        "camera_lost",
        "no_beep",
        "level_step",
    }
