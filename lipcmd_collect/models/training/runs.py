"""Training or fine-tuning one model, from its takes to its folder.

The folder holds `run.json` from the start, a checkpoint while it trains, and at the end the
weights, the calibration and the ONNX file.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import erase, list_visible, locked, write_durably
from lipcmd_collect.models import paths
from lipcmd_collect.models.card import (
    FORMAT,
    ModelCard,
    not_a_model,
    parse,
    require_same_settings,
    signal_keys,
)
from lipcmd_collect.models.inputs.cache import FeatureCache, left_out_text
from lipcmd_collect.models.inputs.kinds import ModelInput, reads_video
from lipcmd_collect.models.networks.arcface import last_layer
from lipcmd_collect.models.networks.calibration import Calibration, signal_sets
from lipcmd_collect.models.networks.onnx_export import to_onnx
from lipcmd_collect.models.paths import WEIGHTS_FILE
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.models.selection import words_in
from lipcmd_collect.models.training.calibrating import calibrate
from lipcmd_collect.models.training.checkpoint import (
    Checkpoint,
    Epoch,
    read_calibrations,
    read_weights,
    write_calibrations,
    write_tensors,
)
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.evaluation import Evaluation, evaluate
from lipcmd_collect.models.training.folds import for_calibration, usable_fold, with_validation
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import Recipe, TrainOptions
from lipcmd_collect.names import counted
from lipcmd_collect.study.records import fingerprint

CHECKPOINT_FILE = "checkpoint.safetensors"
CALIBRATION_FILE = "calibration.safetensors"


class Run(BaseModel):
    format: int = FORMAT
    card: ModelCard
    recipe: Recipe
    takes_sha256: str  # Of the training and validation takes, and of the run before.
    takes: list[str] = []  # The id of each take that it, or its base, learned from.
    fingerprints: list[str] = []  # Of their samples.
    seen: list[tuple[str, str]] = []  # Format 1 had only each participant and condition.
    fine_tuned: bool = False
    epochs: list[Epoch] = []


class SavedModel(NamedTuple):
    """A finished model, to fine-tune."""

    folder: Path
    run: Run


class TrainResult(NamedTuple):
    folder: Path
    run: Run
    held_out: int  # The number of takes that it was calibrated on, and did not learn from.
    before: Evaluation | None  # Of the base model, on the same test takes.
    after: Evaluation | None  # None with no test takes.


@dataclass(frozen=True)
class TrainJob:
    dataset: Dataset
    fold: Fold
    model: str
    options: TrainOptions
    base: SavedModel | None = None
    out: Path | None = None
    resume: bool = True
    checkpoint_seconds: float = math.inf

    @property
    def earlier(self) -> SavedModel | None:
        """The model whose weights it starts from."""
        return read_model(folder) if (folder := self.options.pretrained) else self.base


def train(job: TrainJob, group: Distributed, callbacks: Callbacks) -> TrainResult | None:
    """Train, or go on with the same job where it stopped. Only the main process gets a result."""
    fold, options = job.fold, job.options
    if job.base:
        kept = job.base.run
        options = replace(options, input_size=kept.card.input.size, arcface=kept.recipe.arcface)
    rows = [*fold.train, *fold.validation, *(fold.test if group.is_main else ())]
    features = NETWORKS[job.model].features
    if (options.input_size or options.randaugment) and not reads_video(features):
        raise UsageError(
            f"--input-size and --randaugment are for video, and {job.model} reads none.",
            "Leave them out.",
        )
    cache = FeatureCache(job.dataset, rows, features, callbacks.progress, options.input_size)
    if cache.left_out:
        callbacks.notify(left_out_text(cache.left_out))
    fold = usable_fold(fold, cache, tested=group.is_main)
    learns, held_out = fold.train, list[Row]()
    if not job.base:
        fold = with_validation(job.model, fold, job.dataset.protocol)
        learns, held_out = for_calibration(fold, job.dataset.protocol)
    run = _plan(job := replace(job, fold=fold, options=options), cache.input, len(learns))
    classifier = Classifier(job.model, run.card.words, cache, group, options)
    before, earlier = None, []
    if job.base:
        earlier = _restore(job.base, classifier)
        if group.is_main:
            before = evaluate(classifier, job.base.run.card, earlier, fold.test)
    if frozen := _must_freeze(job, earlier, callbacks):
        run.recipe = replace(run.recipe, epochs=0)
    with _locked_folder(job, run, group) as folder:
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE, job.checkpoint_seconds)
        if not frozen:
            trainer = Trainer(classifier, run.recipe, learns, fold.validation, checkpoint)
            run.epochs = trainer.run(callbacks)
        if not group.is_main:
            return None
        still = run.card.still_words
        calibrations = calibrate(classifier, learns, held_out, still, earlier if frozen else ())
        write_calibrations(folder / CALIBRATION_FILE, calibrations)
        write_tensors(folder / WEIGHTS_FILE, classifier.learner.state_dict())
        _write_run(folder, run)
        write_durably(
            folder / paths.MODEL_FILE, to_onnx(classifier.learner, run.card, calibrations)
        )
        erase(checkpoint.path)
    after = evaluate(classifier, run.card, calibrations, fold.test)
    return TrainResult(folder, run, len(held_out), before, after)


def _restore(base: SavedModel, classifier: Classifier) -> list[Calibration]:
    """Give the classifier the model's weights, and return the calibrations that go with them."""
    learner, words, old = classifier.learner, len(classifier.words), len(base.run.card.words)
    read_weights(base.folder / WEIGHTS_FILE, learner, words - old)
    count = len(signal_sets(len(classifier.cache.arrays)))
    width = last_layer(learner.network, words)[1].in_features
    return read_calibrations(base.folder / CALIBRATION_FILE, count, old, width)


