"""What a withdrawal erases, recalls or points to, outside `recordings/`."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.files.disk import is_system_file, list_visible
from lipcmd_collect.files.suffixes import SOUND_SUFFIXES, VIDEO_SUFFIXES
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.provenance import Provenance, registered_outputs, release_provenance

_OUTPUT_FOLDERS = ("reports", "features", "models", "releases")
_OTHER_FOLDERS = ("recordings", "manifests", "protocols", "publishing")
_MAY_HOLD_TAKES = (
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z", ".rar"),
    *(".parquet", ".npy", ".npz", ".onnx", ".jsonl"),
    *SOUND_SUFFIXES,
    *VIDEO_SUFFIXES,
)


@dataclass
class AffectedOutputs:
    derived: dict[Path, Path] = field(default_factory=dict)  # With each one's register entry.
    releases: list[str] = field(default_factory=list)  # To recall.
    local_releases: list[Path] = field(default_factory=list)
    models: list[Path] = field(default_factory=list)  # To recall.
    unsure: list[Path] = field(default_factory=list)  # May hold them, but is not ours to erase.


def find_outputs(study: Study, theirs: Provenance, recalled: Collection[str]) -> AffectedOutputs:
    """`recalled` has the releases that a tombstone names already."""
    root, register = study.root.resolve(), registered_outputs(study)
    releases = release_provenance(study)
    found = AffectedOutputs(
        releases=sorted({*recalled, *(n for n in releases if releases[n].overlaps(theirs))})
    )
    found.local_releases = [
        study.releases / n for n in list_visible(study.releases) if n in found.releases
    ]
    folders = [(root / name).resolve() for name in _OUTPUT_FOLDERS]
    for entry, output in register.items():
        path = root / output.path
        if output.kind == "release" or not output.made_from.overlaps(theirs):
            continue
        if output.kind == "model":
            found.models.append(path)
        elif path.is_dir() and not any(folder in path.parents for folder in folders):
            found.unsure.append(path)  # A folder of the user's choosing may hold other things.
        else:
            found.derived[path] = entry
    paths = (root / output.path for output in register.values())
    known = {path.parent.resolve() / path.name for path in paths}
    known.update(study.releases.resolve() / name for name in (*releases, *found.releases))
    for folder in folders:
        found.unsure += _unregistered(folder, known)
    for name in set(list_visible(root)).difference(_OUTPUT_FOLDERS, _OTHER_FOLDERS):
        if root / name not in known and _may_hold_takes(root / name, known):
            found.unsure.append(root / name)
    found.unsure.sort()
    return found


def _unregistered(folder: Path, known: Collection[Path]) -> Iterator[Path]:
    for path in (folder / name for name in list_visible(folder) if not is_system_file(name)):
        if path in known or folder in known:
            continue
        if any(each.is_relative_to(path.resolve()) for each in known):
            yield from _unregistered(path.resolve(), known)
        elif path.is_file() or list_visible(path):
            yield path


def _may_hold_takes(path: Path, known: Collection[Path]) -> bool:
    files = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return any(
        each.suffix.lower() in _MAY_HOLD_TAKES
        and not any(map(known.__contains__, (each, *each.parents)))
        for each in ([path] if path.is_file() else files)
    )
