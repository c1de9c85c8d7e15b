"""How long and how fast a network learns. What the user leaves open follows the data's size."""

import math
from dataclasses import dataclass

from lipcmd_collect.models.registry import NETWORKS

EPOCHS = 30  # The paper's thirtyfold enlarged set, seen once.
MIN_STEPS = 60  # With fewer, Adam and batch normalisation have not settled.
_BATCH_TAKES = (16, 128)
_BATCHES_PER_EPOCH = 64  # The batch grows with the data, so that a GPU is kept busy.
_WARM_UP = 0.1  # Of the steps.
_FINE_TUNING = 0.3  # Of the learning rate.


@dataclass(frozen=True)
class Recipe:
    model: str
    seed: int
    takes: int
    epochs: int
    batch_size: int  # Over all processes.
    learning_rate: float

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.takes / self.batch_size)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def rate_at(self, step: int) -> float:
        """A straight rise, then half a cosine down to nothing."""
        rise = min(1, (step + 1) / (_WARM_UP * self.steps))
        return self.learning_rate * rise * (1 + math.cos(math.pi * step / self.steps)) / 2


@dataclass(frozen=True)
class TrainOptions:
    seed: int = 0
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None

    def recipe(self, model: str, takes: int, *, fine_tuning: bool = False) -> Recipe:
        least, most = _BATCH_TAKES
        batch_size = self.batch_size or min(max(least, takes // _BATCHES_PER_EPOCH), most)
        batch_size = min(batch_size, takes)
        epochs = max(EPOCHS, math.ceil(MIN_STEPS / math.ceil(takes / batch_size)))
        rate = NETWORKS[model].learning_rate * (_FINE_TUNING if fine_tuning else 1)
        return Recipe(
            model, self.seed, takes, self.epochs or epochs, batch_size, self.learning_rate or rate
        )
