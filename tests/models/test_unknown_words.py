"""Calibrated probabilities, the limit for unknown movements, and words that `finetune` adds."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.errors import DataError
from lipcmd_collect.models.inputs.kinds import ModelInput
from lipcmd_collect.models.networks.arcface import last_layer
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.models.scores import Outcomes, predictions
from lipcmd_collect.models.training.calibrating import temperature_of
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.finetuning import few_shots
from lipcmd_collect.models.training.folds import for_calibration
from lipcmd_collect.models.training.loop import Callbacks
from lipcmd_collect.models.training.outliers import clip_outliers, echo_outliers
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.runs import CALIBRATION_FILE, TrainJob, read_model, train
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.video.inputs import ClipSize
from tests.support.processes import cli_json
from tests.support.studies import copy_of, edit_protocol, make_study

CPU = Distributed(torch.device("cpu"))
NEW = ("window", "yesterday", "rest")


@pytest.fixture(scope="module")
def more(tmp_path_factory):
    """Another study of sim01, with none of the model's words: 5 takes of each to learn from."""
    extra = "[split]\ntest_fraction = 0.5"
    study = make_study(tmp_path_factory.mktemp("more"), NEW, 10, 2.5, extra)
    simulate(study := edit_protocol(study, '"rest"', '{ text = "rest", still = true }'), 1)
    return study


def words_named(model, dataset, rows):
    recognizer = Recognizer(model, threads=1)
    return [recognizer.answer(*recognizer.read_samples(dataset.load(row))).word for row in rows]


def outputs_for(model, dataset, rows):
    """Of the ONNX file alone, with no check for stillness before it."""
    reads = Recognizer(model).card.input
    features = np.stack([reads.read(dataset, row)[0] for row in rows])
    return onnxruntime.InferenceSession(Path(model, "model.onnx")).run(None, {"features": features})


def test_the_onnx_file_itself_refuses_other_words_and_stillness(compact, more):
    others = open_dataset(more.root)
    probabilities, known = outputs_for(compact["path"], others, others.rows)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    still = np.array([row.word == "rest" for row in others.rows])
    assert not known[still].any()
    assert known[~still].mean() <= 0.25


def test_programs_that_ask_for_the_likeliest_word_still_get_one(compact, more):
    others, recognizer = open_dataset(more.root), Recognizer(compact["path"])
    takes = [others.load(row) for row in others.rows if row.word == "yesterday"]
    answers = [recognizer.answer(*recognizer.read_samples(each)) for each in takes]
    assert None in [answer.word for answer in answers]
    assert [recognizer.recognize(each) for each in takes] == [each.candidates for each in answers]


def test_words_and_rest_are_added_from_their_own_takes_and_none_is_forgotten(
    compact, dataset, more
):
    (line,) = cli_json("finetune", "--model", compact["path"], study=more)
    assert (line["added_words"], line["epochs"], line["before"]) == (list(NEW), 0, 0)
    assert line["new_words_named"]["right"] >= 12  # Of 15.
    old = [row for row in dataset.test.rows if row.participant == "sim01"]
    named = words_named(line["path"], dataset, old)
    right = sum(word == row.word for word, row in zip(named, old, strict=True))
    assert right >= compact["named"]["right"] - 3
    others = open_dataset(more.root)
    rests = [row for row in others.test.rows if row.word == "rest"]
    probabilities, known = outputs_for(line["path"], others, rests)
    assert (probabilities.argmax(axis=1) == 10).sum() >= 4
    assert not known.any()
    assert Recognizer(line["path"]).card.still_words == ("rest",)


def test_with_takes_of_every_word_the_network_learns_the_new_one(compact, spoken, tmp_path):
    study = edit_protocol(copy_of(spoken, tmp_path / "study"), "}]", '}, "window"]')
    simulate(study, 1)
    base, dataset = read_model(Path(compact["path"])), open_dataset(study.root)
    target = dataset.subset(row for row in dataset.rows if row.participant == "sim01")
    job = TrainJob(target, few_shots(target, base, 4), "compact", TrainOptions(), base)
    result = train(job, CPU, Callbacks())
    assert result.run.card.words == (*base.run.card.words, "window")
    assert result.run.epochs
    assert result.before.outcomes(["window"]).right == 0
    assert result.after.outcomes(["window"]).right >= 3  # Of 6.
    assert result.after.score.accuracy > 0.9


