import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import torch

from lipcmd_collect.errors import DataError, LipcmdError, UsageError
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.inputs.kinds import ModelInput
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.networks.onnx_export import to_onnx
from lipcmd_collect.models.paths import find_model
from lipcmd_collect.models.recognizer import NoMovementError, Recognizer
from lipcmd_collect.models.scores import Outcomes, predictions
from lipcmd_collect.signals.acoustic.resample import resample
from tests.support.processes import cli, cli_json
from tests.support.studies import copy_of, tone

HEAVY = ("torch", "torchvision", "sklearn", "safetensors", "onnx", "onnxscript")


def without(folder, *modules):
    """The environment of an install that lacks these modules."""
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules |= dict.fromkeys({modules})")
    return {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}


@pytest.mark.parametrize(
    ("model", "features"), [("lipreader", "gradient"), ("compact", "baseband")]
)
def test_the_onnx_model_agrees_with_pytorch_and_has_no_heads(
    dataset, compact, tmp_path, model, features
):
    card = Recognizer(compact["path"]).card
    reads = ModelInput(features, card.protocol)
    card = ModelCard(**card.model_dump() | {"features": features, "settings": reads.settings})
    takes = [dataset.load(row) for row in dataset.rows[::30]]
    inputs = torch.from_numpy(np.array([reads.extract({"audio": each[None]})[0] for each in takes]))
    learner = Learner(model, reads.shape, 8)
    with torch.no_grad():
        learner.network(inputs)  # So that batch normalisation has something to fold in.
        expected = learner.eval().network(inputs).softmax(dim=1)
    (tmp_path / "model.onnx").write_bytes(data := to_onnx(learner, card))
    recognizer = Recognizer(tmp_path)
    np.testing.assert_allclose(
        [recognizer.probabilities(each) for each in takes], expected, atol=1e-5
    )
    assert len(data) < 4 * sum(each.numel() for each in learner.network.parameters()) + 100_000
    assert sys.prefix.encode() not in data


def test_the_compact_model_is_under_4_mb_and_names_nobody(compact):
    data = Path(compact["onnx"]).read_bytes()
    assert len(data) < 4_000_000
    assert b"sim01" not in data


def test_files_are_named_without_pytorch_as_well_as_in_training(spoken, dataset, compact, tmp_path):
    rows = [row for row in dataset.test.rows if row.participant == "sim01"]
    paths = [row.path for row in rows]  # As the manifest has them.
    lines = cli_json("recognize", *paths, study=spoken, env=without(tmp_path, *HEAVY))
    right = [line["top"][0]["word"] == row.word for line, row in zip(lines, rows, strict=True)]
    assert np.mean(right) == compact["accuracy"] > 0.7
    answers = predictions(rows, (line["word"] or "" for line in lines))
    assert Outcomes.of(answers)._asdict() == compact["named"]
    assert compact["named"]["right"] > 0.7 * len(rows)
    for line in lines:
        probabilities = [guess["probability"] for guess in line["top"]]
        assert len(probabilities) == 3
        assert probabilities == sorted(probabilities, reverse=True)
        assert line["probability"] == (line["word"] and probabilities[0])
        assert line["simulated"]


