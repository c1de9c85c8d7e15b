"""Networks of video, and of both signals, through the one pipeline."""

import json
import math
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from lipcmd_collect import open_dataset
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.inputs.export import export_features
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS, ModelInput, MouthInput
from lipcmd_collect.models.paths import registered
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.registry import NETWORKS, Method, NetworkSpec
from lipcmd_collect.models.take_files import read_take, take_files
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.finetuning import (
    base_model,
    default_target,
    few_shots,
    pretrained_model,
)
from lipcmd_collect.models.training.loop import Callbacks, Classifier
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.runs import TrainJob, read_model, train
from lipcmd_collect.progress import no_progress
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.inputs import ClipSize
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.withdrawal.plan import plan_withdrawal
from tests.support.filmed_takes import film
from tests.support.footage import BOTH, VIDEO, make_video_study, write_footage
from tests.support.processes import cli, cli_json
from tests.support.studies import copy_of

SIZE = ClipSize(4, 8, 12)
CPU = Distributed(torch.device("cpu"))


class Both(nn.Module):
    def __init__(self, shapes, words):
        super().__init__()
        self.last = nn.Linear(sum(map(math.prod, shapes)), words)

    def forward(self, audio, video):
        return self.last(torch.cat([audio.flatten(1), video.flatten(1)], dim=1))


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """Both signals. The second take shows a wall."""
    study = make_video_study(
        tmp_path_factory.mktemp("filmed"), BOTH, words=("up", "go"), repetitions=5
    )
    return open_dataset(film(study, faceless=[1]).root)


def test_a_take_with_no_face_is_left_out_of_video_features_and_counted(filmed, tmp_path):
    cache = FeatureCache(filmed, filmed.rows, "mouth", no_progress, SIZE)
    kept = cache.usable(filmed.rows)
    assert (cache.left_out, len(kept), cache[kept].dtype) == (1, 9, np.uint8)
    export_features(filmed, "mouth", tmp_path, size=SIZE)
    np.testing.assert_array_equal(np.load(tmp_path / "features.npy"), cache[kept])
    assert np.load(tmp_path / "labels.npy").tolist() == [row.label for row in kept]
    assert "stimulus" not in json.loads((tmp_path / "features.json").read_bytes())
    walls = [row for row in filmed.rows if row not in kept]
    with pytest.raises(DataError, match="No face"):
        FeatureCache(filmed, walls, "mouth", no_progress, SIZE)


def test_an_input_is_refused_of_takes_that_lack_its_signal():
    with pytest.raises(UsageError, match="needs video, and these takes have only audio"):
        ModelInput("lips", SignalSettings())


def test_a_network_of_both_signals_is_trained_and_exported_with_one_missing(
    filmed, tmp_path, monkeypatch
):
    monkeypatch.setitem(INPUT_KINDS, "both", (*INPUT_KINDS["baseband"], MouthInput("lips", SIZE)))
    spec = NetworkSpec("Both", Both, "both", Method(mixup=0.4), lambda batch, takes: batch)
    monkeypatch.setitem(NETWORKS, "both", spec)
    job = TrainJob(filmed, filmed.folds()[0], "both", TrainOptions(epochs=2), out=tmp_path)
    trained = train(job, CPU, Callbacks())
    assert trained.run.recipe.takes + trained.after.score.takes == 10
    reads = Recognizer(tmp_path).card.input
    parts = [reads.read(filmed, row) for row in filmed.rows]
    audio, video = map(np.stack, zip(*parts, strict=True))
    assert video.any(axis=(1, 2, 3)).sum() == 9
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    expected = session.run(None, {"audio": audio, "video": video})[0].max(axis=1)
    recognizer, moving = Recognizer(tmp_path), Verdict(figures={"movement_db": 9})
    for at, signals in enumerate([["audio", "video"], ["audio"]]):
        held, _ = recognizer.read(filmed.root / filmed.rows[at].video_path)
        assert list(held) == signals
        best = recognizer.answer(held, moving).candidates[0]
        assert best.probability == pytest.approx(expected[at], abs=0.05)
    found = take_files([filmed.root / "recordings"], filmed.root, BOTH)
    assert sorted(found) == sorted(filmed.root / row.path for row in filmed.rows)


