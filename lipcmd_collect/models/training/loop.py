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
from torch.nn import functional

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError, DeviceError
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.networks.learner import Learner, as_floats
from lipcmd_collect.models.paths import WEIGHTS_FILE
from lipcmd_collect.models.registry import Network, spec_of
from lipcmd_collect.models.training.augment_video import rand_augment
from lipcmd_collect.models.training.checkpoint import (
    Checkpoint,
    Epoch,
    TrainingState,
    read_pretrained,
)
from lipcmd_collect.models.training.cuda_graph import CapturedStep
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.recipe import Recipe, TrainOptions
from lipcmd_collect.models.training.step import TrainingStep
from lipcmd_collect.models.training.threads import resume_threads
from lipcmd_collect.progress import ProgressCallback, no_progress

PREDICTION_BATCH = 32
_UNKNOWN = -100
# Of input, over a whole run. On an H100 compiling takes 50 s, and saves LipReader that much on
# 2.2 million takes.
COMPILED_VALUES = 2_200_000 * 68 * 300


@dataclass
class Callbacks:
    """How a training reports, and is asked to stop."""

    progress: ProgressCallback = no_progress
    notify: Callable[[str], None] = lambda text: None
    began: Callable[[Recipe, int], None] = lambda recipe, step: None
    epoch_ended: Callable[[Recipe, Epoch], None] = lambda recipe, epoch: None
    wants_to_stop: Callable[[], bool] = lambda: False


