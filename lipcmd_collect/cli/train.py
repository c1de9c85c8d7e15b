"""`train` and `finetune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.model_options import (
    SIMULATED,
    DataOptions,
    LearningOptions,
    NetworkOptions,
    OutOption,
    SchemeOption,
    training_callbacks,
)
from lipcmd_collect.cli.options import CommonOptions, option
from lipcmd_collect.cli.output import lines, notify
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted

if TYPE_CHECKING:
    from lipcmd_collect.models.training.runs import TrainJob, TrainResult

ResumeOption = Annotated[
    bool, typer.Option(help="Go on with the same training, if it was stopped.")
]
CheckpointOption = Annotated[int, option("N", "The time between checkpoints.", min=0)]
CHECKPOINT_SECONDS = 60
SIMULATED_BASE = "It began as a model of simulated takes, so it is marked as simulated."


def train(
    common: CommonOptions,
    source: DataOptions,
    learning: LearningOptions,
    network: NetworkOptions,
    model: Annotated[
        str | None,
        option("NAME", "A network that bench has. Default: lipreader, or compact-video for video."),
    ] = None,
    scheme: SchemeOption = "paper",
    fold: Annotated[str | None, option("NAME", "The scheme's fold.")] = None,
    out: OutOption = None,
    resume: ResumeOption = True,
    checkpoint_seconds: CheckpointOption = CHECKPOINT_SECONDS,
) -> None:
    """Train LipReader or another network, and export it."""
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models.inputs.kinds import input_of
    from lipcmd_collect.models.registry import DEFAULT_NETWORKS, NETWORKS, model_named
    from lipcmd_collect.models.selection import one_fold

    require_extra("models", "`train`")
    if model and ".py" in model.lower():
        raise UsageError(
            "`train` makes only the built-in networks.",
            "Score your own with `lipcmd-collect bench --models FILE.py:NAME`, or add it as "
            "docs/models.md describes.",
        )
    model, options = model and model_named(model, NETWORKS), learning.options()
    dataset = source.open(common)
    model = model or DEFAULT_NETWORKS[dataset.protocol.signals[0]]
    input_of(model, dataset.protocol)
    chosen = one_fold(dataset.folds(scheme), fold)
    options = network.added_to(options, dataset)

    from lipcmd_collect.models.training.distributed import process_group
    from lipcmd_collect.models.training.runs import TrainJob, train

    job = TrainJob(dataset, chosen, model, options, None, out, resume, checkpoint_seconds)
    with process_group(learning.device) as group:
        trained = train(job, group, training_callbacks(group))
    if trained and (after := trained.after):
        text = lines(
            f"Accuracy on {counted(after.score.takes, 'test take')}: {after.score}",
            f"With its limit for unknown movements: {after.outcomes()}",
        )
        _show_trained(trained, job, common, {"scheme": scheme, "processes": group.size}, text)


def finetune(
    common: CommonOptions,
    source: DataOptions,
    learning: LearningOptions,
    model: Annotated[
        Path | None, option("DIR", "The model to adapt. Default: the last that `train` made.")
    ] = None,
    shots: Annotated[int, option("N", "Takes of each word.", min=1)] = 6,
    out: OutOption = None,
    resume: ResumeOption = True,
    checkpoint_seconds: CheckpointOption = CHECKPOINT_SECONDS,
) -> None:
    """Adapt a model to a new person, distance or device, or teach it new words.

    Unless some are named, it adapts to the people and conditions that are new to the model or have
    new words or corrections, or else to the last participant.
    """
    from lipcmd_collect.extras import require_extra

    require_extra("models", "`finetune`")
    options, target = learning.options(), source.open(common, corrections=True)

    from lipcmd_collect.models.training import finetuning
    from lipcmd_collect.models.training.distributed import process_group
    from lipcmd_collect.models.training.runs import TrainJob, train

    base = finetuning.base_model(target, model)
    if not (source.participant or source.condition):
        target = finetuning.default_target(target, base)
    fold = finetuning.few_shots(target, base, shots)
    people = sorted({row.participant for row in target.rows})
    conditions = sorted({row.condition for row in target.rows})
    new = bool(len(finetuning.unseen(target, base)))
    adds = any(row.word not in base.run.card.words for row in fold.train)
    corrected = finetuning.new_corrections(target, base)
    job = TrainJob(
        target, fold, base.run.card.model, options, base, out, resume, checkpoint_seconds
    )
    with process_group(learning.device) as group:
        if group.is_main:
            notify(
                f"Adapting {base.folder.name} to {', '.join(people)} ({', '.join(conditions)})."
                + (
                    ""
                    if new or adds or corrected
                    else "\nIt has learned from them already, so expect little change."
                )
            )
            if corrected:
                notify(f"That includes {counted(len(corrected), 'newly corrected take')}.")
        trained = train(job, group, training_callbacks(group))
    if not trained:
        return
    old = base.run.card.words
    added = trained.run.card.words[len(old) :]
    record: dict[str, object] = {
        "base": str(base.folder.absolute()),
        "participants": people,
        "conditions": conditions,
        "new_to_base": new,
        "added_words": added,
        "corrected": len(corrected),
    }
    text = [f"Added: {', '.join(added)}."] if added else []
    if (before := trained.before) and (after := trained.after):
        record |= {
            "before": before.score.accuracy,
            "before_interval": before.score.interval,
            "before_named": before.outcomes()._asdict(),
            "after": after.score.accuracy,
        }
        text += [
            f"Accuracy on {counted(after.score.takes, 'test take')}",
            f"  before: {before.score}; {before.outcomes()}",
            f"  after:  {after.score}; {after.outcomes()}",
        ]
        for name, words in (("old", old), ("new", added)) if added else ():
            if any(outcomes := after.outcomes(words)):
                record[f"{name}_words_named"] = outcomes._asdict()
                text.append(f"    {name} words: {outcomes}")
    else:
        text.append("There are no test takes, so it is not scored.")
    _show_trained(trained, job, common, record, lines(*text))


def _show_trained(
    trained: "TrainResult",
    job: "TrainJob",
    common: CommonOptions,
    more: dict[str, object],
    text: str,
) -> None:
    from lipcmd_collect.models.paths import MODEL_FILE

    card, recipe = trained.run.card, trained.run.recipe
    record = {
        **card.model_dump(include={"model", "features", "dataset", "simulated", "seed"}),
        **(trained.after.record() if trained.after else {}),
        "train": recipe.takes,
        "held_out": trained.held_out,
        "epochs": recipe.epochs,
        "path": str(trained.folder.absolute()),
        "onnx": str(trained.folder.absolute() / MODEL_FILE),
    }
    simulated = SIMULATED if job.dataset.simulated else SIMULATED_BASE
    common.show(
        record | more,
        lines(text, card.simulated and simulated, f"Model: {trained.folder}"),
    )
