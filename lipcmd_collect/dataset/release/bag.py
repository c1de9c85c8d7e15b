"""Writing a BagIt bag (RFC 8493) whose bytes depend on its contents alone."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.files.disk import sync_file, sync_folder, write_synced
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback

DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
GIT_ATTRIBUTES = ".gitattributes"

_KEEP_LINE_ENDS = "# Git must not change line ends: every file is checked by its hash.\n* -text\n"
# `data/` is uploaded alone, and its copy then replaces Hugging Face's own, which has such lines.
_LARGE_FILES = "".join(
    f"*.{suffix} filter=lfs diff=lfs merge=lfs -text\n" for suffix in ("gz", "mp4", "npy", "wav")
)


class PayloadFile(NamedTuple):
    name: str  # Its path under `data/`.
    sha256: str
    size: int


def write_payload(folder: Path, name: str, data: bytes) -> PayloadFile:
    """From any thread or process. The bag in `folder` must then `record` it."""
    path = folder / f"data/{name}"
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        if sys.platform == "linux":
            # This starts the disk on it now, so that `seal` has little left to wait for.
            file.flush()
            with suppress(OSError):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return PayloadFile(name, hashlib.sha256(data).hexdigest(), len(data))


class Bag:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._payload: dict[str, tuple[str, int]] = {}

    def add(self, name: str, data: bytes) -> str:
        """Write a file under `data/`, and give its SHA-256."""
        return self.record(write_payload(self.folder, name, data))

    def record(self, file: PayloadFile) -> str:
        self._payload[f"data/{file.name}"] = file.sha256, file.size
        return file.sha256

    def seal(self, info: dict[str, str], progress: ProgressCallback) -> str:
        """Return once the bag would survive a power cut, with one SHA-256 for all of it.

        There is no Bagging-Date, which would make two bags of the same data differ.
        """
        self.add(GIT_ATTRIBUTES, (_KEEP_LINE_ENDS + _LARGE_FILES).encode())
        oxum = f"{sum(size for _, size in self._payload.values())}.{len(self._payload)}"
        tags = {
            GIT_ATTRIBUTES: _KEEP_LINE_ENDS,
            DECLARATION: "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
            INFO: "".join(f"{k}: {v}\n" for k, v in {**info, "Payload-Oxum": oxum}.items()),
            MANIFEST: _listing({name: each[0] for name, each in self._payload.items()}),
        }
        hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in tags.items()}
        tags[TAG_MANIFEST] = _listing(hashes)
        for name, text in tags.items():
            write_synced(self.folder / name, text.encode())
        # Syncing each file as it is written would wait for the disk once a file.
        parallel_map(partial(_sync, self.folder), list(self._payload), "Saving", progress)
        folders = {name.rpartition("/")[0] for name in self._payload}
        for folder in {parent for name in folders for parent in Path(name, "_").parents}:
            sync_folder(self.folder / folder)
        return hashlib.sha256(tags[TAG_MANIFEST].encode()).hexdigest()


def _sync(folder: Path, name: str) -> None:
    sync_file(folder / name)


def _listing(hashes: dict[str, str]) -> str:
    return "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items()))
