"""The files under a release's `data/` that say what it is, and reading them back."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import read_stored
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.journal import newer_format
from lipcmd_collect.study.records import is_from_newer_version

FORMAT = 1
INFO_FILE = "release.json"
PROTOCOL_FILE = "protocol.toml"
COPY_AGAIN = "Download or copy the release again."

_FILES_PER_FOLDER = 5000  # Hugging Face takes under 10,000.
_TAKE_PATH = re.compile(r"(train|test)/[0-9]+/[0-9]+\.wav")


class ParticipantShare(BaseModel):
    """One participant's takes."""

    takes: int
    digest: str


class ReleaseInfo(BaseModel):
    """Enough to tell whether two releases are the same, and to say how they differ."""

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    name: str = Field(pattern=r"^[A-Za-z0-9_-]+$")
    fingerprint: str
    licence: str | None
    keep_audible: bool
    schemes: list[str]
    protocol_sha256: str
    participants: dict[str, ParticipantShare]

    @property
    def version(self) -> str:
        return self.name.rpartition("-v")[2]


def protocol_of(release_name: str) -> str:
    return release_name.rpartition("-v")[0]


def take_path(side: str, index: int) -> str:
    """Hugging Face reads `train` or `test` anywhere in a path as a split, so no word or id is."""
    return f"{side}/{index // _FILES_PER_FOLDER:03}/{index + 1:06}.wav"


def data_folder(path: Path) -> Path | None:
    """The `data/` of a release that is given by either of its two folders."""
    return next((each for each in (path, path / "data") if (each / INFO_FILE).is_file()), None)


def read_info(data: Path) -> ReleaseInfo:
    try:
        return ReleaseInfo.model_validate_json(read_stored(data / INFO_FILE))
    except ValidationError as error:
        if is_from_newer_version(error):
            raise newer_format(data / INFO_FILE) from None
        raise DataError(f"{data / INFO_FILE} is damaged.", COPY_AGAIN) from None


def read_side(data: Path, side: str) -> list[Row]:
    """No row can name a file outside the release."""
    path, adapter = data / f"{side}.csv", TypeAdapter(Row)
    try:
        rows = [
            adapter.validate_python({**cells, "flags": cells["flags"].split()})
            for cells in read_table(path)
        ]
    except (OSError, ValueError, KeyError, csv.Error):
        raise DataError(f"{path} is missing or damaged.", COPY_AGAIN) from None
    for row in rows:
        if not _TAKE_PATH.fullmatch(row.path):
            raise DataError(f"{path} names {row.path!r:.80}, which is no take.", COPY_AGAIN)
    return rows


def encode_protocol(protocol: Protocol) -> bytes:
    """Whole in one file, with every default spelt out and none of the lab's own comments."""
    content = protocol.model_dump(exclude_none=True)
    content["words"] = [word.model_dump(exclude_defaults=True) for word in protocol.words]
    return "".join(f"{line}\n" for line in _toml_lines(content)).encode()


def _toml_lines(content: dict[str, object]) -> Iterator[str]:
    tables = {name: table for name, table in content.items() if isinstance(table, dict)}
    yield from (_pair(key, value) for key, value in content.items() if key not in tables)
    for name, table in tables.items():
        yield f"\n[{name}]"
        yield from (_pair(key, value) for key, value in table.items())


def _pair(key: str, value: object) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else toml_of(key)} = {toml_of(value)}"


def toml_of(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_pair(*item) for item in value.items())}}}"
    if isinstance(value, list | tuple):
        return "[\n" + "".join(f"    {toml_of(item)},\n" for item in value) + "]"
    # TOML spells text, numbers and truth as JSON does, but will not take a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
