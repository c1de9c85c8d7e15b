"""Models on fixed takes and on takes that end in stillness, and from one kind to the other.

Simulated takes test the code. They say nothing about real lips.
"""

import argparse
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

from benchmarks.models_learn import WORDS
from benchmarks.timing import print_table
from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.benchmark.model_list import models_listed
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.registry import TITLES
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.recorder.simulate import simulate
from tests.support.studies import make_study, merge

ENDS = ("fixed", "stillness")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="rf,svm")
    parser.add_argument("--epochs", type=int, default=12)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        studies, folds = [], {}
        for seed, end in enumerate(ENDS):
            extra = f'end = "{end}"\n[split]\ntest_fraction = 0.6'
            studies.append(study := make_study(Path(scratch, end), WORDS, 20, 2.5, extra))
            simulate(study, 2, seed)
            (folds[end],) = (dataset := open_dataset(study.root)).folds()
        merge(*studies)  # So that the last dataset finds the files of both.
        crossed = [
            Fold(f"{train} to {test}", folds[train].train, folds[test].test)
            for train, test in product(ENDS, ENDS)
        ]
        cells = defaultdict(list)
        benchmark = Benchmark(dataset, crossed, TrainOptions(epochs=given.epochs))
        for result in benchmark.run(models_listed(given.models, dataset.protocol)):
            cells[TITLES[result.model], result.features].append(f"{result.score.accuracy:.0%}")
    print(f"{len(crossed[0].train)} takes to train on and {len(crossed[0].test)} to test.\n")
    headings = ("Model", "Features", *(fold.name for fold in crossed))
    print_table(headings, [(*names, *scores) for names, scores in cells.items()])


if __name__ == "__main__":
    main()
