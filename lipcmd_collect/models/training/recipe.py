"""How long and how fast a network learns. What is left open follows the data's size."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from lipcmd_collect.models.registry import Method, Network, spec_of
from lipcmd_collect.signals.video.inputs import ClipSize

MIN_STEPS = 60  # With fewer, Adam and batch normalisation have not settled.
PATIENCE = 5  # Epochs with no lower validation loss, after which the rate is halved.
_BATCH_TAKES = (16, 128)
_BATCHES_PER_EPOCH = 64  # The batch grows with the data, so that a GPU is kept busy.
_FINE_TUNING = 0.3  # Of the learning rate.


@dataclass(frozen=True, kw_only=True)
class Recipe(Method):
    """A method with nothing left open. `batch_size` is over all processes."""

    model: str
    seed: int
    takes: int
    randaugment: int = 0  # Its operations on each take.
    arcface: bool = False

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.takes / self.batch_size)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def rate_at(self, step: int, validation_losses: Sequence[float] = ()) -> float:
        """A straight rise; then half a cosine down to nothing, or halved on each plateau."""
        rate = self.learning_rate * min(1, (step + 1) / (self.warm_up * self.steps or 1))
        if self.schedule == "plateau":
            return rate * 0.5 ** _plateaus(validation_losses)
        return rate * (1 + math.cos(math.pi * step / self.steps)) / 2


def _plateaus(losses: Sequence[float]) -> int:
    best, waited, plateaus = math.inf, 0, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited == PATIENCE:
            waited, plateaus = 0, plateaus + 1
    return plateaus


@dataclass(frozen=True)
class TrainOptions:
    seed: int = 0
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    input_size: ClipSize | None = None  # Of video.
    randaugment: int = 0
    arcface: bool = False
    pretrained: Path | None = None  # A model's folder, whose weights the network starts from.

    def recipe(self, model: Network, takes: int, *, fine_tuning: bool = False) -> Recipe:
        spec, (least, most) = spec_of(model), _BATCH_TAKES
        method, by_size = spec.method, min(max(least, takes // _BATCHES_PER_EPOCH), most)
        batch_size = min(self.batch_size or method.batch_size or by_size, takes)
        epochs = max(method.epochs, math.ceil(MIN_STEPS / math.ceil(takes / batch_size)))
        rate = method.learning_rate * (_FINE_TUNING if fine_tuning else 1)
        method = replace(
            method,
            epochs=self.epochs or epochs,
            batch_size=batch_size,
            learning_rate=self.learning_rate or rate,
            schedule="cosine" if fine_tuning else method.schedule,  # It has no validation takes.
        )
        return Recipe(
            **asdict(method),
            model=model if isinstance(model, str) else spec.title,
            seed=self.seed,
            takes=takes,
            randaugment=self.randaugment,
            arcface=self.arcface,
        )

    def for_shots(self) -> "TrainOptions":
        """`finetune`'s defaults, for a network that was trained with these options."""
        return replace(self, epochs=None, batch_size=None, learning_rate=None)
