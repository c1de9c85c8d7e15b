"""Choosing what a model is fine-tuned on: the paper's section 6."""

from dataclasses import replace
from pathlib import Path

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release.layout import protocol_of
from lipcmd_collect.dataset.schemes import PAPER, Fold
from lipcmd_collect.errors import DataError
from lipcmd_collect.models import paths
from lipcmd_collect.models.inputs.kinds import input_of
from lipcmd_collect.models.training.runs import SavedModel, read_model
from lipcmd_collect.names import counted
from lipcmd_collect.protocol.split_rule import SplitRule, digest
from lipcmd_collect.signals.acoustic.stimulus import Stimulus, Tones
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.records import UNPROMPTED, fingerprint


def base_model(dataset: Dataset, typed: Path | None) -> SavedModel:
    """By default the protocol's newest untuned one, or each person's would build on the last."""
    models = paths.output_dir(dataset, "models")
    protocol = dataset.name if dataset.root == dataset.study_root else protocol_of(dataset.name)
    own = paths.finished_models(models, protocol)
    if typed:
        base = read_model(paths.find_model(models, protocol, typed))
    # An ONNX file alone may have been copied here, to recognise with.
    elif found := [f for f in own if (f / paths.RUN_FILE).exists() and not paths.is_tuned(f)]:
        base = read_model(found[0])
    else:
        raise paths.no_model(models, protocol)
    _refuse_recalled(dataset, base)
    _refuse_other_signal(dataset, base)
    return base


def pretrained_model(dataset: Dataset, typed: Path) -> SavedModel:
    """A model to start from. It must know none of these takes, any of which a fold may test."""
    base = read_model(paths.find_model(paths.output_dir(dataset, "models"), None, typed))
    _refuse_recalled(dataset, base)
    if known := learned(dataset, base):
        raise DataError(
            f"{base.folder} has learned from {counted(len(known), 'take')} of {dataset.name}.",
            "Give --pretrained a model of another dataset, or adapt this one with `finetune`.",
        )
    return base


def _refuse_recalled(dataset: Dataset, base: SavedModel) -> None:
    """A model may lie in another study than the takes."""
    for root in filter(None, (dataset.study_root, base.folder.resolve().parent.parent)):
        if gone := paths.withdrawn_from(root, base.folder):
            raise DataError(
                f"{base.folder} learned from {', '.join(gone)}, who has withdrawn, so it is "
                "recalled.",
                "Make another with `lipcmd-collect train`, and fine-tune that.",
            )


def learned(dataset: Dataset, base: SavedModel) -> set[str]:
    """The ids of the takes that a model has learned from, whatever they have been called since."""
    ids, marks = set(base.run.takes), set(base.run.fingerprints)
    rule, root = SplitRule(dataset.protocol.split), dataset.study_root
    found = {row.id for row in dataset.rows if row.id in ids or fingerprint(row.sha256) in marks}
    for name, condition in base.run.seen:
        theirs = Provenance.of_names(Study(root), [name]) if root else Provenance()
        found.update(
            row.id
            for row in dataset.rows
            if (row.participant == name or row.id.partition(".")[0] in theirs.sessions)
            and row.condition == condition
            and row.repetition != UNPROMPTED  # Format 1 had no corrections.
            and not rule.is_test(name, row.slot)
        )
    return found


def unseen(dataset: Dataset, base: SavedModel) -> Dataset:
    """The takes of the people and conditions that the model has not learned from."""
    ids = learned(dataset, base)
    seen = {(row.participant, row.condition) for row in dataset.rows if row.id in ids}
    return dataset.subset(
        row for row in dataset.rows if (row.participant, row.condition) not in seen
    )


def new_corrections(dataset: Dataset, base: SavedModel) -> list[Row]:
    """The takes that were corrected in `recognize`, and that the model has not learned from."""
    ids = learned(dataset, base)
    return [row for row in dataset.rows if row.repetition == UNPROMPTED and row.id not in ids]


def default_target(dataset: Dataset, base: SavedModel) -> Dataset:
    """The people and conditions that are new to the model or have words or corrections that are, or
    else the last participant."""
    words = set(base.run.card.words)
    rows = [*unseen(dataset, base).rows, *(row for row in dataset.rows if row.word not in words)]
    rows += new_corrections(dataset, base)
    if new := {(row.participant, row.condition) for row in rows}:
        return dataset.subset(r for r in dataset.rows if (r.participant, r.condition) in new)
    return dataset.subset(
        row for row in dataset.rows if row.participant == dataset.rows[-1].participant
    )


def few_shots(target: Dataset, base: SavedModel, shots: int) -> Fold:
    """The first training takes of each word by digest, any corrected takes, and the test takes
    that are new."""
    corrected = [row for row in target.rows if row.repetition == UNPROMPTED]
    prompted = target.subset(row for row in target.rows if row.repetition != UNPROMPTED)
    (fold,) = prompted.folds() if len(prompted.test) else [Fold(PAPER, prompted.rows, [])]
    seed = target.protocol.split.seed
    ranked = sorted(fold.train, key=lambda row: digest(seed, row.participant, row.slot))
    ids = learned(target, base)
    if not (test := [row for row in fold.test if row.id not in ids]) and fold.test:
        raise DataError(
            f"{base.folder} has learned from all of these test takes, so none can score it.",
            "Record more repetitions, or name another model with --model.",
        )
    train = replace(fold, shots=ranked).first_shots(shots) + corrected
    return replace(fold, train=train, test=test)


def _refuse_other_signal(target: Dataset, base: SavedModel) -> None:
    model, takes = base.run.card, target.protocol
    input_of(model.model, takes)
    if not model.has_audio:
        return
    if not _reads_alike(model.stimulus, takes.stimulus):
        alike = str(model.stimulus) == str(takes.stimulus)
        reads, has = f"the {model.stimulus}", "another" if alike else f"the {takes.stimulus}"
    elif model.channels != takes.channels:
        reads, has = counted(model.channels, "microphone"), str(takes.channels)
    else:
        return
    raise DataError(
        f"{base.folder} reads {reads}, and {target.name} was recorded with {has}.",
        "Fine-tuning keeps what a model reads. Name another with --model, or `train` a new one.",
    )


def _reads_alike(one: Stimulus, other: Stimulus) -> bool:
    """Inputs do not depend on the level, and those of a single tone hardly on its frequency."""
    if all(isinstance(each, Tones) and len(each.frequencies_hz) == 1 for each in (one, other)):
        return True
    return replace(one, level_dbfs=other.level_dbfs) == other
