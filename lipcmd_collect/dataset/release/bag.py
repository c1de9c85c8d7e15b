"""Writing a BagIt bag (RFC 8493) whose bytes depend on its contents alone."""

import hashlib
from pathlib import Path

from lipcmd_collect.files.disk import sync_file, sync_folder, write_synced
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback

DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"


class Bag:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._payload: dict[str, tuple[str, int]] = {}
        self._folders: set[str] = set()

    def add(self, name: str, data: bytes) -> str:
        """Write a file under `data/`, from any thread, and give its SHA-256."""
        name = f"data/{name}"
        if (folder := name.rpartition("/")[0]) not in self._folders:
            (self._folder / folder).mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        (self._folder / name).write_bytes(data)
        sha256 = hashlib.sha256(data).hexdigest()
        self._payload[name] = sha256, len(data)
        return sha256

    def seal(self, info: dict[str, str], progress: ProgressCallback) -> str:
        """Return once the bag would survive a power cut, with one SHA-256 for all of it.

        There is no Bagging-Date, which would make two bags of the same data differ.
        """
        oxum = f"{sum(size for _, size in self._payload.values())}.{len(self._payload)}"
        tags = {
            DECLARATION: "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
            INFO: "".join(f"{k}: {v}\n" for k, v in {**info, "Payload-Oxum": oxum}.items()),
            MANIFEST: _listing({name: each[0] for name, each in self._payload.items()}),
        }
        hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in tags.items()}
        tags[TAG_MANIFEST] = _listing(hashes)
        for name, text in tags.items():
            write_synced(self._folder / name, text.encode())
        # Syncing each file as it is written would wait for the disk once a file.
        parallel_map(
            lambda name: sync_file(self._folder / name), list(self._payload), "Saving", progress
        )
        for folder in {parent for name in self._folders for parent in Path(name, "_").parents}:
            sync_folder(self._folder / folder)
        return hashlib.sha256(tags[TAG_MANIFEST].encode()).hexdigest()


def _listing(hashes: dict[str, str]) -> str:
    return "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items()))
