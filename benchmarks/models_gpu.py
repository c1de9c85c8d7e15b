"""On a GPU: that every network learns in its captured step and resumes, and how fast two train.

python -m benchmarks.models_gpu [--runs learn resume speed] [--takes N]
"""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.study import fill
from benchmarks.timing import print_table
from lipcmd_collect import open_dataset
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import NETWORKS, features_of
from lipcmd_collect.models.scores import Score, predictions
from lipcmd_collect.models.training import loop
from lipcmd_collect.models.training.checkpoint import Checkpoint
from lipcmd_collect.models.training.distributed import single_process
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.folder import Study

FAST = ("lipreader", "compact")


class Takes:
    """A study's takes, with each kind of input worked out once."""

    def __init__(self, study, given):
        self.dataset, self.given, self.caches = open_dataset(study.root), given, {}

    def train(self, model, epochs=None, checkpoint=None, stop_after=math.inf):
        dataset, features = self.dataset, features_of(model)
        if features not in self.caches:
            self.caches[features] = FeatureCache(dataset, dataset.rows, features, no_progress)
        group, options = single_process(self.given.device, "bench"), TrainOptions(epochs=epochs)
        classifier = Classifier(model, dataset.words, self.caches[features], group, options)
        rows, steps = dataset.train.rows, iter(range(sys.maxsize))
        callbacks = Callbacks(notify=print, wants_to_stop=lambda: next(steps) >= stop_after)
        trainer = Trainer(classifier, options.recipe(model, len(rows)), rows, (), checkpoint)
        return classifier, trainer.run(callbacks)

    def score(self, classifier):
        rows = self.dataset.test.rows
        return Score.of(predictions(rows, classifier.predict(rows)))


def learn(takes):
    yield "Model", "Accuracy", "Takes a second"
    for model in takes.given.models or NETWORKS:
        classifier, epochs = takes.train(model, takes.given.epochs)
        yield model, takes.score(classifier), f"{rate(epochs):,.0f}"


def resume(takes):
    """Kernels that add in any order make two runs differ, so a resumed run is set beside that."""
    yield "Model", "A second run differs by", "A resumed run differs by", "Another seed would by"
    for model in FAST:
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = Checkpoint(Path(folder, "checkpoint"), math.inf)
            try:
                takes.train(model, 4, checkpoint, stop_after=9)
            except KeyboardInterrupt:
                runs = [takes.train(model, 4, each)[0] for each in (None, None, checkpoint)]
        runs.append(Classifier(model, runs[0].words, runs[0].cache, runs[0].group, TrainOptions(1)))
        first, *others = (
            torch.cat([weight.detach().flatten() for weight in each.learner.parameters()])
            for each in runs
        )
        yield model, *(f"{(each - first).norm() / first.norm():.1e}" for each in others)


def speed(takes):
    yield "Model", "Step", "Takes a second", "Seconds to set up"
    for model in takes.given.models or FAST:
        for step, least in (("captured", math.inf), ("compiled and captured", 0)):
            with patch.object(loop, "COMPILED_VALUES", least):
                _, epochs = takes.train(model, takes.given.epochs or 4)
            extra = len(takes.dataset.train) * (1 / epochs[0].samples_a_second - 1 / rate(epochs))
            yield model, step, f"{rate(epochs):,.0f}", f"{extra:.0f}"


def rate(epochs):
    return np.median([each.samples_a_second for each in epochs[1:]])


def main():
    runs = {each.__name__: each for each in (learn, resume, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=runs, default=list(runs))
    parser.add_argument("--models", nargs="+", choices=NETWORKS)
    parser.add_argument("--takes", type=int, default=30_000, help="for the speed")
    parser.add_argument("--people", type=int, default=6, help="simulated, for the other runs")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--device", default="cuda")
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        if set(given.runs) - {"speed"}:
            simulate(study := Study.create(Path(scratch, "small"), "camera"), given.people)
            small = Takes(study, given)
        for name in given.runs:
            began = time.perf_counter()
            large = name == "speed" and Takes(fill(Path(scratch, "large"), given.takes), given)
            heading, *rows = runs[name](large or small)
            print_table(heading, rows)
            print(f"Simulated takes. {time.perf_counter() - began:.0f} s.\n")


if __name__ == "__main__":
    main()
