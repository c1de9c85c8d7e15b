"""A register of what has been made from people's takes, so that a withdrawal can find it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import list_visible, read_stored, write_durably
from lipcmd_collect.names import is_text
from lipcmd_collect.study.records import FORMAT, Record

OutputKind = Literal["features", "report", "picture", "model"]


class Output(Record):
    format: int = Field(FORMAT, ge=1, le=FORMAT)
    kind: OutputKind
    path: str  # Relative to the study if it lies within it.
    participants: list[str]


def register_output(root: Path, path: Path, kind: OutputKind, participants: Iterable[str]) -> None:
    """Call before writing the file or folder `path`. `root` is the study's folder."""
    path, root = path.resolve(), root.resolve()
    name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    if not is_text(name):
        raise UsageError(f"The name {name!r} is not valid text.", "Choose another.")
    entry = _register(root) / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
    # Until the new one is written, the path still holds whoever it held before.
    earlier = _read(entry) if path.exists() and entry.exists() else None
    everyone = {*participants, *(earlier.participants if earlier else ())}
    _write(entry, Output(kind=kind, path=name, participants=sorted(everyone)))


def registered_outputs(root: Path) -> dict[Path, Output]:
    """Each readable entry of the register, by its own file."""
    entries = (_register(root) / name for name in list_visible(_register(root)))
    return {entry: record for entry in entries if (record := _read(entry))}


def share_outputs(root: Path, participant: str, other: str) -> None:
    """What was made from takes of `participant` may hold those that now belong to `other`."""
    for entry, record in registered_outputs(root).items():
        if participant in record.participants and other not in record.participants:
            everyone = sorted([*record.participants, other])
            _write(entry, record.model_copy(update={"participants": everyone}))


def _register(root: Path) -> Path:
    return root / "manifests" / ".derived"


def _write(entry: Path, record: Output) -> None:
    write_durably(entry, record.model_dump_json().encode())


def _read(entry: Path) -> Output | None:
    try:
        return Output.model_validate_json(read_stored(entry))
    except ValidationError:
        return None
