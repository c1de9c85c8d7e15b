import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from lipcmd_collect.errors import DataError
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.training.checkpoint import Checkpoint, read_weights
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer, batch_at
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.provenance import Provenance
from tests.support.processes import cli, cli_json
from tests.support.studies import make_study


def reader_of(dataset, rows, model="compact", seed=0):
    matrix = FeatureCache(
        dataset, rows, "baseband" if model == "compact" else "gradient", no_progress
    )
    return Classifier(
        model, dataset.words, matrix, Distributed(torch.device("cpu")), TrainOptions(seed)
    )


def same(weights, others):
    return all(torch.equal(each, others[name]) for name, each in weights.items())


@given(takes=st.integers(2, 300), batch_size=st.integers(2, 64), size=st.integers(1, 4))
def test_an_epoch_shows_every_take_and_gives_each_process_as_many(takes, batch_size, size):
    recipe = TrainOptions(batch_size=batch_size).recipe("compact", takes)
    steps = range(recipe.steps_per_epoch, 2 * recipe.steps_per_epoch)
    shares = np.array(
        [batch_at(recipe, step, rank, size) for step in steps for rank in range(size)]
    )
    assert set(shares.ravel()) == set(range(takes))


@pytest.mark.parametrize("model", ["compact", "lipreader"])
def test_a_resumed_training_ends_with_the_very_same_weights(dataset, tmp_path, model):
    train, validation = dataset.train.rows[::8], dataset.train.rows[1::16]
    recipe = TrainOptions(epochs=3, batch_size=4).recipe(model, len(train))

    def trained(name, *stops):
        reader = reader_of(dataset, train + validation, model)
        checkpoint, stops = Checkpoint(tmp_path / name, 1000), iter(stops)
        watch = Callbacks(wants_to_stop=lambda: next(stops, False))
        epochs = Trainer(reader, recipe, train, validation, checkpoint).run(watch)
        return reader.weights(), [(each.loss, each.validation_accuracy) for each in epochs]

    with pytest.raises(KeyboardInterrupt):
        trained("stopped", False, False, True)
    (whole, history), (resumed, resumed_history) = (
        trained("whole"),
        trained("stopped", *[False] * 3, True),
    )
    assert resumed_history == history
    assert same(whole, resumed)


def test_the_seed_decides_the_weights(dataset):
    rows = dataset.train.rows[::4]

    def trained(seed):
        reader = reader_of(dataset, rows, seed=seed)
        Trainer(reader, TrainOptions(seed, epochs=2).recipe("compact", len(rows)), rows).run(
            Callbacks()
        )
        return reader.weights()

    assert same(trained(1), trained(1))
    assert not same(trained(1), trained(2))


def test_the_epoch_that_validated_best_is_kept(dataset):
    (fold,) = dataset.folds()
    # With wrong words, validation is best before the model has learned.
    validation = [row._replace(word=dataset.words[row.label - 1]) for row in fold.test]
    reader = reader_of(dataset, dataset.rows)
    recipe = TrainOptions(epochs=12).recipe("compact", len(fold.train))
    history = [
        each.validation_accuracy
        for each in Trainer(reader, recipe, fold.train, validation).run(Callbacks())
    ]
    assert reader.validate(validation)[0] == max(history) > history[-1]


def test_a_training_that_diverges_says_so(dataset):
    rows = dataset.train.rows[::4]
    recipe = replace(TrainOptions().recipe("compact", len(rows)), learning_rate=1e30)
    with pytest.raises(DataError, match="diverged"):
        Trainer(reader_of(dataset, rows), recipe, rows).run(Callbacks())


def test_a_pickle_is_refused_and_never_run(dataset, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (path := tmp_path / "weights").write_bytes(pickle.dumps(Touches()))
    learner = Learner("compact", (2, 600), 2)
    with pytest.raises(DataError, match="not a model"):
        read_weights(path, learner)
    with pytest.raises(DataError, match="damaged"):
        Checkpoint(path, 1).load(learner, torch.optim.Adam(learner.parameters()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_the_same_command_goes_on_after_ctrl_c_and_replaces_nothing(spoken, processes, tmp_path):
    command = ("train", "--model", "compact", "--out", tmp_path, "--epochs", 40)
    first = processes.start(*command, study=spoken)
    while "Epoch" not in (line := first.stderr.readline()):
        assert line
    first.send_signal(signal.SIGINT)
    assert "Traceback" not in first.communicate()[1]
    assert first.returncode == 130
    assert "Resuming at step" in cli(*command, study=spoken).stderr
    assert len(json.loads((tmp_path / "run.json").read_bytes())["epochs"]) == 40
    assert not (tmp_path / "checkpoint.safetensors").exists()
    assert "already holds a model" in cli(*command, study=spoken, status=2).stderr


def test_two_processes_train_one_model_together(spoken, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    train = "-m tests.models.save_weights train --model compact --device cpu --epochs 15 --json"
    done = subprocess.run(
        [
            sys.executable,
            *torchrun.split(),
            *train.split(),
            "--study",
            spoken.root,
            "--out",
            tmp_path / "model",
        ],
        env=os.environ | {"WEIGHTS_FOLDER": str(tmp_path)},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        encoding="utf-8",
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    (line,) = map(json.loads, done.stdout.splitlines())
    assert line["processes"] == 2
    assert line["accuracy"] > 0.6
    # Each process sees other takes, so only shared gradients can keep their weights equal.
    first, second = (load_file(tmp_path / f"rank-{rank}.safetensors") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_finetune_picks_the_trained_model_and_the_person_who_is_new_to_it(
    spoken, compact, tmp_path
):
    (line,) = cli_json("finetune", "--shots", 2, "--out", tmp_path, study=spoken)
    assert (line["base"], line["participants"]) == (compact["path"], ["sim02"])
    assert (line["train"], line["takes"], line["simulated"]) == (16, 48, True)
    assert line["after"] > line["before"]
    register = [json.loads(each.read_bytes()) for each in spoken.root.glob("manifests/.derived/*")]
    (entry,) = (each for each in register if each["path"] == tmp_path.resolve().as_posix())
    everyone = Provenance.of_names(spoken, ["sim01", "sim02"])
    assert (entry["kind"], Provenance(**entry["made_from"])) == ("model", everyone)


@pytest.mark.timeout(480)  # Two trainings of LipReader, on a machine that may be busy.
def test_fine_tuning_recovers_a_simulated_change_of_distance(tmp_path):
    words = ["send", "set", "line", "nine", "play", "may"]
    places = "".join(
        f"[conditions.{cm}cm]\nattributes = {{ distance_cm = {cm} }}\n" for cm in (2, 5)
    )
    study = make_study(tmp_path, words, 10, 2.5, f"{places}[split]\ntest_fraction = 0.5")
    simulate(study, 1)
    (near,) = cli_json(
        "train", "--condition", "2cm", "--epochs", 20, "--batch-size", 10, study=study
    )
    (far,) = cli_json("finetune", "--epochs", 12, "--batch-size", 10, study=study)
    assert (near["model"], far["conditions"]) == ("lipreader", ["5cm"])
    assert near["accuracy"] >= 0.8
    assert far["before"] <= near["accuracy"] - 0.2
    assert far["after"] >= max(0.8, far["before"] + 0.2)
