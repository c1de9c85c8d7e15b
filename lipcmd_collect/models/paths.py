"""Where features, models and reports are written, and which model is meant when none is named."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from lipcmd_collect.dataset.manifest import provenance_of
from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import disk_errors, make_folder
from lipcmd_collect.names import suggest
from lipcmd_collect.study.folder import Study, is_study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.provenance import (
    OutputKind,
    Provenance,
    register_output,
    registered_outputs,
)
from lipcmd_collect.study.withdrawal import withdrawn_provenance

if TYPE_CHECKING:
    from lipcmd_collect.dataset.api import Dataset

MODEL_FILE = "model.onnx"  # Written last: a folder that has it is finished.
TUNED = "tuned"  # Ends the name of a fine-tuned model, before its number.


def output_dir(dataset: "Dataset", name: str) -> Path:
    """In the study; or else here, unless here is inside the release."""
    if dataset.study_root:
        return dataset.study_root / name
    release = dataset.root.parent
    return (release.parent if Path.cwd().is_relative_to(release) else Path.cwd()) / name


def outside_release(dataset: "Dataset", folder: Path) -> Path:
    if dataset.root != dataset.study_root and folder.resolve().is_relative_to(dataset.root):
        raise UsageError(
            f"{folder} is inside the release, which would no longer validate.",
            "Give another --out.",
        )
    return folder


def new_folder(parent: Path, stem: str) -> Path:
    """STEM-1, STEM-2, ...: hours of work are never replaced by the next try."""
    with disk_errors(parent):
        make_folder(parent)
        numbers = count(1)
        while True:
            try:
                (folder := parent / f"{stem}-{next(numbers)}").mkdir()
            except FileExistsError:
                continue
            return folder


def register(
    dataset: "Dataset", kind: OutputKind, paths: Iterable[Path], base: Path | None = None
) -> None:
    """Tell the study, if there is one, so that a withdrawal finds these. `base` is a model."""
    if dataset.study_root:
        study = Study(dataset.study_root)
        made_from = provenance_of(study, dataset.rows) | _model_provenance(study, base)
        for path in paths:
            register_output(study, path, kind, made_from)


def finished_models(models: Path, protocol: str | None = None) -> list[Path]:
    """The folders of a protocol's models, or of all, newest first."""
    files = sorted(models.glob(f"*/{MODEL_FILE}"), key=lambda file: -file.stat().st_mtime_ns)
    return [
        file.parent
        for file in files
        if file.parent.name.startswith(f"{protocol}-" if protocol else "")
    ]


def find_model(models: Path, protocol: str | None, typed: Path | None) -> Path:
    """A path; or the newest model with that name or of that kind; or else `train`'s newest.

    A fine-tuned model is never the default, since it is better for some and worse for the rest.
    """
    if typed and typed.exists():
        return typed
    found = finished_models(models, protocol)
    for folder in found:
        if _is_called(folder, str(typed)) if typed else not _is_called(folder, TUNED):
            return folder
    raise no_model(models, f' "{typed}"' if typed else f" for {protocol}" if protocol else "")


def withdrawn_from(root: Path, model: Path) -> list[str]:
    """Those whom a model of the study at `root` learned from, and who have since withdrawn."""
    if not is_study(root):
        return []
    learned = _model_provenance(study := Study(root), model)
    gone = (each for each in participants(study) if each.withdrawn)
    return [each.id for each in gone if learned.overlaps(withdrawn_provenance(each))]


def _model_provenance(study: Study, model: Path | None) -> Provenance:
    for output in registered_outputs(study).values() if model else ():
        if model and model.resolve().is_relative_to((study.root / output.path).resolve()):
            return output.made_from
    return Provenance()


def _is_called(folder: Path, name: str) -> bool:
    return bool(re.search(rf"(^|-){re.escape(name)}(-\d+)?$", folder.name))


def no_model(models: Path, which: str = "") -> UsageError:
    names = [folder.name for folder in finished_models(models)]
    remedy = "Name one with --model, or make one with `lipcmd-collect train`."
    return UsageError(
        f"There is no trained model{which} in {models.absolute()}.",
        f"{remedy} {suggest('', names)}".strip(),
    )
