"""`compact-fused` beside each of its halves, on simulated words that neither signal tells apart.

The simulated talker gets two more movements here. The tongue moves behind the lips, which only the
echo shows; and the lips spread sideways, no nearer to the device, which only the camera shows.
Each of two words comes with and without each, so one signal alone can name about half of the takes.
Simulated takes test the code. They say nothing about real lips.
"""

import argparse
import os
import tempfile
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.timing import print_table
from lipcmd_collect import open_dataset
from lipcmd_collect.devices.simulator import acoustics, talker
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import features_of
from lipcmd_collect.models.scores import Score, predictions
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.worker import CORES_VARIABLE
from tests.support.footage import BOTH, make_video_study

WORDS = ["".join(each) for each in product(("hello", "map"), ("", "-tongue"), ("", "-spread"))]
TONGUE_ECHO, TONGUE_DEPTH_M, TONGUE_TRAVEL_M = 0.015, 0.02, 0.008
SPREAD = 0.7  # As a pout, reversed.
usual_mouth = talker.mouth_of


def mouth_of(participant, word, attributes, *, rng, **timing):
    base, *more = word.split("-")
    usual = usual_mouth(participant, base, attributes, rng=rng, **timing)
    steps = np.arange(usual.shifts_m.shape[1])
    onset = np.flatnonzero(usual.shifts_m.any(axis=0))[0]
    swell = np.sin(np.interp(steps, (onset, steps[-1]), (0, np.pi))) ** 2
    tongue, spread = (swell * (name in more) * rng.normal(1, 0.15) for name in ("tongue", "spread"))
    reflectors = talker.MovingMouth(
        np.append(usual.echoes, TONGUE_ECHO),
        np.append(usual.rests_m, usual.rests_m[0] + TONGUE_DEPTH_M),
        np.vstack([usual.shifts_m, TONGUE_TRAVEL_M * tongue]),
    )
    poses = usual.poses - np.outer((0, SPREAD), spread)
    return SimpleNamespace(poses=poses, _replace=reflectors._replace, **reflectors._asdict())


def scores(dataset, fold, model):
    cache = FeatureCache(dataset, dataset.rows, features_of(model), no_progress)
    classifier = Classifier(model, WORDS, cache, Distributed(torch.device("cpu")))
    Trainer(classifier, TrainOptions().recipe(model, len(fold.train)), fold.train).run(Callbacks())

    def score():
        return Score.of(predictions(fold.test, classifier.predict(fold.test)))

    yield model, " and ".join(signals := cache.input.signals), score()
    if len(signals) > 1:
        for other, part in zip(reversed(signals), cache.arrays, strict=True):
            kept, part[:] = part.copy(), 0
            yield model, f"{other} alone", score()
            part[:] = kept


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        study = make_video_study(Path(scratch), BOTH, WORDS, 10, 'view = "mouth"', seconds=2.5)
        head_on = np.repeat([[1], [0]], 4, axis=1)  # The one microphone's view of each reflector.
        with (
            patch.dict(os.environ, {CORES_VARIABLE: "1"}),  # A worker would have the usual talker.
            patch.object(talker, "mouth_of", mouth_of),
            patch.object(acoustics, "_view", lambda *path: head_on),
        ):
            simulate(study, given.people)
        fold = (dataset := open_dataset(scratch)).folds()[0]
        print(f"{len(fold.train)} simulated takes to train on and {len(fold.test)} to test.\n")
        models = ("compact", "compact-video", "compact-fused")
        rows = [row for model in models for row in scores(dataset, fold, model)]
    print_table(("Model", "Given", "Accuracy"), rows)


if __name__ == "__main__":
    main()
