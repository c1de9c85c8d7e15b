"""Numbering releases, and making each appear whole or not at all."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.release.contents import Contents
from lipcmd_collect.dataset.release.layout import FORMAT
from lipcmd_collect.errors import DataError
from lipcmd_collect.study import wav
from lipcmd_collect.study.files import (
    locked,
    naming,
    need_room,
    sync_folder,
    visible,
    write_durably,
)
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.progress import Meter


class Issue(BaseModel):
    """Outlives the release's folder, so that its number never names other data."""

    format: int = Field(FORMAT, le=FORMAT)
    fingerprint: str
    participants: list[str]


def issue_release(contents: Contents, meter: Meter) -> tuple[Path, bool]:
    """The release that holds `contents`, and whether it had to be made."""
    study = contents.study
    with no_release_under_way(study):
        number = _latest_number(study)
        if _fingerprint(study, number) != contents.fingerprint:
            number += 1
        folder = study.releases / f"{study.name}-v{number}"
        if folder.exists():
            return folder, False
        _build(contents, folder, meter)
        return folder, True


@contextmanager
def no_release_under_way(study: Study) -> Iterator[None]:
    """Keep other releases from being made, and delete what an interrupted one left."""
    busy = DataError("A release of this study is being made.", "Wait for it, then try again.")
    with locked(_history(study), busy):
        shutil.rmtree(_history(study) / "partial", ignore_errors=True)
        yield


def releases_holding(study: Study, participant: str) -> list[tuple[str, Path | None]]:
    """Every protocol's releases with a take of theirs, each with its folder if it is still here."""
    names = [
        path.stem
        for path in sorted(_history(study).glob("[!.]*.json"))
        if participant in Issue.model_validate_json(path.read_bytes()).participants
    ]
    return [(name, f if (f := study.releases / name).exists() else None) for name in names]


def _build(contents: Contents, folder: Path, meter: Meter) -> None:
    study = contents.study
    partial = _history(study) / "partial"
    need_room(
        study.releases, sum(row.frames for row in contents.rows) * wav.BYTES_A_FRAME, "the release"
    )
    issue = Issue(
        fingerprint=contents.fingerprint,
        participants=sorted({row.participant for row in contents.rows}),
    )
    try:
        with naming(folder):
            contents.fill(bag := Bag(partial), folder.name, meter)
            bag.seal(
                {
                    "External-Identifier": folder.name,
                    "Lipcmd-Format": str(FORMAT),
                    "Lipcmd-Fingerprint": contents.fingerprint,
                }
            )
            write_durably(_history(study) / f"{folder.name}.json", issue.model_dump_json().encode())
            partial.rename(folder)
            sync_folder(study.releases)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _history(study: Study) -> Path:
    return study.releases / ".history"


def _latest_number(study: Study) -> int:
    names = visible(study.releases) + visible(_history(study))
    found = (re.fullmatch(rf"{study.name}-v(\d+)(\.json)?", name) for name in names)
    return max((int(match[1]) for match in found if match), default=0)


def _fingerprint(study: Study, number: int) -> str | None:
    try:
        record = (_history(study) / f"{study.name}-v{number}.json").read_bytes()
        return Issue.model_validate_json(record).fingerprint
    except (FileNotFoundError, ValidationError):
        return None  # Unknown contents: the next number is the safe one.
