"""Exports against `recognize`: `python -m benchmarks.export [--real FOLDER] [--keep DIR]`.

Each model learns a few simulated words under each stimulus, and is compared with its export on
every test take. The models of one tone are also compared on FOLDER's recordings of a 20 kHz tone.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table, timed
from lipcmd_collect import open_dataset
from lipcmd_collect.models.exporting import export_model
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.folder import Study
from tests.support.exports import run, session_of
from tests.support.processes import COMMAND
from tests.support.stimuli import study_with
from tests.support.studies import make_study

WORDS, REPETITIONS, SECONDS = ("help", "up", "music", "good bye"), 20, 2.0
SPLIT = "[split]\ntest_fraction = 0.7\n"
STIMULI = {
    "mini": "One tone",
    "tone": "One tone, two microphones",
    "tones": "Five tones, two microphones",
    "sweeps": "Two sweeps, two microphones",
    "waveform": "Two codes, two microphones",
}


def simulated_study(root, kind):
    if root.exists():
        return Study(root, kind)
    if kind == "mini":
        study = make_study(root, WORDS, REPETITIONS, SECONDS, SPLIT)
    else:
        study = study_with(root, kind, WORDS, REPETITIONS, SECONDS, SPLIT)
    simulate(study, 1)
    return study


def compare(model, exported, paths):
    recognizer, session = Recognizer(model, threads=1), session_of(exported)
    errors, same, named, milliseconds = [], 0, 0, []
    for path in paths:
        held, verdict = recognizer.read(path)
        began = time.process_time()
        (found,), (known,) = run(session, held["audio"])
        milliseconds.append(1000 * (time.process_time() - began))
        errors.append(np.abs(found - recognizer.probabilities(held["audio"])).max())
        same += known == recognizer.answer(held, verdict).known
        named += known
    size = f"{exported.stat().st_size / 1e6:.1f}"
    return len(paths), f"{max(errors):.1e}", same, named, f"{np.median(milliseconds):.1f}", size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--keep", type=Path, help="Keep the studies and models here, or use them.")
    parser.add_argument("--models", default="compact,lipreader")
    parser.add_argument("--epochs", type=int, default=20)
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for kind, title in STIMULI.items():
            study = simulated_study((given.keep or Path(scratch)) / kind, kind)
            dataset = open_dataset(study.root, kind)
            takes = {title: [dataset.root / row.path for row in dataset.folds()[0].test]}
            if given.real and kind == "mini":
                takes["One tone, real recordings"] = sorted(given.real.rglob("*.wav"))
            for name in given.models.split(","):
                if not ((model := study.root / "models" / name) / "model.onnx").exists():
                    options = ("--epochs", given.epochs, "--batch-size", 8, "--out", model)
                    where = ("--study", study.root, "--protocol", kind)
                    timed(*COMMAND, "train", "--model", name, *options, *where)
                exported = export_model(model, Path(scratch) / f"{kind}-{name}")
                rows += [(of, name, *compare(model, exported, takes[of])) for of in takes]
    headings = "Takes", "Largest difference", "Same `known`", "Known", "CPU ms", "MB"
    print_table(("Stimulus", "Model", *headings), rows)


if __name__ == "__main__":
    main()