def _must_freeze(job: TrainJob, earlier: Sequence[Calibration], callbacks: Callbacks) -> bool:
    """A network that is trained without some of its words forgets them."""
    if not job.base:
        return False
    old, given = job.base.run.card.words, {row.word for row in job.fold.train}
    if not (missing := [word for word in old if word not in given]):
        return False
    lack = f'{counted(len(missing), "word")} of the model, such as "{missing[0]}"'
    if earlier:
        callbacks.notify(
            f"These takes lack {lack}. So that none is forgotten, the network is not trained: "
            "the takes only show what their words look like."
        )
    elif given.difference(old):
        raise DataError(
            f"These takes lack {lack}, and {job.base.folder} has no {CALIBRATION_FILE} to keep "
            "them by.",
            "Record a few takes of its old words too, or `train` it again first.",
        )
    else:
        callbacks.notify(
            f"These takes lack {lack}, and {job.base.folder} has no {CALIBRATION_FILE}, so it may "
            "forget them. To keep them, `train` it again first."
        )
    return bool(earlier)


def read_model(path: Path) -> SavedModel:
    """From a model's folder, or any file in it."""
    folder = path.parent if path.is_file() else path
    if not all((folder / name).is_file() for name in (paths.RUN_FILE, WEIGHTS_FILE)):
        raise UsageError(
            f"{folder} is not a finished model's folder, with {paths.RUN_FILE} and {WEIGHTS_FILE}.",
            "Give --model a folder that `train` wrote. An ONNX file alone cannot learn.",
        )
    run = parse(Run, (folder / paths.RUN_FILE).read_bytes(), folder / paths.RUN_FILE)
    require_same_settings(run.card, folder)
    if run.card.model not in NETWORKS:
        raise not_a_model(folder)
    return SavedModel(folder, run)


def _plan(job: TrainJob, reads: ModelInput, takes: int) -> Run:
    dataset, protocol = job.dataset, job.dataset.protocol
    base = earlier.run if (earlier := job.earlier) else None
    # Live takes must have room for any word.
    seconds = max(protocol.seconds_of(row.word) for row in job.fold.train)
    still = protocol.still_words
    if kept := job.base and job.base.run.card:
        given = (row.word for row in sorted(job.fold.train, key=lambda row: row.label))
        words = tuple(dict.fromkeys([*kept.words, *given]))
        seconds, still = max(seconds, kept.take.seconds), still.union(kept.still_words)
    else:
        words = tuple(words_in(job.fold.train))
    card = ModelCard(
        **signal_keys(protocol, reads.signals),
        model=job.model,
        words=words,
        still_words=tuple(word for word in words if word in still),
        features=reads.kind,
        settings=reads.settings,
        take=protocol.take.model_copy(update={"seconds": seconds}),
        dataset=dataset.name,
        simulated=dataset.simulated or bool(base and base.card.simulated),
        seed=job.options.seed,
    )
    rows = [*job.fold.train, *job.fold.validation]
    hashes = [base.model_dump_json() if base else "", *(row.sha256 for row in rows)]
    return Run(
        card=card,
        recipe=job.options.recipe(job.model, takes, fine_tuning=bool(job.base)),
        takes_sha256=hashlib.sha256("\n".join(hashes).encode()).hexdigest(),
        takes=sorted({row.id for row in rows}.union(base.takes if base else ())),
        fingerprints=sorted(
            {fingerprint(row.sha256) for row in rows}.union(base.fingerprints if base else ())
        ),
        seen=base.seen if base else [],
        fine_tuned=bool(job.base),
    )


@contextmanager
def _locked_folder(job: TrainJob, run: Run, group: Distributed) -> Iterator[Path]:
    if not group.is_main:
        yield group.broadcast(Path())
        return
    folder = _folder_for(job, run)
    busy = DataError(
        f"Another process is training in {folder}.",
        "Wait for it, or train beside it with another --out.",
    )
    learned = job.dataset.subset([*job.fold.train, *job.fold.validation])
    base = earlier.folder if (earlier := job.earlier) else None
    with paths.registered(learned, "model", [folder], base), locked(folder, busy):
        paths.keep_sides(job.dataset.subset([*learned.rows, *job.fold.test]))
        if not job.resume:
            erase(folder / CHECKPOINT_FILE)
        _write_run(folder, run)
        yield group.broadcast(folder)


def _folder_for(job: TrainJob, run: Run) -> Path:
    if job.out:
        if list_visible(job.out) and not _is_unfinished(job.out, run):
            raise UsageError(
                f"{job.out} already holds a model, another training or other files.",
                "Give --out a new folder, or leave it out.",
            )
        return paths.require_out_folder(job.out)
    models = paths.output_dir(job.dataset, "models")
    earlier = (models / name for name in list_visible(models) if job.resume)
    stem = "-".join([job.dataset.name, job.model, *([paths.TUNED] if run.fine_tuned else [])])
    unfinished = next((each for each in earlier if _is_unfinished(each, run)), None)
    return unfinished or paths.new_folder(models, stem)


def _is_unfinished(folder: Path, run: Run) -> bool:
    """Whether it holds this very training, stopped before its end."""
    if (folder / paths.MODEL_FILE).exists() or not (path := folder / paths.RUN_FILE).is_file():
        return False
    try:
        begun = parse(Run, path.read_bytes(), path)
    except DataError:
        return False
    same_takes = begun.takes_sha256 == run.takes_sha256
    return same_takes and begun.card == run.card and begun.recipe == run.recipe


def _write_run(folder: Path, run: Run) -> None:
    write_durably(folder / paths.RUN_FILE, run.model_dump_json(indent=2).encode())