def test_other_forms_are_read_and_each_bad_file_gets_one_message(dataset, compact, tmp_path):
    samples = dataset.load(row := dataset.train.rows[0])
    fast = resample(samples, 44100, 96000)
    soundfile.write(tmp_path / "stereo.WAV", np.stack([0 * fast, fast], axis=1), 96000, "PCM_24")
    soundfile.write(tmp_path / "slow.wav", resample(samples, 44100, 16000), 16000)
    soundfile.write(tmp_path / "other-tone.wav", tone(88200, frequency_hz=17000), 44100)
    soundfile.write(tmp_path / "silent.wav", 0 * samples, 44100)
    (tmp_path / "cut.wav").write_bytes((dataset.root / row.path).read_bytes()[:99_000])
    hiss = np.random.default_rng(0).normal(0, 0.003, 44100)
    soundfile.write(tmp_path / "faint.flac", tone(44100, level=0.001) + hiss, 44100)
    soundfile.write(tmp_path / "lossy.mp3", hiss, 44100)
    (tmp_path / "text.wav").write_text("no sound")
    (tmp_path / "._stereo.wav").write_text("a Mac's")
    lines = cli_json("recognize", tmp_path, "absent.wav", "--model", compact["onnx"], status=1)
    found = {Path(line["path"]).stem: line["word"] or line["error"] for line in lines}
    causes = {
        "stereo": row.word,
        "slow": "16000 Hz cannot carry",
        "other-tone": "no tone of 20000 Hz, whose echo the model reads. It holds one tone at 17000",
        "silent": "silence",
        "cut": "cut short",
        "faint": "too faint against the noise",
        "lossy": "its codec, MP3,",
        "text": "cannot be read",
        "absent": "no such file",
    }
    assert found.keys() == causes.keys()
    assert all(cause in found[name] for name, cause in causes.items()), found


def test_a_still_file_gets_no_word_and_the_reason(dataset, compact, tmp_path):
    soundfile.write(tmp_path / "still.wav", tone(88200), 44100)
    soundfile.write(tmp_path / "clipped.wav", tone(88200, level=0.995), 44100)
    asked = ("recognize", dataset.root / dataset.rows[0].path, tmp_path, "--model", compact["onnx"])
    moving, clipped, still = cli_json(*asked)
    assert moving["word"] and moving.keys() == still.keys()
    assert (still["word"], still["top"], still["flags"]) == (None, [], ["no_movement"])
    assert (clipped["word"], clipped["flags"]) == (None, ["clipping"])
    assert cli(*asked).stdout.count("no word. No movement") == 2


def test_python_reads_samples_at_any_rate_and_of_any_type(dataset, compact):
    recognizer = Recognizer(compact["path"])
    for row in dataset.train.rows[:8]:
        expected = recognizer.probabilities(samples := dataset.load(row))
        pcm = np.rint(samples * 32768).astype(np.int16)
        for form in (pcm, samples.astype(float), list(samples), samples[None]):
            np.testing.assert_allclose(recognizer.probabilities(form), expected, atol=1e-5)
        (best,) = recognizer.recognize(resample(samples, 44100, 48000), 1, rate=48000)
        assert best.word == recognizer.card.words[expected.argmax()]


@pytest.mark.parametrize(
    ("spoil", "rate", "message"),
    [
        (lambda take: resample(take, 44100, 48000), None, "tone at 18375 Hz.\nGive .* true rate"),
        (lambda take: take, 48000, "Read at 48000 Hz"),
        (lambda take: take, 16000, "cannot carry"),
        (lambda take: take, 0, "cannot carry"),
        (lambda take: np.random.default_rng(0).normal(0, 0.1, 88200), None, "no tone of 20000"),
        (lambda take: 0 * take, None, "silence"),
        (lambda take: np.append(take, np.nan), None, "not numbers"),
        (lambda take: np.stack([take, take]), None, "several channels"),
        (lambda take: np.stack([take, take], axis=1), None, "one channel"),
        (lambda take: take[:4000], None, "too short"),
        (lambda take: [], None, "too short"),
        (lambda take: "take.wav", None, "no audio samples"),
    ],
)
def test_python_refuses_what_the_model_cannot_read(dataset, compact, spoil, rate, message):
    with pytest.raises(LipcmdError, match=message) as refusal:
        Recognizer(compact["path"]).recognize(spoil(dataset.load(dataset.rows[0])), rate=rate)
    assert refusal.value.remedy


def test_python_names_no_word_in_still_samples(compact):
    with pytest.raises(NoMovementError):
        Recognizer(compact["path"]).recognize(tone(88200))


