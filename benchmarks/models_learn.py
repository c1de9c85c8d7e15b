"""Whether each model learns simulated words, and falls to chance when the labels are shuffled.

Simulated takes test the code. They say nothing about real lips.
"""

import argparse
import tempfile
from pathlib import Path

from lipcmd_collect import open_dataset
from lipcmd_collect.models.benchmark.model_list import models_listed
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.registry import TITLES
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.recorder.simulate import simulate
from tests.support.studies import make_study

WORDS = ("send", "set", "line", "nine", "play", "may", "music", "camera")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="all")
    parser.add_argument("--epochs", type=int, default=12)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        simulate(make_study(Path(scratch), WORDS, 10, 2.5, "[split]\ntest_fraction = 0.6"), 2)
        dataset = open_dataset(scratch)
        folds, options = dataset.folds(), TrainOptions(epochs=given.epochs)
        print(
            f"{len(folds[0].train)} simulated takes to train on and {len(folds[0].test)} to test, "
            f"{given.epochs} epochs. Chance is {1 / len(WORDS):.1%}.\n"
        )
        print(
            "| Model | Features | Accuracy | With shuffled labels | Seconds |\n"
            + "| --- " * 5
            + "|"
        )
        runs = (
            Benchmark(dataset, folds, options, shuffle_labels=each).run(
                models_listed(given.models, dataset.protocol)
            )
            for each in (False, True)
        )
        for true, control in zip(*runs, strict=True):
            cells = (
                TITLES[true.model],
                true.features,
                true.score,
                control.score,
                f"{true.seconds:.1f}",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
