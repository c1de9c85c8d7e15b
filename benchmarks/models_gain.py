"""Choosing the starting gain of ResNet18's batch normalisations, on validation takes.

They are simulated with a seed of their own, so no figure is ever reported on them.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.models_learn import WORDS
from lipcmd_collect import open_dataset
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.networks import lipcmd
from lipcmd_collect.models.training.distributed import single_process
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.simulate import simulate
from tests.support.studies import make_study

SEED = 77


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="lipreader")
    parser.add_argument("--gains", type=float, nargs="+", default=[1, 0.5, 0.3, 0.1])
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    given, group = parser.parse_args(), single_process("auto", "bench")
    with tempfile.TemporaryDirectory() as scratch:
        study = make_study(Path(scratch), WORDS, 10, 2.5, "[split]\ntest_fraction = 0.6")
        simulate(study, 2, seed=SEED)
        dataset = open_dataset(scratch)
        cache = FeatureCache(dataset, dataset.rows, "gradient", no_progress)
    train, validation = dataset.train.rows, dataset.test.rows
    options = TrainOptions(given.seed, epochs=12)
    print(f"{len(train)} simulated takes to train on, and {len(validation)} to validate on.\n")
    print("| Gain | Accuracy | Loss |\n| --- | --- | --- |")
    for gain in given.gains:
        with patch.object(lipcmd, "_FIRST_GAIN", gain):
            classifier = Classifier(given.model, dataset.words, cache, group, options)
        Trainer(classifier, options.recipe(given.model, len(train)), train).run(Callbacks())
        accuracy, loss = classifier.validate(validation)
        print(f"| {gain:g} | {accuracy:.1%} | {loss:.2f} |", flush=True)


if __name__ == "__main__":
    main()
