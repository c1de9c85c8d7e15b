"""How often models name their own words and other movements, and how well they add words.

python -m benchmarks.unknown_words simulated [--gestures FOLDER] [--seed N] [--model NAME]
python -m benchmarks.unknown_words grid FOLDER

`simulated` trains on 20 words, and its figures say nothing about real lips. `--gestures` holds
real recordings of other movements. `grid` trains on five digits of FOLDER/digits.csv.
Every answer is the ONNX file's, on takes that the model was neither trained nor calibrated on.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors.numpy import load_file

from benchmarks.timing import print_table
from lipcmd_collect import open_dataset
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.scores import Outcomes, predictions
from lipcmd_collect.models.training.distributed import single_process
from lipcmd_collect.models.training.finetuning import few_shots
from lipcmd_collect.models.training.loop import Callbacks
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.runs import CALIBRATION_FILE, TrainJob, read_model, train
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.folder import Study
from tests.support.processes import COMMAND

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
HEADINGS = ("Model", "Takes", "Number", "Named rightly", "Named wrongly", "Refused")
BINS = 10


class Model:
    def __init__(self, dataset, fold, name, out, epochs=None, base=None):
        if not (out / "model.onnx").exists():
            job = TrainJob(dataset, fold, name, TrainOptions(epochs=epochs), base, out)
            train(job, single_process("auto", "train"), Callbacks())
        self.dataset, self.folder, self.card = dataset, out, Recognizer(out).card
        self._session = onnxruntime.InferenceSession(out / "model.onnx")

    def outputs(self, rows):
        parts = (self.card.input.read(self.dataset, row) for row in rows)
        found = [self._session.run(None, {"features": each[None]}) for (each,) in parts]
        return [np.concatenate(each) for each in zip(*found, strict=True)]

    def row(self, takes, rows):
        probabilities, known = self.outputs(rows)
        words = np.where(known, np.take(self.card.words, probabilities.argmax(axis=1)), "")
        shares = (f"{n / len(rows):.1%}" for n in Outcomes.of(predictions(rows, words.tolist())))
        return self.folder.name, takes, len(rows), *shares

    def calibration(self, takes, rows):
        """The expected calibration error and the log loss, without and with the temperature."""
        after = self.outputs(rows)[0].astype(float)
        before = after ** load_file(self.folder / CALIBRATION_FILE)["0/temperature"]
        before /= before.sum(axis=1, keepdims=True)
        labels = np.array([self.card.words.index(row.word) for row in rows])
        errors = [f"{calibration_error(each, labels):.3f}" for each in (before, after)]
        losses = [-np.log(each[np.arange(len(rows)), labels]).mean() for each in (before, after)]
        return self.folder.name, takes, *errors, *(f"{each:.3f}" for each in losses)


def calibration_error(probabilities, labels):
    best = probabilities.max(axis=1)
    bins = np.minimum(best * BINS, BINS - 1).astype(int)
    gaps = np.bincount(bins, best - (probabilities.argmax(axis=1) == labels))
    return np.abs(gaps).sum() / len(labels)


def chosen(dataset, words, people=None):
    rows = (row for row in dataset.rows if row.word in words)
    return dataset.subset(row for row in rows if not people or row.participant in people)


def simulated(given, root):
    """The 50 words of `lipcmd` are drawn into 20 known, 5 to add and 25 unknown."""
    study = Study.create(root, "lipcmd")
    text = study.protocol_path.read_text("utf-8")
    study.protocol_path.write_text(text.replace("repetitions = 30", "repetitions = 15"), "utf-8")
    simulate(Study(root, "lipcmd"), 5, given.seed)
    dataset = open_dataset(root)
    words = np.random.default_rng(given.seed).permutation(dataset.words).tolist()
    old, added, unknown = words[:20], words[20:25], words[25:]
    people, strangers = ["sim01", "sim02", "sim03"], ["sim04", "sim05"]

    def tests(words, people):
        return chosen(dataset, words, people).test.rows

    def tuned(name, words, person, shots):
        saved, target = read_model(base.folder), chosen(dataset, words, [person])
        fold = few_shots(target, saved, shots)
        return Model(dataset, fold, given.model, root / name, base=saved)

    (fold,) = chosen(dataset, old, people).folds()
    base = Model(dataset, fold, given.model, root / "36 takes a word", given.epochs)
    few = few_shots(chosen(dataset, old, people[:1]), read_model(base.folder), 4)
    small = Model(dataset, few, given.model, root / "4 takes a word")
    for model, own in ((base, people), (small, people[:1])):
        yield model.row("Its words", tests(old, own))
        yield model.row("Unknown words", tests(unknown, own))
        yield model.row("Its words, new people", tests(old, strangers))
        yield model.calibration("Its people", tests(old, own))
        yield model.calibration("New people", tests(old, strangers))
    adapted = tuned("Tuned to a new person, 6 takes", old, strangers[0], 6)
    yield base.row("Its words, that person", tests(old, strangers[:1]))
    yield adapted.row("Its words, that person", tests(old, strangers[:1]))
    yield adapted.row("Unknown words", tests(unknown, strangers[:1]))
    for name, words, shots in (
        ("5 words added, 6 takes of all 25", old + added, 6),
        ("5 words added, 6 takes of those", added, 6),
        ("5 words added, 1 take of those", added, 1),
    ):
        model, saved = tuned(name, words, people[0], shots), read_model(root / name)
        fresh = [r for r in chosen(dataset, added, people[:1]).rows if r.id not in saved.run.takes]
        yield model.row("New words", fresh)
        yield model.row("Old words", tests(old, people[:1]))
        yield model.row("Old words, the other people", tests(old, people[1:]))
        yield model.row("Unknown words", tests(unknown, people[:1]))
    if given.gestures:
        recognizer, files = Recognizer(base.folder), sorted(given.gestures.rglob("*.wav"))
        answers = [recognizer.answer(*recognizer.read(path)) for path in files]
        named, moved = (sum(bool(each[at]) for each in answers) for at in (1, 0))
        takes = f"Real gestures, {moved} with movement"
        yield base.folder.name, takes, len(files), 0, named, len(files) - named


def grid(given, root):
    """Each half of the digits is the known one in turn."""
    if not (protocol := root / "protocols/digits.toml").exists():
        Study.create(root)
        words = json.dumps(DIGITS)
        protocol.write_text(f'words = {words}\nrepetitions = 50\nsignals = ["video"]\n')
        command = [*COMMAND, "import", given.folder, "--table", given.folder / "digits.csv"]
        command += ["--context", "0.2", "--participant", "p01", "--consent", "record"]
        command += ["--covers", "video", "--study", root, "--protocol", "digits"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    dataset = open_dataset(root, "digits").with_mouths()
    for own, others in ((DIGITS[:5], DIGITS[5:]), (DIGITS[5:], DIGITS[:5])):
        (fold,) = chosen(dataset, own).folds()
        model = Model(dataset, fold, "compact-video", root / f"{own[0]} to {own[-1]}")
        yield model.row("Its digits", fold.test)
        yield model.row("The other digits", chosen(dataset, others).rows)
        yield model.calibration("Its digits", fold.test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("takes", choices=("simulated", "grid"))
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--gestures", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--model", default="compact")
    parser.add_argument("--epochs", type=int, help="of the first model")
    parser.add_argument("--study", type=Path, help="Keep the takes and models here, or reuse them.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = simulated if given.takes == "simulated" else grid
        rows = list(run(given, given.study or Path(scratch)))
    print_table(HEADINGS, [row for row in rows if isinstance(row[2], int)])
    print()
    headings = ("Calibration error before", "After", "Log loss before", "After")
    print_table((*HEADINGS[:2], *headings), [row for row in rows if isinstance(row[2], str)])


if __name__ == "__main__":
    main()
