"""What is slow to derive from a take's file, such as its mouth crops, kept in a file beside it.

It lies in the session's folder, so it moves and is erased with the take. It is hidden, so a merge
never stumbles on two that differ.
"""

import io
import zipfile
from contextlib import suppress
from pathlib import Path

from lipcmd_collect.files.disk import erase, read_stored
from lipcmd_collect.signals.base import Files
from lipcmd_collect.study.take import StoredFile

CACHE_SUFFIX = ".cache"


def cache_path(take_file: Path) -> Path:
    return take_file.with_name(f".{take_file.name}{CACHE_SUFFIX}")


def derived_files(root: Path, file: StoredFile) -> Files:
    """What `Signal.derive` gives. In a read-only study it is derived anew each time."""
    path, key = root / file.path, f"{file.sha256} {file.signal.recipe}".encode()
    if (files := _read(cache_path(path), key)) is None:
        _write(path, key, files := file.signal.derive(file.read(root)))
    return files


def _read(cache: Path, key: bytes) -> Files | None:
    """The archive's checksums tell one that is damaged, or is still being written."""
    # `zipfile` raises the others for a damaged header.
    with (
        suppress(OSError, zipfile.BadZipFile, ValueError, EOFError, RuntimeError),
        zipfile.ZipFile(io.BytesIO(read_stored(cache))) as archive,
    ):
        names = archive.namelist()
        if archive.comment == _comment(key, names):
            return {name: archive.read(name) for name in names}
    return None


def _write(take_file: Path, key: bytes, files: Files) -> None:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.comment = _comment(key, list(files))
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    # No folder is made. If the take is erased meanwhile, either its eraser finds this file, or
    # the take is found to be gone here.
    with suppress(OSError):
        try:
            if take_file.exists():
                cache_path(take_file).write_bytes(data.getvalue())
        finally:
            if not take_file.exists():
                erase(cache_path(take_file))


def _comment(key: bytes, names: list[str]) -> bytes:
    return b" ".join([key, *(name.encode() for name in names)])
