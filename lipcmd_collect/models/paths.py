"""Where features, models and reports are written, and which model is meant when none is named."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from lipcmd_collect.errors import UsageError, suggest
from lipcmd_collect.files.disk import disk_errors, make_folder
from lipcmd_collect.study.provenance import OutputKind, register_output, registered_outputs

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
    dataset: "Dataset", kind: OutputKind, paths: Iterable[Path], people: Iterable[str]
) -> None:
    """Tell the study, if there is one, so that a withdrawal finds these."""
    people = set(people)
    if dataset.study_root:
        for path in paths:
            register_output(dataset.study_root, path, kind, people)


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
    return [
        participant
        for record in registered_outputs(root).values()
        if model.resolve().is_relative_to(root.resolve() / record.path)
        for participant in record.participants
        if any((root / "recordings" / participant).glob("withdrawal-*.json"))
    ]


def _is_called(folder: Path, name: str) -> bool:
    return bool(re.search(rf"(^|-){re.escape(name)}(-\d+)?$", folder.name))


def no_model(models: Path, which: str = "") -> UsageError:
    names = [folder.name for folder in finished_models(models)]
    remedy = "Name one with --model, or make one with `lipcmd-collect train`."
    return UsageError(
        f"There is no trained model{which} in {models.absolute()}.",
        f"{remedy} {suggest('', names)}".strip(),
    )
