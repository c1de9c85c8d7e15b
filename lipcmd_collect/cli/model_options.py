"""The options that the models' commands share, and how a training is followed."""

import math
import signal
import threading
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import CommonOptions, argument, flag, option
from lipcmd_collect.cli.output import notify, progress_bar
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted

if TYPE_CHECKING:
    from lipcmd_collect.dataset.api import Dataset
    from lipcmd_collect.models.training.checkpoint import Epoch
    from lipcmd_collect.models.training.distributed import Distributed
    from lipcmd_collect.models.training.loop import Callbacks
    from lipcmd_collect.models.training.recipe import Recipe, TrainOptions
    from lipcmd_collect.signals.video.inputs import ClipSize

SIMULATED = "The takes are simulated: accuracy on them says nothing about real lips."

SIMULATED_MODEL = "It learned from simulated takes, so it cannot read real lips."
SCHEMES_HELP = (
    "paper, participants, sessions, conditions or sizes. Any may end in +validation, and "
    "participants+all tests on all of a person's takes"
)
SchemeOption = Annotated[str, option("S", f"{SCHEMES_HELP}.")]
OutOption = Annotated[Path | None, option("DIR", "The folder to write in.", file_okay=False)]
InputSizeOption = Annotated[
    str | None,
    option("FxHxW", "Video: frames, height and width, such as 12x48x48. Default: the model's own."),
]


class TorchDevice(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


@dataclass(frozen=True)
class DataOptions:
    release: Annotated[
        Path | None, argument("[RELEASE]", "A release's folder. Default: the study's takes.")
    ] = None
    participant: Annotated[
        list[str] | None, option("ID", "Only this person; repeat it for more.")
    ] = None
    condition: Annotated[list[str] | None, option("NAME", "Only this one; repeat it for more.")] = (
        None
    )

    def open(self, common: CommonOptions, *, corrections: bool = False) -> "Dataset":
        from lipcmd_collect.dataset.api import open_dataset
        from lipcmd_collect.models.selection import select_takes

        if self.release and not self.release.expanduser().exists():
            raise UsageError(
                f"There is no folder {self.release.absolute()}.",
                "Give a release's folder, such as releases/NAME-v1, or none to read the study. "
                "A model is named by an option: see --help.",
            )
        dataset = open_dataset(self.release or common.study, common.protocol)
        if corrections:
            from lipcmd_collect.models.correction_store import with_corrections

            dataset = with_corrections(dataset)
        return select_takes(dataset, self.participant or (), self.condition or ())


@dataclass(frozen=True)
class LearningOptions:
    epochs: Annotated[
        int | None, option("N", "Default: the model's own, or more for very few takes.", min=1)
    ] = None
    batch_size: Annotated[
        int | None, option("N", "Default: the model's own, or 16 to 128 by the data's size.", min=2)
    ] = None
    learning_rate: Annotated[
        float | None, option("X", "Adam's peak. Default: the model's own.")
    ] = None
    seed: Annotated[int, option("N", "It never moves the split.", min=0, max=2**32 - 1)] = 0
    device: Annotated[
        TorchDevice, typer.Option(case_sensitive=False, help="auto: a CUDA GPU if there is one.")
    ] = TorchDevice.AUTO
    randaugment: Annotated[
        int, option("N", "Video: RandAugment's operations on each take, such as 2.", min=0, max=10)
    ] = 0

    def options(self) -> "TrainOptions":
        from lipcmd_collect.models.training.recipe import TrainOptions

        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError("--learning-rate must be above 0.", "Try 0.001, or leave it out.")
        given = self.seed, self.epochs, self.batch_size, self.learning_rate
        return TrainOptions(*given, randaugment=self.randaugment)


@dataclass(frozen=True)
class NetworkOptions:
    """Of a new network. One that is fine-tuned keeps its own."""

    input_size: InputSizeOption = None
    arcface: Annotated[bool, flag("--arcface", "Learn with ArcFace's angular margin.")] = False
    pretrained: Annotated[
        Path | None, option("DIR", "Start from this model of another dataset, with new words.")
    ] = None

    def added_to(self, options: "TrainOptions", dataset: "Dataset") -> "TrainOptions":
        options = replace(options, input_size=clip_size(self.input_size), arcface=self.arcface)
        if not self.pretrained:
            return options
        from lipcmd_collect.models.training.finetuning import pretrained_model

        folder, run = pretrained_model(dataset, self.pretrained)
        size = options.input_size or run.card.input.size
        return replace(options, input_size=size, pretrained=folder)


def clip_size(typed: str | None) -> "ClipSize | None":
    from lipcmd_collect.signals.video.inputs import ClipSize

    return None if typed is None else ClipSize.parse(typed)


def training_callbacks(group: "Distributed") -> "Callbacks":
    """Progress on standard error. Alone, a first signal saves a checkpoint before it stops."""
    from lipcmd_collect.models.training.loop import Callbacks

    stop = threading.Event()

    def signalled(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    def began(recipe: "Recipe", step: int) -> None:
        if group.size == 1:  # With several, the others would leave the main one waiting.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signalled)
        processes = f", {group.size} processes" if group.size > 1 else ""
        resuming = f" Resuming at step {step:,} of {recipe.steps:,}." if step else ""
        notify(
            f"Training {recipe.model} on {counted(recipe.takes, 'take')} for "
            f"{counted(recipe.epochs, 'epoch')}, on {group.device.type} in {group.precision}"
            f"{processes}.{resuming}"
        )
        for note in group.notes:
            notify(note)

    def epoch_ended(recipe: "Recipe", epoch: "Epoch") -> None:
        accuracy = epoch.validation_accuracy
        left = (recipe.epochs - epoch.epoch) * recipe.takes / epoch.samples_a_second
        notify(
            f"Epoch {epoch.epoch:>3}/{recipe.epochs}  loss {epoch.loss:.3f}  "
            + ("" if accuracy is None else f"validation {accuracy:6.1%}  ")
            + f"{epoch.samples_a_second:,.0f} takes/s  {left // 60:.0f}:{left % 60 // 1:02.0f} left"
        )

    def wants_to_stop() -> bool:
        if stopping := stop.is_set():
            notify("Stopping at a checkpoint. The same command goes on from there.")
        return stopping

    callbacks = Callbacks(progress_bar, notify, began, epoch_ended, wants_to_stop)
    return callbacks if group.is_main else Callbacks()


def notify_left_out(takes: int) -> None:
    from lipcmd_collect.models.inputs.cache import left_out_text

    if takes:
        notify(left_out_text(takes))
