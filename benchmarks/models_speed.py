"""Exporting features, training and recognising a word, beside librosa and plain PyTorch."""

import argparse
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import soundfile
import torch

from benchmarks.features import with_librosa
from benchmarks.study import fill, timed
from lipcmd_collect import open_dataset
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.training.augment import augment
from lipcmd_collect.models.training.runs import read_model
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.folder import Study
from tests.support.processes import COMMAND, cli_json

LIBROSA_TAKES = 40  # The loop's time for each take does not depend on how many there are.
EPOCHS = 4


def librosa_gradient(path):
    change = np.diff(with_librosa(soundfile.read(path, dtype="float32")[0]))
    margin = 300 - change.shape[1]
    return np.pad(change, ((0, 0), (margin // 2, margin - margin // 2)))


def librosa_input(path):
    gradient = torch.from_numpy(librosa_gradient(path))[None]
    rooted = gradient.sign() * gradient.abs().sqrt()
    return rooted / rooted.square().mean().sqrt()


def exporting(folder, takes):
    """Takes a second: the whole command, against the loop's features alone."""
    dataset = open_dataset(fill(folder, takes).root)
    ours = timed(*COMMAND, "features", "--study", folder, runs=2)
    paths = [folder / row.path for row in dataset.rows[:LIBROSA_TAKES]]
    theirs = min(timeit.repeat(lambda: list(map(librosa_gradient, paths)), number=1, repeat=2))
    return f"`features`, {len(dataset):,} takes", len(dataset) / ours, len(paths) / theirs, "50x"


def plain_training(dataset):
    """Takes a second for the same network, loss and augmentation, as a first script has them."""
    learner = Learner("lipreader", (1, 68, 300), len(dataset.words))
    optimiser, rates = torch.optim.Adam(learner.parameters()), []
    for _ in range(EPOCHS):
        began = time.perf_counter()
        for rows in torch.utils.data.DataLoader(dataset.rows, 16, True, collate_fn=list):
            inputs = torch.stack([librosa_input(dataset.root / row.path) for row in rows])
            optimiser.zero_grad()
            learner(
                augment(inputs, dataset.protocol), torch.tensor([row.label for row in rows])
            ).backward()
            optimiser.step()
        rates.append(len(dataset) / (time.perf_counter() - began))
    return max(rates)


def training(study):
    (line,) = cli_json("train", "--epochs", EPOCHS, "--device", "cpu", study=study)
    base = read_model(Path(line["path"]))
    ours = max(epoch.samples_a_second for epoch in base.run.epochs)
    return base.folder, (
        "Training LipReader",
        ours,
        plain_training(open_dataset(study.root).train),
        "2x",
    )


def recognising(study, folder):
    """Words a second, from the file to the probabilities, with the model loaded."""
    path = study.root / open_dataset(study.root).rows[0].path
    recognizer = Recognizer(folder, torch.get_num_threads())
    card = recognizer.card
    network = Learner("lipreader", card.input.shape, len(card.words)).network.eval()
    jobs = (
        lambda: recognizer.answer(*recognizer.read(path)),
        torch.inference_mode()(lambda: network(librosa_input(path)[None]).softmax(1).topk(3)),
    )
    turns = [[min(timeit.repeat(job, number=1, repeat=4)) for job in jobs] for _ in range(8)]
    return "Recognising a word", *(1 / np.min(turns, axis=0)), "5x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30_000, help="to export, at 82 kB each")
    with tempfile.TemporaryDirectory() as scratch:
        rows = [exporting(Path(scratch, "large"), parser.parse_args().takes)]
        simulate(study := Study.create(Path(scratch, "small"), "demo"), 2)
        folder, row = training(study)
        rows += [row, recognising(study, folder)]
    print(f"Simulated takes of 2.5 s, on the CPU. PyTorch's threads: {torch.get_num_threads()}.\n")
    print(
        "| Job | Takes a second | librosa and plain PyTorch | Ratio | Target |\n"
        + "| --- " * 5
        + "|"
    )
    for job, ours, theirs, target in rows:
        print(f"| {job} | {ours:,.1f} | {theirs:.1f} | {ours / theirs:.1f}x | {target} |")


if __name__ == "__main__":
    main()
