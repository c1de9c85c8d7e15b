"""The studies that earlier versions stored."""

import tarfile
from pathlib import Path

from lipcmd_collect.study.folder import Study


def stored_study(name, folder):
    with tarfile.open(Path(__file__).parents[1] / "stored" / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Study(folder, "mini")
