import asyncio
import shutil

import numpy as np
import pytest
import soundfile
import torch

from lipcmd_collect import open_dataset
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DataError, LipcmdError
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.inputs.export import export_features
from lipcmd_collect.models.live import recognize_live
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.recognizer import NoMovementError, Recognizer
from lipcmd_collect.models.training.finetuning import base_model
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones
from tests.support.processes import cli_json
from tests.support.stimuli import STIMULI, study_with
from tests.support.studies import edit_protocol

WORDS = ("help", "up", "music", "good bye")
EXTRA = 'end = "stillness"\n[split]\ntest_fraction = 0.5\n'
QUICK = TrainOptions(epochs=30, batch_size=8)  # With 10, the result still depends on the seed.


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Of each stimulus, in stereo: 24 takes to train on and 24 to test."""
    made = {
        kind: study_with(tmp_path_factory.mktemp(kind), kind, WORDS, 12, 4, EXTRA)
        for kind in STIMULI
    }
    for study in made.values():
        simulate(study, 1)
    return made


@pytest.fixture(scope="module")
def sweeps(studies):
    return open_dataset(studies["sweeps"].root, "sweeps")


@pytest.fixture(scope="module")
def trained(studies):
    options = ("--model", "compact", "--epochs", QUICK.epochs, "--batch-size", QUICK.batch_size)
    (line,) = cli_json("train", *options, study=studies["sweeps"])
    return line


def played(stimulus, rate=48000):
    """Into two microphones."""
    loop = np.resize(stimulus.loop(rate).sum(axis=0), rate) / 4
    return loop + np.random.default_rng(0).normal(0, 1e-4, (2, rate))


@pytest.mark.parametrize("kind", STIMULI)
def test_compact_and_a_classifier_learn_the_words_of_any_stimulus(studies, kind):
    dataset = open_dataset(studies[kind].root, kind)
    results = list(Benchmark(dataset, dataset.folds(), QUICK).run(["svm", "compact"]))
    assert len(results) == 3
    assert all(each.score.interval[0] > 1 / len(WORDS) for each in results), results


@pytest.mark.parametrize("model", ["lipreader", "alexnet"])
def test_the_papers_networks_learn_from_every_paths_echo_profile(sweeps, model):
    given = sweeps.inputs(model)
    inputs = torch.from_numpy(np.stack([given[0][0], given[-1][0]]))
    assert inputs.shape == (2, 4, 68, 300)
    Learner(model, inputs.shape[1:], 2)(inputs.requires_grad_(), torch.arange(2)).backward()
    assert inputs.grad.abs().amax(dim=(2, 3)).all()


@pytest.mark.parametrize(
    ("model", "kind", "features"),
    [("vgg16", "scaled-gradient", "gradient"), ("compact", "baseband", "baseband")],
)
@pytest.mark.usefixtures("one_blas_thread")
def test_training_features_and_python_give_one_input(sweeps, tmp_path, model, kind, features):
    few = sweeps.subset(sweeps.rows[:3])
    given = np.stack([array for array, _ in few.inputs(model)])
    exported = np.load(export_features(few, kind, tmp_path)[0] / "features.npy")
    np.testing.assert_allclose(exported, given, atol=0.02)
    cached = FeatureCache(few, few.rows, features, no_progress)[few.rows]
    np.testing.assert_array_equal(cached, exported.astype(np.float16))


def test_a_model_holds_its_stimulus_and_names_files_as_in_training(sweeps, trained, tmp_path):
    alone = shutil.copy(trained["onnx"], tmp_path)
    assert Recognizer(alone).card.audio == sweeps.protocol.audio
    rows = sweeps.test.rows
    soundfile.write(tmp_path / "mono.wav", sweeps.load(rows[0])[0], 48000)
    soundfile.write(tmp_path / "tone.wav", played(Tones()).T, 48000)
    files = [*(sweeps.root / row.path for row in rows), tmp_path]
    *lines, mono, tone = cli_json("recognize", *files, "--model", alone, status=1)
    right = [line["word"] == row.word for line, row in zip(lines, rows, strict=True)]
    assert np.mean(right) == trained["accuracy"] > 0.7
    assert "1 channel, and the model reads 2" in mono["error"]
    assert "one tone at 20000 Hz" in tone["error"]
    assert "protocol" not in mono["error"] + tone["error"]


def test_compact_still_reads_words_in_twice_the_noise(sweeps, trained):
    recognizer, rng, right = Recognizer(trained["path"]), np.random.default_rng(0), 0
    for samples, label in sweeps.test:
        noise = [Room(rate=48000).noise(len(each), rng) for each in samples]
        right += recognizer.recognize(samples + noise)[0].word == sweeps.words[label]
    assert right / len(sweeps.test) > 0.7


def test_python_reads_channels_by_frames_at_any_rate(sweeps, trained):
    recognizer = Recognizer(trained["path"])
    for row in sweeps.train.rows[::6]:
        expected = recognizer.probabilities(samples := sweeps.load(row))
        pcm = np.rint(samples * 32768).astype(np.int16)
        np.testing.assert_allclose(recognizer.probabilities(pcm), expected, atol=1e-5)
        faster = recognizer.probabilities(resample(samples, 48000, 96000), rate=96000)
        np.testing.assert_allclose(faster, expected, atol=0.05)
    with pytest.raises(NoMovementError):
        recognizer.recognize(played(sweeps.protocol.stimulus))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda take: take[0], "reads 2 microphones"),
        (lambda take: take[[0, 1, 1]], "reads 2 microphones"),
        (lambda take: take[None], "reads 2 microphones"),
        (lambda take: take.T, r"samples\.T"),
        (lambda take: take[:, :4000], "too short"),
        (lambda take: take * [[1], [0]], "Channel 2"),
        (lambda take: resample(take, 48000, 96000), "true rate"),
        (lambda take: played(Tones()), "one tone at 20000 Hz"),
        (lambda take: played(Tones((17500, 18500, 20500))), "3 tones"),
        (lambda take: played(Sweeps(960, 48000, (Sweep(17000, 21200, 960),))), "every 960"),
        (lambda take: played(Sweeps(576, 48000, (Sweep(21200, 17000, 576),))), "a sweep from 2"),
    ],
)
def test_python_says_what_is_wrong_with_another_shape_or_stimulus(sweeps, trained, spoil, message):
    with pytest.raises(LipcmdError, match=message) as refusal:
        Recognizer(trained["path"]).recognize(spoil(sweeps.load(sweeps.rows[0])))
    assert refusal.value.remedy


def test_a_model_of_several_tones_needs_most_of_them(trained):
    recognizer = Recognizer(trained["path"])
    tones = {"tone": {"frequency_hz": [17200, 17900, 18600, 19300, 20000]}, "sweep": None}
    recognizer.card = ModelCard.model_validate(recognizer.card.model_dump() | tones)
    with pytest.raises(NoMovementError):
        recognizer.recognize(played(Tones((17200, 17900, 18600, 20000, 21000))))
    with pytest.raises(DataError, match="It holds 3 tones"):
        recognizer.recognize(played(Tones((17200, 17900, 21000))))


def test_live_takes_end_in_stillness_if_the_models_own_did(trained):
    async def results():
        recognizer = Recognizer(trained["path"])
        protocol = recognizer.card.protocol
        capture = Capture(Simulator(Room.for_protocol(protocol, "", 44100), speed=50), protocol)
        return [(each, capture.seconds) async for each in recognize_live(recognizer, capture, 8)]

    lines, seconds = zip(*asyncio.run(results()), strict=True)
    assert sum(each.answer.candidates[0].word == each.mouthed for each in lines) >= 6
    assert max(np.diff(seconds)) < 1 + 4  # The rest between takes, and a fixed take.


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("tones", "", "", "reads the sweeps from 17000 .* recorded with the 5 tones"),
        ("sweeps", "21200", "21000", "recorded with the sweeps .* to 21000 Hz"),
        ("sweeps", "channels = 2", "channels = 1", "reads 2 microphones, .* recorded with 1"),
    ],
)
def test_finetune_refuses_a_model_of_another_signal(trained, tmp_path, kind, old, new, message):
    edit_protocol(study_with(tmp_path, kind, WORDS), old, new)
    with pytest.raises(DataError, match=message):
        base_model(open_dataset(tmp_path, kind), tmp_path / trained["path"])


def test_finetune_adapts_to_a_new_person_level_and_length(trained, tmp_path):
    study = study_with(tmp_path, "sweeps", WORDS, 4, 4, EXTRA)
    edit_protocol(study, "'up'", '{ text = "up", seconds = 5 }')
    simulate(edit_protocol(study, "to_hz = 19000\n", "to_hz = 19000\nlevel_dbfs = -15\n"), 2)
    options = ("--model", trained["path"], "--participant", "sim02")
    (line,) = cli_json("finetune", *options, study=study)
    assert line["after"] >= max(line["before"], 0.7)
    card = Recognizer(line["path"]).card
    assert (card.stimulus.level_dbfs, card.take.seconds) == (-15, 5)
