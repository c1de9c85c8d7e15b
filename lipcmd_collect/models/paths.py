"""Where features, models and reports are written, and which model is meant when none is named."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import AliasPath, BaseModel, Field

from lipcmd_collect.dataset.manifest import provenance_of
from lipcmd_collect.dataset.release.layout import INFO_FILE
from lipcmd_collect.dataset.split import store_sides
from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import disk_errors, make_folder
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.names import suggest
from lipcmd_collect.study import provenance
from lipcmd_collect.study.folder import Study, is_study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.provenance import (
    OutputKind,
    Provenance,
    registered_outputs,
    require_nobody_withdrew,
    writing_outputs,
)
from lipcmd_collect.study.records import Withdrawal

if TYPE_CHECKING:
    from lipcmd_collect.dataset.api import Dataset

MODEL_FILE = "model.onnx"  # Written last: a folder that has it is finished.
RUN_FILE = "run.json"
WEIGHTS_FILE = "weights.safetensors"
TUNED = "tuned"  # Ends the name of a fine-tuned model, before its number.


class _RunFacts(BaseModel, defer_build=True):
    """What is needed here of a `training.runs.Run`, which would load PyTorch."""

    dataset: str = Field(default="", validation_alias=AliasPath("card", "dataset"))
    takes: list[str] = []
    fine_tuned: bool | None = None


def output_dir(dataset: "Dataset", name: str) -> Path:
    """In the study; or else here, unless here is inside the release."""
    if dataset.study_root:
        return dataset.study_root / name
    release = dataset.root.parent
    return (release.parent if Path.cwd().is_relative_to(release) else Path.cwd()) / name


def require_out_folder(folder: Path) -> Path:
    """An --out may not lie in any release, or among any study's recordings."""
    place = folder.resolve()
    around = (place, *place.parents)
    if place.exists() and not place.is_dir():
        cause = "is a file"
    elif any(map(_is_release, around)):
        cause = "is inside the release, which would no longer validate"
    elif any(each.name == "recordings" and is_study(each.parent) for each in around):
        cause = "is among the recordings"
    else:
        return folder
    raise UsageError(f"{folder} {cause}.", "Give --out another folder.")


def _is_release(folder: Path) -> bool:
    """Or its `data/`, which may have been copied alone."""
    marks = (["bagit.txt"], [INFO_FILE, "train.csv"])
    return any(all((folder / name).exists() for name in names) for names in marks)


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


@contextmanager
def registered(
    dataset: "Dataset", kind: OutputKind, paths: Collection[Path], base: Path | None = None
) -> Iterator[None]:
    """Write these within it, so that a withdrawal finds them. `base` is a model to build on, whose
    people may withdraw in another study."""
    with ExitStack() as stack:
        if dataset.study_root:
            study = Study(dataset.study_root)
            made_from = provenance_of(study, dataset.rows) | _model_provenance(study, base)
            stack.enter_context(writing_outputs(study, paths, kind, made_from))
        if base and is_study(root := base.resolve().parent.parent) and root != dataset.study_root:
            study = Study(root)
            stack.enter_context(writing_outputs(study, paths, kind, _model_provenance(study, base)))
        yield


@contextmanager
def registered_export(root: Path, model: Path, path: Path) -> Iterator[None]:
    """Write an export of a model's file within it. A withdrawal in the study at `root`, or in the
    one that holds the model, then recalls it as it does the model."""
    roots = {root.resolve(), model.resolve().parent.parent.parent}
    with ExitStack() as stack:
        for study in map(Study, filter(is_study, roots)):
            if gone := withdrawn_from(study.root, model):
                raise UsageError(
                    f"{', '.join(gone)} withdrew from the takes that {model} learned from.",
                    "Train another model, and export that.",
                )
            if (made_from := _model_provenance(study, model)) != Provenance():
                stack.enter_context(writing_outputs(study, [path], "model", made_from))
        yield