@pytest.fixture(scope="module")
def mouthed(tmp_path_factory):
    """Two simulated people's mouths, and what `train` said of a model of the first."""
    study = make_video_study(
        tmp_path_factory.mktemp("mouthed"), VIDEO, ("up", "music"), 10, 'view = "mouth"', seconds=2
    )
    simulate(study, 2)
    options = "--model conv3d-attention-lstm --input-size 8x16x24 --participant sim01 --arcface"
    (line,) = cli_json("train", *options.split(), "--randaugment", 1, study=study)
    return study, line


def test_a_video_model_validates_on_training_takes_and_names_words_in_files(mouthed, tmp_path):
    study, line = mouthed
    run = read_model(Path(line["path"])).run
    dataset = open_dataset(study.root)
    tests = [row for row in dataset.test.rows if row.participant == "sim01"]
    assert run.epochs[-1].validation_loss is not None
    assert (line["train"], len(run.takes)) == (8, 10)
    assert not {row.id for row in tests}.intersection(run.takes)
    assert "tone" not in json.loads((Path(line["path"]) / "run.json").read_bytes())["card"]
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    paths = [*(row.path for row in tests), tmp_path]
    done = cli("recognize", *paths, "--json", study=study, status=1)
    *named, broken = map(json.loads, done.stdout.splitlines())
    right = sum(each["word"] == row.word for each, row in zip(named, tests, strict=True))
    assert right == line["named"]["right"]
    assert line["correct"] >= 8
    assert broken["error"]
    (tmp_path / "sound.wav").touch()
    with pytest.raises(UnusableFileError, match="the model reads video"):
        Recognizer(line["path"]).read(tmp_path / "sound.wav")


def test_a_picture_that_is_framed_otherwise_than_the_models_takes_is_refused(mouthed, tmp_path):
    card = Recognizer(mouthed[1]["path"]).card
    of_faces = card.model_copy(update={"video": card.video.model_copy(update={"view": "face"})})
    for view, model, cause in (("face", card, "a whole face"), ("mouth", of_faces, "No face")):
        with pytest.raises(UnusableFileError, match=cause):
            read_take(write_footage(tmp_path / f"{view}.mp4", view=view), model, ["video"], None)


def test_a_video_model_names_words_live(mouthed):
    options = "--camera simulated --speed 20 --takes 2"
    lines = cli_json("recognize", *options.split(), study=mouthed[0])
    assert [(each["mouthed"], len(each["top"])) for each in lines] == [("up", 2), ("music", 2)]


def test_fine_tuning_keeps_a_models_size_and_last_layer(mouthed, tmp_path):
    dataset = open_dataset(mouthed[0].root)
    base = base_model(dataset, None)
    fold = few_shots(target := default_target(dataset, base), base, 2)
    job = TrainJob(target, fold, base.run.card.model, TrainOptions(epochs=1), base, tmp_path)
    run = train(job, CPU, Callbacks()).run
    assert (run.card.input.shape, run.recipe.arcface) == ((8, 16, 24), True)


def test_a_withdrawal_finds_a_model_that_another_study_started_from_theirs(
    mouthed, filmed, tmp_path
):
    source = copy_of(mouthed[0], tmp_path / "source")
    base = source.root / "models" / Path(mouthed[1]["path"]).name
    with registered(filmed, "model", [built := tmp_path / "built"], base):
        built.mkdir()
    person = open_dataset(source.root).rows[0].participant
    assert built in plan_withdrawal(source, person).outputs.models


def test_another_datasets_model_gives_every_weight_but_its_words(mouthed, filmed):
    folder = Path(mouthed[1]["path"])
    with pytest.raises(DataError, match="has learned from 10 takes"):
        pretrained_model(open_dataset(mouthed[0].root), folder)
    run = pretrained_model(filmed, folder).run
    cache = FeatureCache(filmed, filmed.rows, "lips", no_progress, run.card.input.size)
    options = TrainOptions(pretrained=folder)
    ours = Classifier(run.card.model, ["a", "b"], cache, CPU, options).weights()
    theirs = load_file(folder / "weights.safetensors")
    differ = [name for name in theirs if not torch.equal(ours[name], theirs[name])]
    assert differ == ["network.3.weight"]
    with pytest.raises(UsageError, match="another network"):
        Classifier("conv2d-lstm", ["a", "b"], cache, CPU, options)
