"""A register of what has been made from people's takes, so that a withdrawal can find it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from lipcmd_collect.study.files import write_durably
from lipcmd_collect.study.records import FORMAT, Record

Kind = Literal["features", "report", "picture", "model"]


class Derived(Record):
    format: int = Field(FORMAT, ge=1, le=FORMAT)
    kind: Kind
    path: str  # Relative to the study if it lies within it.
    participants: list[str]


def register_derived(root: Path, path: Path, kind: Kind, participants: Iterable[str]) -> None:
    """Call before writing the file or folder `path`. `root` is the study's folder."""
    path, root = path.resolve(), root.resolve()
    name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    record = Derived(kind=kind, path=name, participants=sorted(set(participants)))
    key = hashlib.sha256(name.encode()).hexdigest()[:16]
    write_durably(
        root / "manifests" / ".derived" / f"{key}.json", record.model_dump_json().encode()
    )