@pytest.mark.parametrize(
    "tones_hz", [[20150], [19850], [21000], [18997.5], [20350, *range(15450, 19700, 350)]]
)
def test_other_tones_change_no_answer(dataset, compact, tones_hz):
    recognizer = Recognizer(compact["path"])
    others = 0.09 * np.sin(2 * np.pi * np.outer(tones_hz, np.arange(110250) / 44100)).sum(axis=0)
    for row in dataset.train.rows[:32:2]:
        alone = recognizer.recognize(samples := dataset.load(row))[0]
        beside = recognizer.recognize((samples + others) / 2)[0]
        assert beside == (alone.word, pytest.approx(alone.probability, abs=0.05))


def test_words_are_named_live_at_another_device_rate_far_from_any_study(compact, tmp_path):
    live = ("--audio", "simulated", "--speed", 30, "--device-rate", 48000)
    lines = cli_json("recognize", "--model", compact["path"], *live, cwd=tmp_path)
    assert len(lines) == 8
    assert sum(line["word"] == line["mouthed"] for line in lines) >= 5
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":2', '"format":3', "newer version"),
        ('"rate_hz":200', '"rate_hz":100', "other settings"),
        ('"send",', "", "not a model"),
        ('"sample_rate":44100', '"sample_rate":32000', "not a model"),
        ("{", "", "not a model"),
    ],
)
def test_a_model_whose_card_does_not_fit_is_refused(compact, tmp_path, old, new, message):
    model = onnx.load(compact["onnx"])
    card = model.metadata_props[-1]
    card.value = card.value.replace(old, new)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(DataError, match=message):
        Recognizer(tmp_path)


def test_a_model_is_found_by_kind_and_a_fine_tuned_one_is_never_the_default(tmp_path):
    names = ["a-compact-1", "a-lipreader-1", "b-lipreader-no-pd-1", "a-compact-tuned-1"]
    for age, name in enumerate(names):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.onnx").touch()
        os.utime(tmp_path / name / "model.onnx", (age, age))
    asked = [(None, Path("compact")), ("a", None), (None, None), (None, Path("tuned"))]
    assert [find_model(tmp_path, *each).name for each in asked] == names
    with pytest.raises(UsageError, match=r"(?s)for c in .*a-lipreader-1"):
        find_model(tmp_path, "c", None)
    with pytest.raises(UsageError, match='"compact" for b in'):
        find_model(tmp_path, "b", Path("compact"))


def test_outside_a_study_the_remedy_for_no_model_is_to_name_the_study(tmp_path):
    assert "--study DIR" in cli("recognize", "a.wav", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("record", ['{"card": 1, "takes": 3}', "[1]", '{"card": {"dataset": 5}}'])
def test_another_programs_record_beside_a_model_is_passed_over(tmp_path, record):
    (folder := tmp_path / "a-compact-1").mkdir()
    (folder / "model.onnx").touch()
    (folder / "run.json").write_text(record, "utf-8")
    assert find_model(tmp_path, "a", None) == folder


def test_a_missing_or_foreign_model_gets_a_remedy(study, compact):
    assert "lipcmd-collect train" in cli("recognize", "a.wav", study=study, status=2).stderr
    weights = Path(compact["path"]) / "weights.safetensors"
    assert "not a model" in cli("recognize", "a.wav", "--model", weights, status=1).stderr


def test_the_core_exports_features_and_says_how_to_get_the_rest(spoken, tmp_path):
    core = without(tmp_path, "onnxruntime", *HEAVY)
    cli("features", "--out", tmp_path, study=spoken, env=core)
    for command in ("bench", "train", "finetune", "recognize"):
        cause, remedy = cli(command, study=spoken, env=core, status=2).stderr.splitlines()
        assert '"models"' in cause
        assert "-m pip install" in remedy
        assert f"[{'recognize' if command == 'recognize' else 'models'}]" in remedy


def test_a_model_of_someone_who_withdrew_says_so(spoken, dataset, compact, tmp_path):
    study = copy_of(spoken, tmp_path / "copy")
    take = shutil.copy(dataset.root / dataset.rows[0].path, tmp_path)
    assert "Recall" not in cli("recognize", take, study=study).stderr
    cli("participant", "withdraw", "sim01", "--yes", study=study)
    assert "sim01 withdrew" in cli("recognize", take, study=study).stderr
