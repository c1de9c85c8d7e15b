"""`bench` on the same simulated people and words, under one tone, five tones and a sweep.

Simulated takes prove the path from a protocol to a score. They say nothing about real lips.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.models_learn import WORDS
from benchmarks.timing import print_table
from lipcmd_collect.models.benchmark.results import POOLED
from lipcmd_collect.models.registry import TITLES
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.folder import Study
from tests.support.processes import cli_json

# Those of the bundled lipcmd, multitone and fmcw. All have the same peak.
STIMULI = {
    "One tone": "[tone]\nfrequency_hz = 20000",
    "Five tones": "[tone]\nfrequency_hz = [18000, 18600, 19200, 19800, 20400]",
    "A sweep": "[[sweep]]\nfrom_hz = 18000\nto_hz = 21000\nperiod_frames = 576",
}
SCHEMES = {"paper": "Known", "participants": "Unseen"}


def simulated_study(root, stimulus, given):
    Study.create(root)
    (root / "protocols" / "words.toml").write_text(
        f"words = {list(WORDS)}\nrepetitions = 10\nsample_rate = 48000\n"
        f"channels = {given.channels}\n{stimulus}\n[split]\ntest_fraction = 0.6\n"
    )
    simulate(study := Study(root, "words"), given.people, given.seed)
    return study


def results(study, given):
    """Over all people, in each scheme."""
    for scheme, people in SCHEMES.items():
        options = ("--models", given.models, "--scheme", scheme, "--epochs", given.epochs)
        for line in cli_json("bench", *options, "--shots", 0, study=study):
            if line["fold"] in ("paper", POOLED):
                yield people, line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="rf,compact")
    parser.add_argument("--people", type=int, default=4)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0, help="of the simulation")
    given = parser.parse_args()
    cells = defaultdict(list)
    for stimulus in STIMULI.values():
        with tempfile.TemporaryDirectory() as scratch:
            for people, line in results(simulated_study(Path(scratch), stimulus, given), given):
                low, high = line["interval"]
                row = TITLES[line["model"]], line["features"], people, line["takes"]
                cells[row].append(f"{line['accuracy']:.0%} ({100 * low:.0f}-{100 * high:.0f})")
    print(f"{given.people} simulated people, {len(WORDS)} words. Chance is {1 / len(WORDS):.1%}.\n")
    headings = ("Model", "Features", "People", "Test takes", *STIMULI)
    print_table(headings, [(*row, *scores) for row, scores in sorted(cells.items())])


if __name__ == "__main__":
    main()