@dataclass
class Classifier:
    """A network that learns and names `words`, from the takes in `cache`."""

    model: Network
    words: Sequence[str]
    cache: FeatureCache
    group: Distributed
    options: TrainOptions = field(default_factory=TrainOptions)
    learner: Learner = field(init=False)

    def __post_init__(self) -> None:
        torch.manual_seed(self.options.seed)
        shape, arcface = self.cache.shape, self.options.arcface
        self.learner = Learner(self.model, shape, len(self.words), arcface=arcface)
        if folder := self.options.pretrained:
            read_pretrained(folder / WEIGHTS_FILE, self.learner.network, len(self.words))
        self.group.place(self.learner)
        self._parts = [self.group.hold(torch.from_numpy(each)) for each in self.cache.arrays]

    def batch(self, positions: Tensor) -> list[Tensor]:
        """Each part of the input, of the takes at those places in the cache."""
        on = self.group.copy_to
        return [on(each.index_select(0, on(positions, each.device))) for each in self._parts]

    @torch.no_grad()
    def logits(self, rows: Sequence[Row]) -> Tensor:
        """In float32, as the exported model runs."""
        network, positions = self.learner.eval().network, torch.tensor(self.cache.positions(rows))
        batches = map(self.batch, torch.split(positions, PREDICTION_BATCH))
        return torch.cat([network(*map(as_floats, each)) for each in batches]).cpu()

    def predict(self, rows: Sequence[Row]) -> list[str]:
        return [self.words[label] for label in self.logits(rows).argmax(1).tolist()]

    def labels(self, rows: Sequence[Row]) -> Tensor:
        """A word that it does not know has a label that the loss ignores."""
        labels = {word: label for label, word in enumerate(self.words)}
        return torch.tensor([labels.get(row.word, _UNKNOWN) for row in rows])

    def validate(self, rows: Sequence[Row]) -> tuple[float, float]:
        """The accuracy and the loss."""
        logits, labels = self.logits(rows), self.labels(rows)
        loss = functional.cross_entropy(logits, labels, ignore_index=_UNKNOWN, reduction="sum")
        return int((logits.argmax(1) == labels).sum()) / len(rows), float(loss) / len(rows)

    def weights(self) -> dict[str, Tensor]:
        return {name: each.clone() for name, each in self.learner.state_dict().items()}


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
        self._validation, self._checkpoint = validation, checkpoint
        self._positions = torch.tensor(classifier.cache.positions(train))
        self._labels = classifier.labels(train)
        learner, spec = classifier.learner, spec_of(classifier.model)
        takes = classifier.cache.input.takes
        self._step = TrainingStep(learner, spec, recipe, takes, len(classifier.words), self._group)
        self._state = TrainingState()
        if checkpoint and checkpoint.path.exists():
            self._state = checkpoint.load(learner, self._step.optimiser)
            resume_threads(self._state.threads)
        self._state.threads = torch.get_num_threads()
        self._step.loss.fill_(self._state.loss)

    def run(self, callbacks: Callbacks) -> list[Epoch]:
        """Train to the end. The classifier keeps the last weights, or the best validated."""
        recipe, state = self._recipe, self._state
        callbacks.began(recipe, state.step)
        step = self._quickest_step(callbacks.notify)
        with callbacks.progress(f"Training {recipe.model}", recipe.steps) as advance:
            advance(state.step)
            while state.step < recipe.steps:
                started = time.perf_counter()
                self._advance(step)
                if state.step % recipe.steps_per_epoch:
                    state.seconds += time.perf_counter() - started
                else:
                    callbacks.epoch_ended(recipe, self._end_epoch(started))
                advance(1)
                self._save_if_due(callbacks.wants_to_stop())
        if state.best:
            self._classifier.learner.load_state_dict(state.best)
        return state.epochs

    def _quickest_step(self, notify: Callable[[str], None]) -> Callable[..., None]:
        """Someone's own network may decide things in Python, which a replay would leave out."""
        recipe, classifier = self._recipe, self._classifier
        built_in = isinstance(spec_of(classifier.model).network, str)
        if not (self._group.is_cuda and self._group.size == 1 and built_in):
            return self._step
        values = recipe.batch_size * sum(map(math.prod, classifier.cache.input.shapes))
        if (recipe.steps - self._state.step) * values >= COMPILED_VALUES:
            notify("Compiling the network, which takes about a minute.")
            self._step.compile(notify)
        return CapturedStep(self._step, notify)

    def _advance(self, run: Callable[..., None]) -> None:
        recipe, state, group, step = self._recipe, self._state, self._group, self._step
        random = np.random.default_rng([recipe.seed, state.step, group.rank])
        torch.manual_seed(int(random.integers(2**63)))
        indices = torch.from_numpy(batch_at(recipe, state.step, group.rank, group.size))
        losses = [each.validation_loss for each in state.epochs if each.validation_loss is not None]
        step.rate.fill_(recipe.rate_at(state.step, losses))
        if recipe.mixup:
            step.mix.fill_(random.beta(recipe.mixup, recipe.mixup))
        if not self._classifier.learner.training:
            self._classifier.learner.train()
        try:
            parts = self._classifier.batch(self._positions[indices])
            if operations := recipe.randaugment:
                parts = [p if p.is_floating_point() else rand_augment(p, operations) for p in parts]
            run(group.copy_to(self._labels[indices]), *parts)
        except torch.OutOfMemoryError:
            raise DeviceError(
                f"A batch of {len(indices)} does not fit in the GPU's memory.",
                "Give a smaller --batch-size.",
            ) from None
        state.step += 1

    def _end_epoch(self, step_started: float) -> Epoch:
        recipe, state = self._recipe, self._state
        loss = self._group.mean(self._step.loss) / recipe.steps_per_epoch
        seconds = state.seconds + time.perf_counter() - step_started
        self._step.loss.zero_()
        state.seconds = 0
        if not math.isfinite(loss):
            raise DataError(
                f"Training diverged in epoch {len(state.epochs) + 1}.",
                f"Give a --learning-rate under {recipe.learning_rate:g}.",
            )
        accuracy = validation_loss = None
        if self._validation and self._group.is_main:
            accuracy, validation_loss = self._classifier.validate(self._validation)
            if all(accuracy >= (each.validation_accuracy or 0) for each in state.epochs):
                state.best = self._classifier.weights()
        epoch = Epoch(
            epoch=len(state.epochs) + 1,
            loss=loss,
            validation_accuracy=accuracy,
            validation_loss=self._group.broadcast(validation_loss),
            samples_a_second=recipe.steps_per_epoch * recipe.batch_size / seconds,
        )
        state.epochs.append(epoch)
        return epoch

    def _save_if_due(self, stopping: bool) -> None:
        if self._checkpoint and self._group.is_main and (stopping or self._checkpoint.is_due):
            self._state.loss = float(self._step.loss)
            self._checkpoint.save(self._classifier.learner, self._step.optimiser, self._state)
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
