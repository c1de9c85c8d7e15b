"""Choosing what a model is fine-tuned on: the paper's section 6."""

from dataclasses import replace
from pathlib import Path

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.errors import DataError
from lipcmd_collect.models import paths
from lipcmd_collect.models.training.runs import RUN_FILE, SavedModel, read_model
from lipcmd_collect.protocol.split_rule import digest


def base_model(dataset: Dataset, typed: Path | None) -> SavedModel:
    """By default the newest that is not fine-tuned, or each person's would build on the last."""
    models = paths.output_dir(dataset, "models")
    if typed:
        return read_model(paths.find_model(models, None, typed))
    for folder in paths.finished_models(models):
        if not (folder / RUN_FILE).exists():  # An ONNX file alone, copied here to recognise with.
            continue
        run = (base := read_model(folder)).run
        if not run.fine_tuned and set(run.card.words) & set(dataset.words):
            return base
    raise paths.no_model(models)


def unseen(dataset: Dataset, base: SavedModel) -> Dataset:
    """The takes of the people and conditions that the model has not learned from."""
    seen = set(base.run.seen)
    return dataset.subset(
        row for row in dataset.rows if (row.participant, row.condition) not in seen
    )


def default_target(dataset: Dataset, base: SavedModel) -> Dataset:
    """All that is new to the model, or else the last participant."""
    if len(new := unseen(dataset, base)):
        return new
    return dataset.subset(
        row for row in dataset.rows if row.participant == dataset.rows[-1].participant
    )


def few_shots(target: Dataset, base: SavedModel, shots: int) -> Fold:
    """The first training takes of each word by digest, and all the test takes."""
    _refuse_unknown_words(target, base.run.card.words, base.folder)
    (fold,) = target.folds()
    seed = target.protocol.split.seed
    ranked = sorted(fold.train, key=lambda row: digest(seed, row.participant, row.slot))
    return replace(fold, train=replace(fold, shots=ranked).first_shots(shots))


def _refuse_unknown_words(target: Dataset, words: tuple[str, ...], folder: Path) -> None:
    if unknown := sorted({row.word for row in target.rows}.difference(words)):
        raise DataError(
            f'{folder} does not know {len(unknown)} of these words, such as "{unknown[0]}".',
            "Fine-tuning keeps a model's words. Name another with --model, or `train` a new one.",
        )
