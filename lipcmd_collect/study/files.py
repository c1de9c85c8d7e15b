"""Reading folders and text, and writing files so that they survive a power cut."""

import io
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lipcmd_collect.errors import DataError, DiskError

MOST_TEXT_BYTES = 2_000_000  # A protocol, word list or roster; real ones are a few kilobytes.
MOST_STORED_BYTES = 400_000_000  # A take, record, journal or table: four times the largest.

# On Windows a virus scanner or an indexer holds each new file open for a moment.
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1) if os.name == "nt" else ()


def visible(folder: Path) -> list[str]:
    """The sorted names in a folder, without hidden ones such as a Mac's `._*`."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if not entry.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def is_litter(name: str) -> bool:
    """Whether an operating system leaves such a file in folders that are merely looked at."""
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini")


def read_text(path: Path) -> str:
    """Read a file that a person wrote."""
    if path.stat().st_size > MOST_TEXT_BYTES:
        raise DataError(
            f"{path} is over the limit of {MOST_TEXT_BYTES // 10**6} MB.",
            "Check that it is the right file.",
        )
    not_text = DataError(
        f"{path} is not UTF-8 text.",
        'Save it again as plain text with the encoding UTF-8 (in Excel, as "CSV UTF-8").',
    )
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text or text.startswith("{\\rtf"):  # A Mac's TextEdit saves rich text by default.
        raise not_text
    return text


def read_stored(path: Path | str) -> bytes:
    """A file of ours. One too large to be ours reads as empty, which its reader calls damaged."""
    with io.FileIO(path) as file:
        return file.readall() if os.fstat(file.fileno()).st_size <= MOST_STORED_BYTES else b""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn the operating system's errors into ours, with the path that the user knows."""
    try:
        yield
    except OSError as error:
        raise DiskError.of(OSError(error.errno, error.strerror, str(path))) from error


def write_synced(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_durably(path: Path, data: bytes) -> None:
    """After a crash, `path` is as it was before or holds all of `data`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    with naming(path):
        make_folder(path.parent)
        try:
            write_synced(partial, data)
            replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
        sync_folder(path.parent)


def replace(source: Path, target: Path) -> None:
    for seconds in _RETRY_SECONDS:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(seconds)
        else:
            return
    source.replace(target)


def erase(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        if folder.parent != folder:  # A drive that is not there is its own parent.
            make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    if os.name != "nt":  # Windows cannot open a folder, and journals its names anyway.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def need_room(folder: Path, needed_bytes: int, purpose: str) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        raise DiskError(
            f"The disk that holds {folder} has {free_bytes / 1e6:,.0f} MB free, "
            f"and {purpose} needs {needed_bytes / 1e6:,.0f} MB.",
            "Free some space, or move the study to a larger disk.",
        )


@contextmanager
def locked(folder: Path, busy: DataError) -> Iterator[None]:
    """Be the only writer of a folder. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock", thread_local=False)
    with naming(folder):
        make_folder(folder)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise busy from None
    try:
        yield
    finally:
        lock.release()
