"""Append-only JSON Lines files: a head, then entries."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field, TypeAdapter, ValidationError

from lipcmd_collect.errors import DataError
from lipcmd_collect.study.files import naming, write_durably
from lipcmd_collect.study.records import Entry, Head, Record, is_from_newer_version

MOST_LINE_BYTES = 4_000_000  # Above the head of the largest protocol.


@dataclass
class Journal:
    head: Head | None  # None: unreadable, and with it the whole file.
    entries: list[Entry] = field(default_factory=list)
    damaged_lines: list[int] = field(default_factory=list)


def read_head(path: Path) -> Head | None:
    with path.open("rb") as file:
        return _head(path, file)


def read_journal(path: Path) -> Journal:
    with path.open("rb") as file:
        journal = Journal(_head(path, file))
        if journal.head is None:
            return journal
        parse = _entry_adapter().validator.validate_json
        for number, line in enumerate(_lines(file), start=2):
            try:
                journal.entries.append(parse(line))
            except ValidationError:
                # An unfinished last line was never acknowledged, so it is no loss.
                if line.strip() and line.endswith(b"\n"):
                    journal.damaged_lines.append(number)
    return journal


def newer_format(path: Path) -> DataError:
    return DataError(
        f"{path} was written by a newer version of lipcmd-collect.",
        "Upgrade lipcmd-collect to open this study.",
    )


class JournalWriter:
    """Writes a new journal, which appears with its first entries."""

    def __init__(self, path: Path, head: Head) -> None:
        self.path = path
        self._head = head
        self._size = 0

    def append(self, *entries: Entry) -> None:
        """Return once the entries are on the disk. After a failure it may be called again."""
        if self._size == 0:
            data = _encode(self._head, *entries)
            write_durably(self.path, data)
        else:
            data = _encode(*entries)
            with naming(self.path), self.path.open("r+b") as file:
                file.truncate(self._size)  # Drops what a failed append left.
                file.seek(self._size)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        self._size += len(data)


def _encode(*records: Record) -> bytes:
    return "".join(f"{record.model_dump_json()}\n" for record in records).encode()


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(MOST_LINE_BYTES), b"")


def _head(path: Path, file: BinaryIO) -> Head | None:
    try:
        return _head_adapter().validate_json(file.readline(MOST_LINE_BYTES))
    except ValidationError as error:
        if is_from_newer_version(error):
            raise newer_format(path) from None
        return None


@cache
def _head_adapter() -> TypeAdapter[Head]:
    return TypeAdapter(Annotated[Head, Field(discriminator="kind")])


@cache
def _entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="kind")])
