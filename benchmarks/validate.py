"""`validate` beside lhotse and bagit, and beside reading and hashing. And the time of `--help`.

30,000 simulated takes need 14 GB of disk.
"""

import argparse
import csv
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.study import HASH, START, fill
from benchmarks.timing import measured, print_table, timed
from tests.support.processes import COMMAND

LHOTSE = """
import lhotse
for side in ("train", "test"):
    names = (f"{kind}_{side}.jsonl.gz" for kind in ("recordings", "supervisions"))
    pair = map(lhotse.load_manifest, names)
    lhotse.validate_recordings_and_supervisions(*pair, read_data=True)
"""


def split_counts(study):
    for side in ("train", "test"):
        with (study / f"releases/lipcmd-v1/data/{side}.csv").open(encoding="utf-8") as table:
            groups = Counter((row["participant"], row["word"]) for row in csv.DictReader(table))
        yield f"{groups.total():,} {side} takes, {sorted(set(groups.values()))} in every group"


def rivals(study):
    python, release = (sys.executable, "-c"), study / "releases/lipcmd-v1"
    os.sync()
    floor = timed(*python, HASH, study / "recordings", runs=3)
    ours = timed(*COMMAND, "validate", cwd=study, runs=3)
    bagit = ("-m", "bagit", "--quiet", "--validate", "--processes", os.cpu_count(), release)
    theirs = timed(sys.executable, *bagit, runs=2) + timed(*python, LHOTSE, cwd=release / "data")
    usage, start = timed(*COMMAND, "--help", runs=10), timed(*python, START, runs=10)
    for job, seconds, rival, their_seconds, target in (
        ("`validate`", ours, "lhotse with data, and bagit", theirs, "0.33x"),
        ("`validate`", ours, "Reading and hashing", floor, "1.5x"),
        ("`--help`", usage, f"`{START}`", start, "2x"),
    ):
        ratio = f"{seconds / their_seconds:.2f}x"
        yield job, f"{seconds:.3f}", rival, f"{their_seconds:.3f}", ratio, target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30_000)
    takes = parser.parse_args().takes
    with tempfile.TemporaryDirectory() as scratch:
        measured(*COMMAND, "split", cwd=(study := fill(Path(scratch), takes).root))
        print("; ".join(split_counts(study)), end=".\n\n")
        print_table(
            ("Job", "Seconds", "Against", "Seconds", "Of its time", "At most"), list(rivals(study))
        )


if __name__ == "__main__":
    main()
