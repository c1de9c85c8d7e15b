"""`compact-video` on real lips, beside a kernel classifier and a run with shuffled labels.

python -m benchmarks.models_lips FOLDER [--study DIR] [--runs unseen known shuffled] [--speed]

FOLDER holds mouth crops as PERSON/WORD_NN.mkv, as for MIRACL-VC1's words. They go through `import`,
and then through the folds and the training of `bench`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from benchmarks.timing import print_table
from lipcmd_collect import open_dataset
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import features_of
from lipcmd_collect.models.scores import Score, predictions
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.signals.video.inputs import ClipSize
from lipcmd_collect.study.folder import Study

TUNED_ON = ("F01", "F05", "F08", "F11", "M04")  # The settings were chosen on their scores.
KERNEL_SIZE = ClipSize(10, 8, 16)
SPEED_BATCH = 8
SCHEMES = {"unseen": "participants+all", "known": "paper", "shuffled": "paper"}


def imported(folder, root):
    if not (protocol := root / "protocols/lips.toml").exists():
        Study.create(root)
        words = sorted({path.stem.rpartition("_")[0] for path in folder.glob("*/*.mkv")})
        protocol.write_text(
            f'words = {json.dumps(words)}\nrepetitions = 10\nsignals = ["video"]\n'
            '[video]\nview = "mouth"\n'
        )
        command = [sys.executable, "-m", "lipcmd_collect", "import", folder, "--study", root]
        command += ["--protocol", "lips", "--pattern", "{participant}/{word}_{repetition}.mkv"]
        subprocess.run([*command, "--consent", "record", "--covers", "video"], check=True)
    return open_dataset(root, "lips")


def kernel_answers(small, fold):
    """Ridge regression with a Gaussian kernel, on each clip minus its mean picture."""
    train, test = (
        normalize((clips - clips.mean(axis=1, keepdims=True)).reshape(len(clips), -1))
        for clips in (small[fold.train], small[fold.test])
    )
    words, labels = np.unique([row.word for row in fold.train], return_inverse=True)
    ridge = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5).fit(train, np.eye(len(words))[labels])
    return predictions(fold.test, words[ridge.predict(test).argmax(axis=1)].tolist())


def compare(dataset, small, run, model, people):
    folds = [fold for fold in dataset.folds(SCHEMES[run]) if not people or fold.name in people]
    bench = Benchmark(dataset, folds, shuffle_labels=run == "shuffled")
    ours, kernel, began = [], [], time.process_time()
    for fold, result in zip(folds, bench.run([model]), strict=True):
        seconds, theirs = time.process_time() - began, kernel_answers(small, fold)
        print(f"{run}, {fold.name}: {result.score}; kernel {Score.of(theirs)}; {seconds:.0f} CPU s")
        ours, kernel, began = ours + result.answers, kernel + theirs, time.process_time()
    everyone = {row.participant for row, _ in ours}
    groups = {
        "everyone": everyone,
        "tuned on": everyone.intersection(TUNED_ON),
        "the others": everyone.difference(TUNED_ON),
    }
    for name, group in groups.items():
        if group:
            scores = ([a for a in each if a.row.participant in group] for each in (ours, kernel))
            yield run, f"{name} ({len(group)})", *map(Score.of, scores)


def training_speed(dataset, model):
    """Takes a CPU second, each model on its own input. The first step is not counted."""
    rows, ends = dataset.rows[:: len(dataset) // SPEED_BATCH][:SPEED_BATCH], []
    cache = FeatureCache(dataset, rows, features_of(model), no_progress)
    classifier = Classifier(model, dataset.words, cache, Distributed(torch.device("cpu")))
    recipe = TrainOptions(epochs=4, batch_size=SPEED_BATCH).recipe(model, len(rows))
    callbacks = Callbacks(epoch_ended=lambda *_: ends.append(time.process_time()))
    Trainer(classifier, recipe, rows).run(callbacks)
    return SPEED_BATCH / np.median(np.diff(ends))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--study", type=Path, help="Keep the imported takes here, or reuse them.")
    parser.add_argument("--model", default="compact-video")
    parser.add_argument("--runs", nargs="*", choices=SCHEMES, default=list(SCHEMES))
    parser.add_argument("--people", nargs="+", help="Only their folds, with --runs unseen.")
    parser.add_argument("--speed", action="store_true", help="Only time it beside resnet18-mstcn.")
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        dataset = imported(given.folder, given.study or Path(scratch))
        if given.speed:
            ours, theirs = (training_speed(dataset, m) for m in (given.model, "resnet18-mstcn"))
            print(f"Takes a CPU second: {ours:.0f} against {theirs:.2f}, {ours / theirs:.0f}x.")
            return
        small = FeatureCache(dataset, dataset.rows, "small-mouth", no_progress, KERNEL_SIZE)
        runs = (compare(dataset, small, run, given.model, given.people) for run in given.runs)
        rows = [row for run in runs for row in run]
    print_table(("Run", "People", given.model, "Kernel, with true labels"), rows)


if __name__ == "__main__":
    main()
