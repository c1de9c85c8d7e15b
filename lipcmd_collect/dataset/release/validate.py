"""Checking a copy of a release, with no study. Only files that lie within it are ever opened."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.problems import Problem
from lipcmd_collect.dataset.release import layout
from lipcmd_collect.dataset.release.bag import (
    DECLARATION,
    GIT_ATTRIBUTES,
    INFO,
    MANIFEST,
    TAG_MANIFEST,
)
from lipcmd_collect.dataset.release.git_damage import damage_by_git
from lipcmd_collect.dataset.split import TrainTest
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import MAX_STORED_BYTES, is_system_file, read_stored
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.study.take import CHANGED, MISSING, StoredFile, check_files

T = TypeVar("T")

_MAC_FILES = ("__MACOSX", "Icon\r")  # From its zip files, and from a folder's icon.
_LISTING = re.compile(r"([0-9a-f]{64})[ \t]+(.+)")


@dataclass
class ReleaseValidation:
    name: str
    rows: list[Row] = field(default_factory=list)
    files: int = 0
    missing: int = 0  # Slots that its participants left empty, which is no fault.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def validate_release(folder: Path, progress: ProgressCallback = no_progress) -> ReleaseValidation:
    """`folder` is the bag, or its `data/`. A `data/` that was shared alone has its tables only."""
    folder = folder.resolve()
    if folder.name == "data" and _is_bag(folder.parent):
        folder = folder.parent
    data = layout.data_folder(folder)
    if not (data or _is_bag(folder)):
        raise UsageError(
            f"{folder} is not a release: it has no {DECLARATION}.",
            "Give a folder such as releases/lipcmd-v1, unpacked. For a study, use --study DIR.",
        )
    return _ReleaseValidator(folder, bagged=data != folder).run(progress)


def seal_of(folder: Path, info: layout.ReleaseInfo, progress: ProgressCallback) -> str | None:
    """The SHA-256 of its tag manifest, if `folder` holds that very release, whole."""
    try:
        seal = hashlib.sha256(read_stored(folder / TAG_MANIFEST)).hexdigest()
        same = layout.read_info(folder / "data") == info
    except (OSError, DataError):
        return None
    return seal if same and not validate_release(folder, progress).problems else None


def _is_system_path(path: str) -> bool:
    return is_system_file(name := path.rpartition("/")[2]) or name in _MAC_FILES


def _is_bag(folder: Path) -> bool:
    return any((folder / name).exists() for name in (DECLARATION, MANIFEST, TAG_MANIFEST))


class _ReleaseValidator:
    def __init__(self, folder: Path, *, bagged: bool) -> None:
        self._folder, self._bagged = folder, bagged
        self._prefix = "data/" if bagged else ""
        self._checked = ReleaseValidation(folder.name)
        self._faults: dict[str, str] = {}  # The first one of each path.
        self._sizes = dict(self._walk())
        self._hashes: dict[str, str] = {}
        self._takes: dict[str, StoredFile] = {}
        self._samples: dict[str, Row] = {}  # By hash.

    def run(self, progress: ProgressCallback) -> ReleaseValidation:
        checked = self._checked
        if self._bagged:
            self._read_bag()
        else:
            checked.notices.append("This is a data folder with no bag: only its takes are checked.")
        # The small files go first, so that no damaged table is believed.
        small = [p for p in self._hashes if not layout.TAKE_PATH.fullmatch(p.removeprefix("data/"))]
        for path in small:
            self._note(path, self._fault_of(path))
        self._read_tables()
        takes = self._hashes.keys() - small | self._takes.keys()
        listed = sorted(self._takes.keys() & self._sizes.keys() - self._faults.keys())
        files = [self._takes[path] for path in listed]
        faults = check_files(self._folder / self._prefix, files, progress)
        others = sorted(takes.difference(listed))
        faults += parallel_map(self._fault_of, others, "Checking", progress)
        for path, fault in zip(listed + others, faults, strict=True):
            self._note(path, fault)
        checked.files = len(self._hashes.keys() | self._takes.keys())
        hashes = {path: file.sha256 for path, file in self._takes.items()} | self._hashes
        suspects = {path: hashes.get(path) for path in self._faults if path in self._sizes}
        for problem, paths in damage_by_git(self._folder, suspects):
            checked.problems.append(problem)
            self._faults = {path: said for path, said in self._faults.items() if path not in paths}
        checked.problems += [Problem(*each) for each in sorted(self._faults.items())]
        return checked

    def _note(self, path: str, fault: str | None) -> None:
        if fault:
            self._faults.setdefault(path, fault)

    def _walk(self) -> Iterator[tuple[str, int]]:
        """Every plain file, with its size."""
        folders = [""]
        while folders:
            prefix = folders.pop()
            try:
                entries = list(os.scandir(self._folder / prefix))
            except OSError as error:
                self._note(prefix or ".", f"The folder cannot be read: {error.strerror}.")
                continue
            for entry in entries:
                if _is_system_path(entry.name) and not (
                    entry.name == GIT_ATTRIBUTES and entry.is_file()
                ):
                    continue
                if entry.is_file(follow_symlinks=False):
                    if (size := entry.stat().st_size) > MAX_STORED_BYTES:
                        self._note(prefix + entry.name, "The file is larger than any in a release.")
                    yield prefix + entry.name, size
                # Resolving it tells a folder from a link to one, and from a junction on Windows.
                elif entry.is_dir() and Path(entry).resolve() == Path(entry):
                    folders.append(f"{prefix}{entry.name}/")
                else:
                    self._note(prefix + entry.name, "This is a link or a device, not a plain file.")

    def _read_bag(self) -> None:
        tags, payload = self._listing(TAG_MANIFEST), self._listing(MANIFEST)
        self._hashes = tags | payload
        for name in (DECLARATION, INFO, MANIFEST):
            if name not in self._sizes:
                self._note(name, MISSING)
            elif name not in tags:
                self._note(TAG_MANIFEST, f"It does not list {name}.")
        for path in self._sizes if payload else ():
            if path.startswith("data/") and path not in payload and not _is_system_path(path):
                self._note(path, "The release does not list this file. Remove it.")

    def _listing(self, name: str) -> dict[str, str]:
        if name not in self._sizes:
            self._note(name, MISSING)
            return {}
        if name in self._faults:
            return {}
        hashes = {}
        with (self._folder / name).open(encoding="utf-8", errors="replace") as file:
            for number, line in enumerate(file, 1):
                if not (found := _LISTING.fullmatch(line.rstrip("\n"))):
                    self._note(name, f"Line {number} is damaged.")
                elif re.search(r"^/|[\\:]|(^|/)\.\.(/|$)", found[2]):
                    self._note(found[2], f"{name} names a path outside the release.")
                else:
                    hashes[found[2]] = found[1]
        return hashes

    def _is_whole(self, name: str) -> bool:
        if (path := self._prefix + name) not in self._sizes:
            self._note(path, MISSING)
        return path not in self._faults

    def _read_tables(self) -> None:
        data, info, protocol = self._folder / self._prefix, None, None
        if self._is_whole(layout.INFO_FILE):
            info = self._read(layout.INFO_FILE, lambda: layout.read_info(data))
        if self._is_whole(layout.PROTOCOL_FILE):
            protocol = self._read(
                layout.PROTOCOL_FILE, lambda: read_protocol(data / layout.PROTOCOL_FILE)
            )
        for side in TrainTest._fields:
            if self._is_whole(table := f"{side}.csv") and protocol:
                rows = self._read(table, partial(layout.read_side, data, side, protocol))
                self._add(side, rows or [], protocol)
        rows = self._checked.rows
        tables_whole = protocol and not any(
            f"{self._prefix}{side}.csv" in self._faults for side in TrainTest._fields
        )
        if info:
            self._checked.name = info.name
            promised = sum(share.takes for share in info.participants.values())
            if tables_whole and promised != len(rows):
                fault = f"It counts {promised:,} takes, and the tables list {len(rows):,}."
                self._note(self._prefix + layout.INFO_FILE, fault)
        if protocol and tables_whole:
            slots, people = set(protocol.slots), {row.participant for row in rows}
            self._checked.missing = len(slots) * len(people) - sum(r.slot in slots for r in rows)

    def _read(self, name: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except DataError as error:
            self._note(self._prefix + name, error.one_line)
            return None

    def _add(self, side: str, rows: list[Row], protocol: Protocol) -> None:
        self._checked.rows += rows
        rule = SplitRule(protocol.split)
        for row, file in ((each, file) for each in rows for file in each.all_files):
            if self._takes.setdefault(path := self._prefix + file.path, file) is not file:
                self._note(path, "The tables list this take twice.")
            elif self._hashes.get(path, file.sha256) != file.sha256:
                self._note(path, f"{side}.csv and {MANIFEST} differ on its SHA-256.")
            elif protocol.labels.get(row.word) != row.label or (
                protocol.has_audio and protocol.sample_rate != row.sample_rate
            ):
                self._note(path, "Its word, label or rate does not match the protocol.")
            elif row.side(rule) != side:
                self._note(path, f"It is in {side}.csv, against the split rule.")
            elif (first := self._samples.setdefault(row.sha256, row)) is not row:
                self._note(
                    path,
                    f"It is a duplicate of {first.path}, with the same samples. Its publisher can "
                    "run `lipcmd-collect split` again, which counts one copy.",
                )

    def _fault_of(self, path: str) -> str | None:
        if path not in self._sizes:
            return (
                f"{MISSING} Some ways of copying leave hidden files out."
                if _is_system_path(path)
                else MISSING
            )
        if path in self._faults:
            return self._faults[path]
        try:
            with (self._folder / path).open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            return f"The file cannot be read: {error.strerror}."
        return None if sha256 == self._hashes[path] else CHANGED
