"""From a network's outputs to calibrated probabilities, and to whether a take is a known word.

Softmax gives any movement to one of the words. So a take is also compared with that word's
training takes, in the embedding, which is what the network's last layer reads.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipcmd_collect.models.networks.arcface import last_layer
from lipcmd_collect.models.networks.learner import as_floats

ALWAYS, NEVER = -2.0, 2.0  # As limits: no cosine is under the one, or reaches the other.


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
    """It holds means over takes, and nothing of any one take."""

    temperature: Tensor
    by_similarity: Tensor  # Words were added to a network that was not trained on them.
    limits: Tensor  # For each word, the least similarity at which it is named.
    means: Tensor  # (words, width)
    centre: Tensor  # (width)
    directions: Tensor  # (directions, width): in which one word's takes differ, so they count less.

    @classmethod
    def neutral(cls, words: int, width: int) -> Self:
        """Plain softmax, which names a word for every take."""
        zeros, limits = torch.zeros(words, width), torch.full((words,), ALWAYS)
        return cls(torch.tensor(1.0), torch.tensor(False), limits, zeros, zeros[0], zeros[:1])

    def similarities(self, embeddings: Tensor) -> Tensor:
        """(takes, words): the cosine with each word's mean."""
        return self.whitened(embeddings) @ self.whitened(self.means).T

    def whitened(self, embeddings: Tensor) -> Tensor:
        centred = embeddings - self.centre
        return functional.normalize(centred - centred @ self.directions.T @ self.directions)

    def logits(self, takes: Embedded) -> Tensor:
        """Before the temperature. A network may have outputs for words that are yet to be added."""
        own = takes.logits[:, : len(self.limits)]
        return torch.where(self.by_similarity, self.similarities(takes.embeddings), own)

    def answer(self, takes: Embedded) -> tuple[Tensor, Tensor]:
        """The probabilities, and whether the likeliest word is named."""
        logits = self.logits(takes)
        margins = self.similarities(takes.embeddings) - self.limits
        known = margins.gather(1, logits.argmax(dim=1, keepdim=True))[:, 0] >= 0
        return (logits / self.temperature).softmax(dim=1), known


def signal_sets(parts: int) -> list[list[int]]:
    """The parts that an input may hold: all, or any one. Each set has its own calibration."""
    every = list(range(parts))
    return [every, *([part] for part in every if parts > 1)]


def is_present(part: Tensor) -> Tensor:
    """For each take. A part whose signal is missing is all zeros."""
    return part.flatten(1).float().abs().amax(dim=1) > 0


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
