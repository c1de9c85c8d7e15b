"""Telling what Git did to a copy of a release from damage that a new download would cure."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lipcmd_collect.dataset.problems import Problem
from lipcmd_collect.files.disk import read_stored
from lipcmd_collect.names import counted

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LINE_ENDS = (
    "The line ends of {files} were changed to Windows', as Git's core.autocrlf does. Clone it "
    "again with `git clone -c core.autocrlf=false URL`, or get it as a zip file from its publisher."
)
_POINTERS = (
    "Git LFS has left a pointer in place of {files}. Install Git LFS, and run `git lfs install` "
    "and `git lfs pull` in the clone."
)


def damage_by_git(
    folder: Path, suspects: Mapping[str, str | None]
) -> Iterator[tuple[Problem, set[str]]]:
    """One problem for each cause, and the paths that it explains. `suspects` gives the SHA-256
    that each faulty file should have."""
    found: dict[str, set[str]] = {_LINE_ENDS: set(), _POINTERS: set()}
    for path, sha256 in suspects.items():
        with suppress(OSError):
            data = read_stored(folder / path)
            if data.startswith(_LFS_POINTER):
                found[_POINTERS].add(path)
            elif (undone := data.replace(b"\r\n", b"\n")) != data and _sha256(undone) == sha256:
                found[_LINE_ENDS].add(path)
    for message, paths in found.items():
        if paths:
            yield Problem(".", message.format(files=counted(len(paths), "file"))), paths


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
