"""Networks of video, and of both signals, through the one pipeline."""

import json
import math

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from lipcmd_collect import open_dataset
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.inputs.export import export_features
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS, ModelInput, MouthInput
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.registry import NETWORKS, Method, NetworkSpec
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.loop import Callbacks
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.runs import TrainJob, train
from lipcmd_collect.progress import no_progress
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.signals.video.inputs import ClipSize
from tests.support.filmed_takes import film
from tests.support.footage import BOTH, make_video_study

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
    assert trained.run.recipe.takes + trained.after.takes == 10
    reads = Recognizer(tmp_path).card.input
    parts = [reads.read(filmed, row) for row in filmed.rows]
    audio, video = map(np.stack, zip(*parts, strict=True))
    assert video.any(axis=(1, 2, 3)).sum() == 9
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {"audio": audio, "video": video})[0].shape == (10, 2)