def require_consent(dataset: "Dataset") -> None:
    """For long work: stop once someone whose takes it uses has withdrawn."""
    if dataset.study_root:
        study = Study(dataset.study_root)
        require_nobody_withdrew(study, provenance_of(study, dataset.rows))


def keep_sides(dataset: "Dataset") -> None:
    """Call before learning from a study's takes. A release's sides were stored as it was made."""
    if dataset.root == dataset.study_root:
        store_sides(Study(dataset.root, dataset.name), dataset.rows)


def finished_models(models: Path, protocol: str | None = None) -> list[Path]:
    """The folders of a protocol's models, or of all, newest first."""
    files = sorted(models.glob(f"*/{MODEL_FILE}"), key=lambda file: -file.stat().st_mtime_ns)
    return [file.parent for file in files if not protocol or _is_of(file.parent, protocol)]


def find_model(models: Path, protocol: str | None, typed: Path | None) -> Path:
    """A path; or the newest model with that name or of that kind; or else `train`'s newest.

    A fine-tuned model is never the default, since it is better for some and worse for the rest.
    """
    if typed and typed.exists():
        return typed
    # One that is asked for by name may be of another protocol.
    named = [folder for folder in finished_models(models) if folder.name == str(typed)]
    for folder in named or finished_models(models, protocol):
        if _is_called(folder, str(typed)) if typed else not is_tuned(folder):
            return folder
    raise no_model(models, protocol, typed)


def is_tuned(model: Path) -> bool:
    tuned = _run_of(model).fine_tuned
    return _is_called(model, TUNED) if tuned is None else tuned


def withdrawn_from(root: Path, model: Path) -> list[str]:
    """Those whom a model of the study at `root` learned from, and who have since withdrawn."""
    if not is_study(root):
        return []
    study, learned = Study(root), set(_run_of(model).takes)
    withdrawals = (each for person in participants(study) for each in person.all(Withdrawal))
    copied = (each.participant for each in withdrawals if learned.intersection(each.takes))
    return sorted({*provenance.withdrawn_from(study, _model_provenance(study, model)), *copied})


def _model_provenance(study: Study, model: Path | None) -> Provenance:
    """By its own list of takes too, as its folder may have been renamed or copied."""
    if not model:
        return Provenance()
    made_from = Provenance.of(study, (), _run_of(model).takes)
    for output in registered_outputs(study).values():
        if model.resolve().is_relative_to((study.root / output.path).resolve()):
            made_from |= output.made_from
    return made_from


def _run_of(model: Path) -> _RunFacts:
    """An ONNX file may have been copied here alone, or beside another program's record."""
    with suppress(OSError, ValueError):
        path = (model.parent if model.is_file() else model) / RUN_FILE
        return _RunFacts.model_validate(json.loads(path.read_bytes()))
    return _RunFacts()


def _is_of(model: Path, protocol: str) -> bool:
    if dataset := _run_of(model).dataset:
        return bool(re.fullmatch(rf"{re.escape(protocol)}(-v\d+)?", dataset))
    return bool(re.match(rf"{re.escape(protocol)}(-v\d+)?-({'|'.join(NETWORKS)})\b", model.name))


def _is_called(folder: Path, name: str) -> bool:
    return bool(re.search(rf"(^|-){re.escape(name)}(-\d+)?$", folder.name))


def no_model(models: Path, protocol: str | None, typed: Path | None = None) -> UsageError:
    names = [folder.name for folder in finished_models(models)]
    which = (f' "{typed}"' if typed else "") + (f" for {protocol}" if protocol else "")
    name = "Name another" if typed else "Name one with --model"
    remedy = f"{name}, or make one with `lipcmd-collect train`. {suggest('', names)}".strip()
    if not names and not is_study(models.parent):
        remedy = f"{models.parent.absolute()} is not a study: give --study DIR, or a model's path."
    return UsageError(f"There is no trained model{which} in {models.absolute()}.", remedy)
