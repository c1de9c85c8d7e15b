"""The paper's pipeline, from features to a trained model."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.bench import bench
from lipcmd_collect.cli.model_options import (
    SIMULATED,
    DataOptions,
    LearningOptions,
    OutOption,
    SchemeOption,
    training_callbacks,
)
from lipcmd_collect.cli.option_groups import with_option_groups
from lipcmd_collect.cli.options import JsonOption
from lipcmd_collect.cli.output import count, notify, progress_bar, show
from lipcmd_collect.cli.recognize import recognize

if TYPE_CHECKING:
    from lipcmd_collect.models.training.runs import TrainResult

ResumeOption = Annotated[
    bool, typer.Option(help="Go on with the same training, if it was stopped.")
]
CheckpointOption = Annotated[
    int, typer.Option(metavar="N", min=0, help="The time between checkpoints.")
]
CHECKPOINT_SECONDS = 60


class FeatureKind(StrEnum):
    GRADIENT = "gradient"
    FREQUENCY = "frequency"
    BASEBAND = "baseband"


@with_option_groups
def features(
    source: DataOptions,
    kind: Annotated[
        FeatureKind,
        typer.Option(case_sensitive=False, help="68 x 300, 485, or 2 x 600 numbers a take."),
    ] = FeatureKind.GRADIENT,
    out: OutOption = None,
    json: JsonOption = False,
) -> None:
    """Export the gradient matrices and labels as NumPy files."""
    from lipcmd_collect.models.inputs.export import FILES, export_features

    dataset = source.open()
    folder, shape = export_features(dataset, kind.value, out, progress_bar)
    takes = count(shape[0], "simulated take" if dataset.simulated else "take")
    show(
        json,
        {
            "path": str(folder.absolute()),
            "kind": kind,
            "takes": shape[0],
            "shape": shape,
            "dataset": dataset.name,
            "simulated": dataset.simulated,
        },
        f"Wrote the {kind} features of {takes}, {' x '.join(map(str, shape[1:]))} each, to\n"
        f"{folder}: {', '.join(FILES)}",
    )


@with_option_groups
def train(
    source: DataOptions,
    learning: LearningOptions,
    model: Annotated[
        str,
        typer.Option(metavar="NAME", help="lipreader, compact, or another network that bench has."),
    ] = "lipreader",
    scheme: SchemeOption = "paper",
    fold: Annotated[str | None, typer.Option(metavar="NAME", help="The scheme's fold.")] = None,
    out: OutOption = None,
    resume: ResumeOption = True,
    checkpoint_seconds: CheckpointOption = CHECKPOINT_SECONDS,
    json: JsonOption = False,
) -> None:
    """Train LipReader or another network, and export it."""
    from lipcmd_collect.models.extras import require_extra
    from lipcmd_collect.models.registry import NETWORKS, model_named
    from lipcmd_collect.models.selection import one_fold

    require_extra("models", "train")
    model, options, dataset = model_named(model, NETWORKS), learning.options(), source.open()
    chosen = one_fold(dataset.folds(scheme), fold)

    from lipcmd_collect.models.training.distributed import process_group
    from lipcmd_collect.models.training.runs import TrainJob, train

    job = TrainJob(dataset, chosen, model, options, None, out, resume, checkpoint_seconds)
    with process_group(learning.device) as group:
        trained = train(job, group, training_callbacks(group))
    if trained:
        text = f"Accuracy on {count(trained.after.takes, 'test take')}: {trained.after}"
        _show_trained(trained, json, {"scheme": scheme, "processes": group.size}, text)


@with_option_groups
def finetune(
    source: DataOptions,
    learning: LearningOptions,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The model to adapt. Default: the last that `train` made."
        ),
    ] = None,
    shots: Annotated[int, typer.Option(metavar="N", min=1, help="Takes of each word.")] = 6,
    out: OutOption = None,
    resume: ResumeOption = True,
    checkpoint_seconds: CheckpointOption = CHECKPOINT_SECONDS,
    json: JsonOption = False,
) -> None:
    """Adapt a model to a new person, distance or device.

    Unless some are named, it adapts to the people and conditions that are new to the model, or
    else to the last participant.
    """
    from lipcmd_collect.models.extras import require_extra

    require_extra("models", "finetune")
    options, target = learning.options(), source.open()

    from lipcmd_collect.models import paths
    from lipcmd_collect.models.training import finetuning
    from lipcmd_collect.models.training.distributed import process_group
    from lipcmd_collect.models.training.runs import TrainJob, read_model, train

    named = model and paths.find_model(paths.output_dir(target, "models"), None, model)
    base = read_model(named) if named else finetuning.newest_base(target)
    if not (source.participant or source.condition):
        target = finetuning.default_target(target, base)
    fold = finetuning.few_shots(target, base, shots)
    people = sorted({row.participant for row in target.rows})
    conditions = sorted({row.condition for row in target.rows})
    new = bool(len(finetuning.unseen(target, base)))
    job = TrainJob(
        target, fold, base.run.card.model, options, base, out, resume, checkpoint_seconds
    )
    with process_group(learning.device) as group:
        if group.is_main:
            notify(
                f"Adapting {base.folder.name} to {', '.join(people)} ({', '.join(conditions)})."
                + "\nIt has learned from them already, so expect little change." * (not new)
            )
        trained = train(job, group, training_callbacks(group))
    if trained and trained.before:
        record = {
            "before": trained.before.accuracy,
            "before_interval": trained.before.interval,
            "after": trained.after.accuracy,
            "base": str(base.folder.absolute()),
            "participants": people,
            "conditions": conditions,
            "new_to_base": new,
        }
        text = (
            f"Accuracy on {count(trained.after.takes, 'test take')}\n"
            f"  before: {trained.before}\n  after:  {trained.after}"
        )
        _show_trained(trained, json, record, text)


def _show_trained(
    trained: "TrainResult", as_json: bool, more: dict[str, object], text: str
) -> None:
    from lipcmd_collect.models.paths import MODEL_FILE

    card, recipe = trained.run.card, trained.run.recipe
    record = {
        **card.model_dump(include={"model", "features", "dataset", "simulated", "seed"}),
        **trained.after.record(),
        "train": recipe.takes,
        "epochs": recipe.epochs,
        "path": str(trained.folder.absolute()),
        "onnx": str(trained.folder.absolute() / MODEL_FILE),
    }
    show(
        as_json,
        record | more,
        f"{text}\n" + f"{SIMULATED}\n" * card.simulated + f"Model: {trained.folder}",
    )


COMMANDS = (features, bench, train, finetune, recognize)
