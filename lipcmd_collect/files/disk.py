"""Reading folders and text, and writing files so that they survive a power cut."""

import errno
import io
import math
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from lipcmd_collect.errors import DataError, DiskError, explain

MAX_TEXT_BYTES = 2_000_000  # A protocol, word list or roster; real ones are a few kilobytes.
MAX_STORED_BYTES = 400_000_000  # A take, record, journal or table: four times the largest.

_JUNCTION = 0xA0000003  # `stat.IO_REPARSE_TAG_MOUNT_POINT`, which only Windows has.
_FILE_RETRY_SECONDS = 5
_FOLDER_RETRY_SECONDS = 30  # Windows renames no folder while any one of its files is open.
_PASSING_ERRORS = (errno.EBUSY, errno.ENOTEMPTY)

T = TypeVar("T")


def list_visible(folder: Path) -> list[str]:
    """The sorted names in a folder, without hidden ones such as a Mac's `._*`."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if not entry.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def is_system_file(name: str) -> bool:
    """Hidden files, and those that an operating system leaves in a folder that it shows."""
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini")


def read_text(path: Path) -> str:
    """Read a file that a person wrote."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise DataError(
            f"{path} is over the limit of {MAX_TEXT_BYTES // 10**6} MB.",
            "Check that it is the right file.",
        )
    not_text = DataError(
        f"{path} is not UTF-8 text.",
        "Save it again as plain text with the encoding UTF-8"
        + (' (in Excel, as "CSV UTF-8").' if path.suffix.lower() == ".csv" else "."),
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
        return file.readall() if os.fstat(file.fileno()).st_size <= MAX_STORED_BYTES else b""


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turn the operating system's errors into ours, with the path that the user knows."""
    try:
        yield
    except OSError as error:
        raise explain(error, path) from error


def write_synced(path: Path, data: bytes) -> None:
    """One of many new files. They survive a power cut once `sync_folder` has followed."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_durably(path: Path, data: bytes) -> None:
    """After a crash, `path` is as it was before or holds all of `data`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    with disk_errors(path):
        make_folder(path.parent)
        try:
            with partial.open("wb") as file:
                _write_and_sync(file, data)
            replace(partial, path)
        except BaseException:
            with suppress(OSError):  # The first error is the one to tell.
                _retry(lambda: partial.unlink(missing_ok=True))
            raise
        if sys.platform == "win32":  # It cannot sync a folder, but a file's sync saves its name.
            sync_file(path)
        sync_folder(path.parent)


def append_durably(path: Path, size: int, data: bytes) -> None:
    """Write after the first `size` bytes, which drops what a failed append left."""
    with disk_errors(path), _open_to_change(path) as file:
        file.truncate(size)
        file.seek(size)
        _write_and_sync(file, data)


def replace(source: Path, target: Path) -> None:
    # A folder waits on Linux too, where a share or WSL shows Windows' locks.
    _retry(lambda: source.replace(target), _FOLDER_RETRY_SECONDS if source.is_dir() else None)


def erase(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there. Read-only marks do not stop it, and
    all else is removed before the error is raised for a file that must stay."""

    def remove() -> None:
        if path.is_dir() and not is_link(path):
            shutil.rmtree(path, ignore_errors=True)
            if path.exists():
                shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    try:
        remove()
    except OSError:
        make_writable(path)
        _retry(remove)


def make_writable(path: Path) -> None:
    """Clear the read-only marks in and on it, and on its folder. OneDrive sets them on folders."""

    def clear(each: Path) -> None:
        with suppress(OSError):
            each.chmod(each.stat().st_mode | (stat.S_IRWXU if each.is_dir() else stat.S_IWUSR))

    clear(path.parent)
    pending = [path]
    while pending:
        if not is_link(each := pending.pop()):
            clear(each)
            with suppress(OSError):
                pending += each.iterdir()


def is_link(path: Path) -> bool:
    """A symbolic link, or on Windows a junction."""
    if sys.platform == "win32" and os.path.lexists(path):
        tag = getattr(path.lstat(), "st_reparse_tag", None)
        return tag == _JUNCTION or path.is_symlink()
    return path.is_symlink()


def merge_into(source: Path, target: Path) -> None:
    """Move a file or a folder onto another. Of two files, one of which continues the other, the
    longer is kept. Nothing else is ever replaced."""
    if not target.exists():
        make_folder(target.parent)
        replace(source, target)
    elif source.is_dir():
        for path in sorted(source.iterdir(), key=Path.is_file):  # Records tell whose folder it is.
            merge_into(path, target / path.name)
        _retry(source.rmdir)
    elif is_system_file(source.name) or target.read_bytes().startswith(source.read_bytes()):
        erase(source)
    elif source.read_bytes().startswith(target.read_bytes()):
        replace(source, target)
    else:
        raise DataError(
            f"{source} and {target} should be one file, but they differ.",
            "Rename one of them, or move it out of the study. Then run this again.",
        )


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        if folder.parent != folder:  # A drive that is not there is its own parent.
            make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_file(path: Path) -> None:
    """As `write_synced`, for a file that is written already."""
    with _open_to_change(path) as file:  # Windows syncs no file that is only open to read.
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EBADF):  # A network's or a VM's share.
                raise
        finally:
            os.close(descriptor)


def _write_and_sync(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    _sync(file.fileno())


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There fsync stops at the drive's cache. This empties it, of all that was synced before.
        with suppress(OSError):  # Not on every file system, and each has its own errno.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _open_to_change(path: Path) -> BinaryIO:
    return _retry(lambda: path.open("r+b"))


def _retry(step: Callable[[], T], seconds: float | None = None) -> T:
    """On Windows a scanner or an indexer holds a file open for a moment. On macOS the Finder
    writes into a folder that is being removed, and a `._` file vanishes with its own file."""
    if seconds is None:
        seconds = _FILE_RETRY_SECONDS if sys.platform in ("win32", "darwin") else 0
    waited = 0.0
    while True:
        try:
            return step()
        except OSError as error:
            passes = (
                isinstance(error, PermissionError)
                or error.errno in _PASSING_ERRORS
                or (error.errno == errno.ENOENT and not waited)
            )
            if waited >= seconds or not passes:
                raise
        time.sleep(pause := min(max(waited, 0.01), 0.5))
        waited += pause


def require_room(folder: Path, needed_bytes: int, purpose: str) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        raise DiskError(
            f"The disk that holds {folder} has {free_bytes // 10**6:,} MB free, "
            f"and {purpose} needs {math.ceil(needed_bytes / 1e6):,} MB.",
            "Free some space, or move the study to a larger disk.",
        )


@contextmanager
def locked(folder: Path, busy: DataError) -> Iterator[None]:
    """Be the only writer of a folder. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock", thread_local=False)
    with disk_errors(folder):
        make_folder(folder)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise busy from None
    try:
        yield
    finally:
        lock.release()
