"""The training loop. It is given training and validation takes, and never sees a test take.

Each step draws its randomness from the seed and its own number, so a run that is resumed ends
with the same weights as one that was never stopped.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError, DeviceError
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.training.augment import augment
from lipcmd_collect.models.training.checkpoint import Checkpoint, Epoch, TrainingState
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.recipe import Recipe
from lipcmd_collect.progress import ProgressCallback, no_progress

_PREDICTION_BATCH = 32


@dataclass
class Callbacks:
    """How a training reports, and is asked to stop."""

    progress: ProgressCallback = no_progress
    began: Callable[[Recipe, int], None] = lambda recipe, step: None
    epoch_ended: Callable[[Recipe, Epoch], None] = lambda recipe, epoch: None
    wants_to_stop: Callable[[], bool] = lambda: False


@dataclass
class Classifier:
    """A network that learns and names `words`, from the takes in `cache`."""

    model: str
    words: Sequence[str]
    cache: FeatureCache
    group: Distributed
    seed: int
    learner: Learner = field(init=False)

    def __post_init__(self) -> None:
        torch.manual_seed(self.seed)
        self.learner = Learner(self.model, self.cache.shape, len(self.words))
        self.learner.to(self.group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def inputs(self, rows: Sequence[Row]) -> Tensor:
        return self.on_device(torch.from_numpy(self.cache[rows])).float()

    def on_device(self, values: Tensor) -> Tensor:
        if self.group.device.type == "cuda":  # Pinned, the copy does not wait for the last step.
            values = values.pin_memory()
        return values.to(self.group.device, non_blocking=True)

    @torch.no_grad()
    def predict(self, rows: Sequence[Row]) -> list[str]:
        """In float32, as the exported model runs."""
        network, labels = self.learner.eval().network, []
        for start in range(0, len(rows), _PREDICTION_BATCH):
            labels += (
                network(self.inputs(rows[start : start + _PREDICTION_BATCH])).argmax(1).tolist()
            )
        return [self.words[label] for label in labels]

    def weights(self) -> dict[str, Tensor]:
        return {name: each.clone() for name, each in self.learner.state_dict().items()}

    def accuracy(self, rows: Sequence[Row]) -> float:
        return float(np.mean(np.array(self.predict(rows)) == [row.word for row in rows]))


class Trainer:
    def __init__(
        self,
        classifier: Classifier,
        recipe: Recipe,
        train: Sequence[Row],
        validation: Sequence[Row] = (),
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._classifier, self._recipe, self._group = classifier, recipe, classifier.group
        self._train, self._validation, self._checkpoint = train, validation, checkpoint
        labels = {word: label for label, word in enumerate(classifier.words)}
        self._labels = torch.tensor([labels[row.word] for row in train])
        self._optimiser = torch.optim.Adam(classifier.learner.parameters(), fused=True)
        self._state = TrainingState()
        if checkpoint and checkpoint.path.exists():
            self._state = checkpoint.load(classifier.learner, self._optimiser)
        self._model = self._group.wrap(classifier.learner)
        self._loss = torch.tensor(float(self._state.loss), device=self._group.device)

    def run(self, callbacks: Callbacks) -> list[Epoch]:
        """Train to the end. The classifier keeps the last weights, or the best validated."""
        recipe, state = self._recipe, self._state
        callbacks.began(recipe, state.step)
        with callbacks.progress(f"Training {recipe.model}", recipe.steps) as advance:
            advance(state.step)
            while state.step < recipe.steps:
                started = time.perf_counter()
                self._step()
                if state.step % recipe.steps_per_epoch:
                    state.seconds += time.perf_counter() - started
                else:
                    callbacks.epoch_ended(recipe, self._end_epoch(started))
                advance(1)
                self._save_if_due(callbacks.wants_to_stop())
        if state.best:
            self._classifier.learner.load_state_dict(state.best)
        return state.epochs

    def _step(self) -> None:
        recipe, step, group = self._recipe, self._state.step, self._group
        torch.manual_seed(
            int(np.random.default_rng([recipe.seed, step, group.rank]).integers(2**63))
        )
        indices = batch_at(recipe, step, group.rank, group.size)
        inputs = self._classifier.inputs([self._train[at] for at in indices])
        inputs = augment(inputs, self._classifier.cache.audio)
        self._optimiser.param_groups[0]["lr"] = recipe.rate_at(step)
        self._optimiser.zero_grad()
        try:
            with group.autocast():
                loss = self._model.train()(
                    inputs, self._classifier.on_device(self._labels[indices])
                )
            loss.backward()
            self._optimiser.step()
        except torch.OutOfMemoryError:
            raise DeviceError(
                f"A batch of {len(indices)} does not fit in the GPU's memory.",
                "Give a smaller --batch-size.",
            ) from None
        self._loss += loss.detach()  # Reading it at each step would stall a GPU.
        self._state.step += 1

    def _end_epoch(self, step_started: float) -> Epoch:
        recipe, state = self._recipe, self._state
        loss = self._group.mean(self._loss) / recipe.steps_per_epoch
        seconds = state.seconds + time.perf_counter() - step_started
        self._loss.zero_()
        state.seconds = 0
        if not math.isfinite(loss):
            raise DataError(
                f"Training diverged in epoch {len(state.epochs) + 1}.",
                f"Give a --learning-rate under {recipe.learning_rate:g}.",
            )
        accuracy = None
        if self._validation and self._group.is_main:
            accuracy = self._classifier.accuracy(self._validation)
            if all(accuracy >= (each.validation_accuracy or 0) for each in state.epochs):
                state.best = self._classifier.weights()
        epoch = Epoch(
            epoch=len(state.epochs) + 1,
            loss=loss,
            validation_accuracy=accuracy,
            samples_a_second=recipe.steps_per_epoch * recipe.batch_size / seconds,
        )
        state.epochs.append(epoch)
        return epoch

    def _save_if_due(self, stopping: bool) -> None:
        if self._checkpoint and self._group.is_main and (stopping or self._checkpoint.is_due):
            self._state.loss = float(self._loss)
            self._checkpoint.save(self._classifier.learner, self._optimiser, self._state)
        if stopping:
            raise KeyboardInterrupt


def batch_at(recipe: Recipe, step: int, rank: int, size: int) -> NDArray[np.intp]:
    """One process's share of a step's takes. An epoch's last batch is filled from its first."""
    epoch, batch = divmod(step, recipe.steps_per_epoch)
    share = math.ceil(recipe.batch_size / size)
    indices = batch * recipe.batch_size + rank * share + np.arange(share)
    return _order(recipe.seed, epoch, recipe.takes).take(indices, mode="wrap")


@lru_cache(maxsize=1)
def _order(seed: int, epoch: int, takes: int) -> NDArray[np.intp]:
    return np.random.default_rng([seed, epoch]).permutation(takes)
