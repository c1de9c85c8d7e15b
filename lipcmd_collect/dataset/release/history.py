"""Which releases a study has made. A record outlives its folder, so no number names other data."""

import re
from pathlib import Path

from lipcmd_collect.dataset.release.layout import INFO_FILE, ReleaseInfo, migrate_info
from lipcmd_collect.files.disk import read_stored
from lipcmd_collect.files.versioned import read_versioned
from lipcmd_collect.study.folder import Study


class ReleaseRecord(ReleaseInfo):
    seal: str | None = None  # The SHA-256 of the bag's tag manifest, and so of every byte.


def record_path(study: Study, name: str) -> Path:
    return study.release_history / f"{name}.json"


def release_records(study: Study) -> dict[int, ReleaseRecord | None]:
    """This protocol's releases, by rising number. None stands for one of unknown contents."""
    found = (re.fullmatch(rf"{study.name}-v([0-9]+)", name) for name in study.release_names())
    return {int(match[1]): _read_record(study, match[0]) for match in found if match}


def _read_record(study: Study, name: str) -> ReleaseRecord | None:
    """A release that was copied here has no record, but holds the same facts itself."""
    for path in (record_path(study, name), study.releases / name / "data" / INFO_FILE):
        if path.is_file() and (
            record := read_versioned(ReleaseRecord, read_stored(path), path, migrate_info)
        ):
            return record
    return None
