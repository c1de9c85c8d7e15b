"""`bench --models rf` as the vocabulary grows, with our forest and with scikit-learn's.

One simulated person says each word five times. Simulated takes say nothing about real lips.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from lipcmd_collect import open_dataset
from lipcmd_collect.models.benchmark import classifiers
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.recorder.simulate import simulate
from tests.support.studies import make_study


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, nargs="+", default=[125, 250, 500])
    counts = parser.parse_args().words
    print("| Words | Forest | CPU seconds | Frequency | Time-frequency |\n" + "| --- " * 5 + "|")
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            simulate(make_study(Path(scratch), [f"item {n}" for n in range(count)], 5, 2.5), 1)
            dataset = open_dataset(scratch)
            for forest, limit in {"Ours": 0, "scikit-learn": math.inf}.items():
                started = time.process_time()
                with patch.object(classifiers, "MAX_GINI_WORDS", limit):
                    results = list(Benchmark(dataset, dataset.folds()).run(["rf"]))
                scores = " | ".join(f"{each.score.accuracy:.0%}" for each in results)
                seconds = time.process_time() - started
                print(f"| {count} | {forest} | {seconds:.1f} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
