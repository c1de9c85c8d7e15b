"""The files under a release's `data/` that say what it is, and reading them back."""

import csv
import re
from pathlib import Path

from pydantic import BaseModel, Field

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import read_stored
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.files.versioned import Json, read_versioned
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.signal_settings import STIMULUS_KEYS

FORMAT = 2
INFO_FILE = "release.json"
PROTOCOL_FILE = "protocol.toml"
STIMULUS_FILE = "stimulus.npy"
TAKE_PATH = re.compile(r"[a-z]+/[0-9]+/[0-9]+\.[a-z0-9]+")
COPY_AGAIN = "Download or copy the release again."

_FILES_PER_FOLDER = 5000  # Hugging Face takes under 10,000.


class ParticipantShare(BaseModel):
    """One participant's takes."""

    takes: int
    digest: str
    enrolment: str = ""  # Their permanent id.
    sessions: list[str] = []  # Format 1 does not list them.


class ReleaseInfo(BaseModel):
    """Enough to tell whether two releases are the same, and to say how they differ."""

    format: int = FORMAT
    name: str = Field(pattern=r"^[A-Za-z0-9_-]+$")
    fingerprint: str
    licence: str | None
    simulated: bool
    keep_audible: bool
    keep_faces: bool = Field(False, exclude_if=lambda it: not it)
    schemes: list[str]
    protocol_sha256: str | None
    participants: dict[str, ParticipantShare]

    @property
    def version(self) -> str:
        return self.name.rpartition("-v")[2]


def protocol_of(release_name: str) -> str:
    return release_name.rpartition("-v")[0]


def take_path(folder: str, index: int, suffix: str) -> str:
    """Hugging Face reads `train` or `test` anywhere in a path as a split, so no word or id is."""
    return f"{folder}/{index // _FILES_PER_FOLDER:03}/{index + 1:06}{suffix}"


def data_folder(path: Path) -> Path | None:
    """The `data/` of a release that is given by either of its two folders."""
    return next((each for each in (path, path / "data") if (each / INFO_FILE).is_file()), None)


def read_info(data: Path) -> ReleaseInfo:
    path = data / INFO_FILE
    if info := read_versioned(ReleaseInfo, read_stored(path), path, migrate_info):
        return info
    raise DataError(f"{path} is damaged.", COPY_AGAIN)


def read_side(data: Path, side: str, protocol: Protocol) -> list[Row]:
    """No row can name a file outside the release."""
    path = data / f"{side}.csv"
    try:
        rows = [Row.parse(_migrate_row(cells), protocol) for cells in read_table(path)]
    except (OSError, ValueError, KeyError, csv.Error):
        raise DataError(f"{path} is missing or damaged.", COPY_AGAIN) from None
    for file in (file for row in rows for file in row.all_files):
        if not TAKE_PATH.fullmatch(file.path):
            raise DataError(f"{path} names {file.path!r:.80}, which is no take.", COPY_AGAIN)
    return rows


def encode_protocol(protocol: Protocol) -> bytes:
    """Whole in one file, with every default spelt out and none of the lab's own comments."""
    import tomlkit

    words = tomlkit.array().multiline(True)
    words.extend(word.model_dump(exclude_defaults=True) for word in protocol.words)
    unused = set() if protocol.has_audio else {"sample_rate", "channels", *STIMULUS_KEYS}
    settings = protocol.model_dump(exclude_none=True, exclude=unused)
    return tomlkit.dumps(settings | {"words": words}).encode()


def migrate_info(content: Json) -> Json:
    """Format 1 wrote the protocol in another form, so its hash cannot be compared. Only the ids
    told of a rehearsal."""
    simulated = all(re.fullmatch(r"sim[0-9]+", id) for id in content["participants"])
    return content | {"protocol_sha256": None, "simulated": simulated}


def _migrate_row(cells: dict[str, str]) -> dict[str, str]:
    """Format 1 gave no take's id. Its session and its slot identify it as well."""
    return {"id": "{session}.{label}-{condition}-{repetition}".format_map(cells)} | cells
