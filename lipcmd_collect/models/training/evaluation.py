"""What a finished model says of test takes, as its ONNX file would."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.networks.calibration import CalibratedNetwork, Calibration, Embedder
from lipcmd_collect.models.scores import Outcomes, Prediction, Score, predictions
from lipcmd_collect.models.training.loop import PREDICTION_BATCH, Classifier


class Evaluation(NamedTuple):
    score: Score  # Of the likeliest word, named or not, as `bench` counts.
    answers: list[Prediction]  # With the limit.
    still_words: Collection[str]

    def outcomes(self, words: Collection[str] = ()) -> Outcomes:
        """Of the takes of those words, or of all."""
        chosen = [each for each in self.answers if not words or each.row.word in words]
        return Outcomes.of(chosen, self.still_words)

    def record(self) -> dict[str, object]:
        return self.score.record() | {"named": self.outcomes()._asdict()}


@torch.no_grad()
def evaluate(
    classifier: Classifier,
    card: ModelCard,
    calibrations: Sequence[Calibration],
    rows: Sequence[Row],
) -> Evaluation | None:
    """Among the card's words, which are the classifier's first. None with no takes."""
    if not rows:
        return None
    embedder = Embedder(classifier.learner.network, len(classifier.words))
    network = CalibratedNetwork(embedder, calibrations, len(card.words))
    batches = torch.split(torch.tensor(classifier.cache.positions(rows)), PREDICTION_BATCH)
    found = [network(classifier.batch(each)) for each in batches]
    probabilities, known = (torch.cat(each) for each in zip(*found, strict=True))
    best = [card.words[label] for label in probabilities.argmax(dim=1).tolist()]
    named = (word if is_known else "" for word, is_known in zip(best, known.tolist(), strict=True))
    return Evaluation(Score.of(predictions(rows, best)), predictions(rows, named), card.still_words)