def test_a_model_with_no_calibration_needs_its_old_words_to_learn_new_ones(compact, more, tmp_path):
    folder = shutil.copytree(compact["path"], tmp_path / "old")
    (folder / CALIBRATION_FILE).unlink()
    target, base = open_dataset(more.root), read_model(folder)
    job = TrainJob(
        target, few_shots(target, base, 1), "compact", TrainOptions(), base, tmp_path / "new"
    )
    with pytest.raises(DataError, match='lack 8 words of the model, such as "send"'):
        train(job, CPU, Callbacks())
    (folder / CALIBRATION_FILE).write_text("damaged")
    with pytest.raises(DataError, match="is damaged"):
        train(job, CPU, Callbacks())


def test_a_model_with_no_calibration_warns_that_it_may_forget_the_words_not_given(
    compact, dataset, tmp_path
):
    folder, said = shutil.copytree(compact["path"], tmp_path / "old"), []
    (folder / CALIBRATION_FILE).unlink()
    fold, stop = (
        Fold("", dataset.rows[:2], []),
        Callbacks(notify=said.append, wants_to_stop=lambda: True),
    )
    job = TrainJob(dataset, fold, "compact", TrainOptions(), read_model(folder), tmp_path / "new")
    with pytest.raises(KeyboardInterrupt):
        train(job, CPU, stop)
    assert ["may forget" in each for each in said] == [True]


def test_takes_are_held_out_for_calibration_only_where_a_study_can_spare_them(dataset):
    rows, protocol = dataset.rows, dataset.protocol
    assert for_calibration(Fold("", rows, []), protocol) == (rows, [])
    many = [row._replace(id=f"{row.id}-{copy}") for copy in range(2) for row in rows]
    learned, held_out = for_calibration(Fold("", many, []), protocol)
    assert len(held_out) == len(many) // 10
    assert sorted(row.id for row in learned + held_out) == sorted(row.id for row in many)
    assert for_calibration(Fold("", many, [], rows), protocol) == (many, rows)


@pytest.mark.parametrize("scale", [0.3, 4])
def test_the_temperature_undoes_too_much_or_too_little_confidence(scale):
    torch.manual_seed(0)
    logits = 2 * torch.randn(3000, 6)
    labels = torch.multinomial(logits.softmax(dim=1), 1)[:, 0]
    assert temperature_of(scale * logits, labels, 3000) == pytest.approx(scale, rel=0.1)


def test_a_few_takes_that_are_all_right_do_not_make_a_model_certain():
    logits = 5 * torch.eye(8)
    best = (logits / temperature_of(logits, torch.arange(8), 8)).softmax(dim=1).amax(dim=1)
    assert best.tolist() == pytest.approx([0.9] * 8, abs=0.02)


def test_no_outlier_is_one_of_the_takes_even_if_all_are_of_one_word():
    torch.manual_seed(0)
    for shape in ((2, 600), (6, 600), (1, 8, 300)):
        takes = torch.randn(shape).expand(60, *shape)
        outliers = echo_outliers(takes, torch.zeros(60), 50)
        assert outliers.shape == (50, *shape)
        assert torch.cosine_similarity(outliers.flatten(1), takes[:50].flatten(1)).max() < 0.9
    clips = torch.arange(12).expand(50, 2, 2, 12).permute(0, 3, 1, 2)
    assert (clip_outliers(clips) != clips).any(dim=(1, 2, 3)).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_ends_in_the_layer_that_reads_its_embedding(name):
    both = SignalSettings(signals=["audio", "video"])
    reads, outputs = ModelInput(NETWORKS[name].features, both, ClipSize(4, 16, 16)), []
    with torch.device("meta"), torch.no_grad():
        network = Learner(name, reads.shape, 3).network.eval()
        last_layer(network, 3)[1].register_forward_hook(lambda *seen: outputs.append(seen[-1]))
        logits = network(*(torch.empty(2, *shape) for shape in reads.shapes))
    assert [each is logits for each in outputs] == [True]


def test_a_take_of_rest_is_right_if_it_gets_no_word(dataset):
    rows = [dataset.rows[0]._replace(word=word) for word in ("up", "up", "up", "rest", "rest")]
    assert Outcomes.of(predictions(rows, ["up", "go", "", "", "up"]), ["rest"]) == (2, 2, 1)
