"""Weights and checkpoints on disk. They are safetensors files: numbers and JSON, never code."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.models.card import FORMAT, METADATA_KEY, not_a_model
from lipcmd_collect.models.networks.arcface import last_layer
from lipcmd_collect.models.networks.calibration import Calibration


class Epoch(BaseModel):
    epoch: int
    loss: float
    validation_accuracy: float | None
    validation_loss: float | None = None
    samples_a_second: float


class TrainingState(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    step: int = Field(0, ge=0)
    epochs: list[Epoch] = []
    loss: float = 0  # Summed over the present epoch so far, as are the seconds.
    seconds: float = 0
    threads: int = 0
    best: dict[str, Tensor] = Field({}, exclude=True)  # The weights that validated best.


class Checkpoint:
    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path = path
        self._every_seconds = every_seconds
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._every_seconds

    def save(
        self, learner: nn.Module, optimiser: torch.optim.Optimizer, training: TrainingState
    ) -> None:
        parts = {"weights": learner.state_dict(), "best": training.best}
        parts |= optimiser.state_dict()["state"]
        tensors = {f"{part}/{name}": each for part in parts for name, each in parts[part].items()}
        write_tensors(self.path, tensors, {METADATA_KEY: training.model_dump_json()})
        self._saved_at = time.monotonic()

    def load(self, learner: nn.Module, optimiser: torch.optim.Optimizer) -> TrainingState:
        damaged = DataError(
            f"The checkpoint {self.path} is damaged.", "Delete it, and training starts afresh."
        )
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with _reraise_as(damaged), safe_open(self.path, "pt") as file:
            training = TrainingState.model_validate_json((file.metadata() or {})[METADATA_KEY])
            for key in file.keys():  # noqa: SIM118 (it is no mapping)
                part, name = key.split("/")
                parts[part][name] = file.get_tensor(key).clone()  # Else it keeps the file open.
            learner.load_state_dict(parts.pop("weights"))
            training.best = parts.pop("best", {})
            # Fused Adam walks through memory, so a moment must be laid out as its weight is.
            state = {
                at: {
                    name: torch.empty_like(weight).copy_(each) if each.ndim else each
                    for name, each in parts[str(at)].items()
                }
                for at, weight in enumerate(learner.parameters())
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return training


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    write_durably(
        path, save({name: each.cpu().contiguous() for name, each in tensors.items()}, metadata)
    )


def read_weights(path: Path, learner: nn.Module, new_words: int = 0) -> None:
    """The outputs for the learner's last `new_words` start as the mean of the others."""
    with _reraise_as(not_a_model(path)):
        stored = load(path.read_bytes())
        for name, weight in learner.state_dict().items():
            if (old := stored[name]).shape != weight.shape and old.ndim:
                stored[name] = torch.cat([old, old.mean(0).expand(new_words, *old.shape[1:])])
        learner.load_state_dict(stored)


def write_calibrations(path: Path, calibrations: Sequence[Calibration]) -> None:
    fields = zip(Calibration._fields, zip(*calibrations, strict=True), strict=True)
    tensors = {f"{at}/{name}": t.clone() for name, each in fields for at, t in enumerate(each)}
    write_tensors(path, tensors)


def read_calibrations(path: Path, count: int, words: int, width: int) -> list[Calibration]:
    """A model of format 1 has none."""
    if not path.exists():
        return []
    with _reraise_as(not_a_model(path)):
        stored = load(path.read_bytes())
        fields = Calibration._fields
        found = [Calibration(*(stored[f"{at}/{name}"] for name in fields)) for at in range(count)]
    if any(each.means.shape != (words, width) for each in found):
        raise not_a_model(path)
    return found


def read_pretrained(path: Path, network: nn.Module, words: int) -> None:
    """Every weight but those of the last layer, which belong to another dataset's words."""
    with _reraise_as(not_a_model(path)):
        stored = load(path.read_bytes())
    last, weights = f"{last_layer(network, words)[0]}.", network.state_dict()
    for name in (name for name in weights if not name.startswith(last)):
        if (found := stored.get(f"network.{name}")) is None or found.shape != weights[name].shape:
            raise UsageError(
                f"{path.parent} is another network than this one, or reads an input of another "
                "shape.",
                "Name the network that its run.json names, with no --input-size.",
            )
        weights[name].copy_(found)


@contextmanager
def _reraise_as(error: DataError) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, RuntimeError, KeyError, ValueError):
        raise error from None
