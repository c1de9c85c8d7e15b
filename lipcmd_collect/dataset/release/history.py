"""Which releases a study has made. A record outlives its folder, so no number names other data."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release.layout import INFO_FILE, ReleaseInfo, read_side
from lipcmd_collect.dataset.split import TrainTest
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import list_visible, locked, read_stored
from lipcmd_collect.study.folder import Study


class ReleaseRecord(ReleaseInfo):
    seal: str | None = None  # The SHA-256 of the bag's tag manifest, and so of every byte.


def record_path(study: Study, name: str) -> Path:
    return _history(study) / f"{name}.json"


def partial_folder(study: Study) -> Path:
    """Where a release is built."""
    return _history(study) / "partial"


@contextmanager
def release_lock(study: Study) -> Iterator[None]:
    """Keep other releases from being made, and delete what an interrupted one left."""
    busy = DataError("A release of this study is being made.", "Wait for it, then try again.")
    with locked(study.root / "manifests" / ".releasing", busy):
        shutil.rmtree(partial_folder(study), ignore_errors=True)
        try:
            yield
        finally:
            # Only if it is empty: a first release that fails leaves nothing.
            with suppress(OSError):
                _history(study).rmdir()


def release_records(study: Study) -> dict[int, ReleaseRecord | None]:
    """This protocol's releases, by rising number. None stands for one of unknown contents."""
    found = (re.fullmatch(rf"{study.name}-v([0-9]+)", name) for name in _names(study))
    return {int(match[1]): _read_record(study, match[0]) for match in found if match}


def releases_holding(study: Study, participant: str) -> list[tuple[str, Path | None]]:
    """Every protocol's releases with a take of theirs, each with its folder if it is still here."""
    holding = []
    for name in _names(study):
        folder, issue = study.releases / name, _read_record(study, name)
        if participant in (
            issue.participants if issue else (row.participant for row in listed_in(folder))
        ):
            holding.append((name, folder if folder.is_dir() else None))
    return holding


def _history(study: Study) -> Path:
    return study.releases / ".history"


def _names(study: Study) -> list[str]:
    """With v9 before v10."""
    recorded = (
        name[: -len(".json")] for name in list_visible(_history(study)) if name.endswith(".json")
    )
    return sorted({*list_visible(study.releases), *recorded}, key=lambda name: (len(name), name))


def _read_record(study: Study, name: str) -> ReleaseRecord | None:
    """A release that was copied here with no record says the same of itself."""
    for path in (record_path(study, name), study.releases / name / "data" / INFO_FILE):
        with suppress(OSError, ValidationError):
            return ReleaseRecord.model_validate_json(read_stored(path))
    return None


def listed_in(folder: Path) -> Iterator[Row]:
    """The takes of a release, as far as its tables can be read."""
    for side in TrainTest._fields:
        with suppress(DataError):
            yield from read_side(folder / "data", side)
