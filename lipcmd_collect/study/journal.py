"""Append-only JSON Lines files: a head, then entries. Each line ends with its own checksum."""

import codecs
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field, TypeAdapter, ValidationError

from lipcmd_collect.files.disk import (
    MAX_STORED_BYTES,
    append_durably,
    disk_errors,
    list_visible,
    read_stored,
    write_durably,
)
from lipcmd_collect.files.versioned import read_versioned
from lipcmd_collect.study import migration
from lipcmd_collect.study.records import Entry, JournalHead, Record, ReviewHead, SessionHead

MAX_LINE_BYTES = 4_000_000  # Above the head of the largest protocol.
COPY_SUFFIX = ".closed"

_LINE_END = b',"crc":"%08x"}'
_LINE_END_BYTES = len(_LINE_END % 0)


@dataclass
class Journal:
    head: JournalHead | None  # None: unreadable, and with it the whole file.
    entries: list[Entry] = field(default_factory=list)
    damaged_lines: list[int] = field(default_factory=list)


def read_head(path: Path) -> JournalHead | None:
    with path.open("rb") as file:
        return _read_head(path, file)


def read_journal(path: Path) -> Journal:
    """If a merge has put an older state of the journal over it, its closing copy is read."""
    copy = path.with_suffix(COPY_SUFFIX)
    return _read(copy if _continues(copy, path) and has_whole_copy(path) else path)


def has_whole_copy(path: Path) -> bool:
    """Whether the session was closed, and the copy that it left of its journal is undamaged."""
    copy = path.with_suffix(COPY_SUFFIX)
    if not (copy.is_file() and read_stored(copy).endswith(b"\n")):
        return False
    head = (journal := _read(copy)).head
    return isinstance(head, SessionHead) and head.session == path.stem and not journal.damaged_lines


def restore_from_copy(path: Path) -> None:
    """Put the closing copy in the place of a lost or damaged journal."""
    write_durably(path, path.with_suffix(COPY_SUFFIX).read_bytes())


def _continues(copy: Path, path: Path) -> bool:
    return (
        copy.exists()
        and copy.stat().st_size > path.stat().st_size
        and read_stored(copy).startswith(read_stored(path))
    )


def _read(path: Path) -> Journal:
    with path.open("rb") as file:
        journal = Journal(head := _read_head(path, file))
        parse = _entry_adapter().validator.validate_json
        for number, line in enumerate(_lines(file) if head else (), start=2):
            try:
                if _is_whole(line):
                    journal.entries.append(parse(line))
                    continue
            except ValidationError:
                pass
            # An unfinished last line was never acknowledged, so it is no loss.
            if line.strip() and line.endswith(b"\n"):
                journal.damaged_lines.append(number)
    return journal


def _read_head(path: Path, file: BinaryIO) -> JournalHead | None:
    if os.fstat(file.fileno()).st_size > MAX_STORED_BYTES:
        return None
    line = file.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
    session = read_versioned(SessionHead, line, path, migration.session_head)
    head = session or read_versioned(ReviewHead, line, path)
    return head if _is_whole(line) else None


class JournalWriter:
    """Writes a new journal, which appears with its first entries."""

    def __init__(self, path: Path, head: JournalHead) -> None:
        self.path = path
        self._head = head
        self._size = self._copied_size = 0

    def append(self, *entries: Entry) -> None:
        """Return once the entries are on the disk. After a failure it may be called again."""
        if self._size == 0:
            data = _encode(self._head, *entries)
            write_durably(self.path, data)
        else:
            data = _encode(*entries)
            append_durably(self.path, self._size, data)
        self._size += len(data)

    def close(self) -> None:
        """Leave a copy. A backup taken during the session cannot replace that when merged back."""
        if self._size > self._copied_size:
            with disk_errors(self.path):
                data = self.path.read_bytes()[: self._size]
            write_durably(self.path.with_suffix(COPY_SUFFIX), data)
            self._copied_size = self._size


def _encode(*records: Record) -> bytes:
    bodies = (record.model_dump_json().encode().removesuffix(b"}") for record in records)
    return b"".join(body + _LINE_END % zlib.crc32(body) + b"\n" for body in bodies)


def _is_whole(line: bytes) -> bool:
    line = line.rstrip()
    return line.endswith(_LINE_END % zlib.crc32(line[:-_LINE_END_BYTES]))


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(MAX_LINE_BYTES), b"")


@cache
def _entry_adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def journal_paths(folder: Path) -> list[Path]:
    return [folder / name for name in list_visible(folder) if name.endswith(".jsonl")]


def session_paths(folder: Path, session: str) -> list[Path]:
    """All of a session. Erased in this order, a second run can finish an interrupted one."""
    return [folder / session, folder / f"{session}{COPY_SUFFIX}", folder / f"{session}.jsonl"]
