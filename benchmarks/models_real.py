"""The models on real recordings of a 20 kHz tone: `python -m benchmarks.models_real FOLDER`.

Each folder inside FOLDER is one class. The files go through `import`. There are usually too few for
one split, so each is tested once, by a model that learned from two thirds of them.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from lipcmd_collect import Fold, open_dataset
from lipcmd_collect.models.benchmark.model_list import models_listed
from lipcmd_collect.models.benchmark.results import pooled
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.registry import TITLES
from tests.support.processes import cli
from tests.support.studies import make_study

FOLDS = 3


def folds_of(rows):
    parts = [rows[first::FOLDS] for first in range(FOLDS)]
    return [
        Fold(str(at), [row for row in rows if row not in part], part)
        for at, part in enumerate(parts)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", default="dt,rf,lr,knn,svm,resnet18,lipreader,compact")
    given = parser.parse_args()
    files = Counter(path.parent.name for path in given.folder.glob("*/*.wav"))
    classes = sorted(name for name, count in files.items() if count >= FOLDS)
    with tempfile.TemporaryDirectory() as scratch:
        study = make_study(Path(scratch), classes, max(files.values()))
        options = ("--pattern", "{word}/{}.wav", "--participant", "p01", "--consent", "record")
        cli("import", given.folder, *options, study=study)
        dataset = open_dataset(scratch)
        commonest = max(Counter(row.word for row in dataset.rows).values()) / len(dataset)
        print(
            f"{len(dataset)} of {files.total()} recordings, in {len(classes)} classes of "
            f"{FOLDS} or more. Always naming the commonest gives {commonest:.1%}.\n"
        )
        results = list(
            Benchmark(dataset, folds_of(dataset.rows)).run(
                models_listed(given.models, dataset.protocol)
            )
        )
    print("| Model | Features | Accuracy (95% interval) |\n| --- | --- | --- |")
    for result in pooled(results):
        print(f"| {TITLES[result.model]} | {result.features} | {result.score} |")


if __name__ == "__main__":
    main()
