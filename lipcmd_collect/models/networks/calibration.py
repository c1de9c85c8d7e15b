"""From a network's outputs to calibrated probabilities, and to whether a take is a known word.

Softmax gives any movement to one of the words. So a take is also compared with that word's
training takes, in the embedding, which is what the network's last layer reads. Its
confidence in a word is that similarity times the word's probability.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipcmd_collect.models.networks.arcface import last_layer
from lipcmd_collect.models.networks.learner import as_floats, is_present

ALWAYS, NEVER = -2.0, 2.0  # As limits: no confidence is under the one, or reaches the other.


class Embedded(NamedTuple):
    """A row for each take."""

    logits: Tensor
    embeddings: Tensor  # Of length 1.


class Embedder(nn.Module):
    """A copy of a network, which gives its embeddings too."""

    def __init__(self, network: nn.Module, words: int) -> None:
        super().__init__()
        self.body = copy.deepcopy(network)
        name, self.last = last_layer(self.body, words)
        self.body.set_submodule(name, nn.Identity())
        self.eval()

    def forward(self, parts: Sequence[Tensor]) -> Embedded:
        features = self.body(*map(as_floats, parts))
        return Embedded(self.last(features), functional.normalize(features))


class Calibration(NamedTuple):
    """It holds means over each word's takes, and no list of takes."""

    temperature: Tensor
    limits: Tensor  # For each word, the least confidence at which it is named.
    means: Tensor  # (words, width)
    centre: Tensor  # (width)
    directions: Tensor  # (directions, width): in which one word's takes differ, so they count less.
    # For each word, whether it has takes that the network was not trained on. If any has, the
    # probabilities come from the similarities, at a temperature of their own.
    by_example: Tensor
    example_temperature: Tensor

    @classmethod
    def neutral(cls, words: int, width: int) -> Self:
        """Plain softmax, which names a word for every take."""
        zeros, limits = torch.zeros(words, width), torch.full((words,), ALWAYS)
        one, none = torch.tensor(1.0), torch.zeros(words, dtype=torch.bool)
        return cls(one, limits, zeros, zeros[0], zeros[:1], none, one)

    def similarities(self, embeddings: Tensor) -> Tensor:
        """(takes, words): the cosine with each word's mean."""
        return self.whitened(embeddings) @ self.whitened(self.means).T

    def whitened(self, embeddings: Tensor) -> Tensor:
        centred = embeddings - self.centre
        return functional.normalize(centred - centred @ self.directions.T @ self.directions)

    def confidences(self, logits: Tensor, similarities: Tensor) -> Tensor:
        """(takes, words): what is held against the limits."""
        learned = (logits / self.temperature).softmax(dim=1)
        return torch.where(self.by_example, similarities, similarities * learned)

    def answer(self, takes: Embedded) -> tuple[Tensor, Tensor]:
        """The probabilities, and whether the likeliest word is named."""
        logits = takes.logits[:, : len(self.limits)]  # The rest are of words yet to be added.
        similarities = self.similarities(takes.embeddings)
        margins = self.confidences(logits, similarities) - self.limits
        scores = torch.where(
            self.by_example.float().sum() > 0,
            similarities / self.example_temperature,
            logits / self.temperature,
        )
        known = margins.gather(1, scores.argmax(dim=1, keepdim=True))[:, 0] >= 0
        return scores.softmax(dim=1), known


def signal_sets(parts: int) -> list[list[int]]:
    """The parts that an input may hold: all, or any one. Each set has its own calibration."""
    every = list(range(parts))
    return [every, *([part] for part in every if parts > 1)]


class CalibratedNetwork(nn.Module):
    """What a model's ONNX file computes. With no calibrations, it is plain softmax."""

    def __init__(self, embedder: Embedder, calibrations: Sequence[Calibration], words: int) -> None:
        super().__init__()
        neutral = Calibration.neutral(words, embedder.last.in_features)
        self.embedder, self.calibrations = embedder, list(calibrations) or [neutral]
        self.eval()

    def forward(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        takes = Embedded(*(each.cpu() for each in self.embedder(parts)))
        probabilities, known = self.calibrations[0].answer(takes)
        for part, calibration in enumerate(self.calibrations[1:]):
            others = [is_present(each).float() for at, each in enumerate(parts) if at != part]
            alone = torch.stack(others).sum(dim=0).cpu() == 0
            theirs, named = calibration.answer(takes)
            probabilities = torch.where(alone[:, None], theirs, probabilities)
            known = (alone & named) | (~alone & known)
        return probabilities, known
