"""Writing a BagIt bag (RFC 8493) whose bytes depend on its contents alone."""

import hashlib
from pathlib import Path

from lipcmd_collect.study.files import sync_folder, write_synced


class Bag:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._payload: dict[str, tuple[str, int]] = {}

    def add(self, name: str, data: bytes) -> str:
        """Write a file under `data/`, from any thread, and give its SHA-256."""
        path = self._folder / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_synced(path, data)
        sha256 = hashlib.sha256(data).hexdigest()
        self._payload[f"data/{name}"] = sha256, len(data)
        return sha256

    def seal(self, info: dict[str, str]) -> None:
        """There is no Bagging-Date, which would make two bags of the same data differ."""
        oxum = f"{sum(size for _, size in self._payload.values())}.{len(self._payload)}"
        tags = {
            "bagit.txt": "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
            "bag-info.txt": "".join(
                f"{k}: {v}\n" for k, v in {**info, "Payload-Oxum": oxum}.items()
            ),
            "manifest-sha256.txt": _listing(
                {name: each[0] for name, each in self._payload.items()}
            ),
        }
        hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in tags.items()}
        for name, text in {**tags, "tagmanifest-sha256.txt": _listing(hashes)}.items():
            write_synced(self._folder / name, text.encode())
        for folder in {parent for name in self._payload for parent in Path(name).parents}:
            sync_folder(self._folder / folder)


def _listing(hashes: dict[str, str]) -> str:
    return "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items()))
