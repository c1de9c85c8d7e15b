"""Exporting features and labels as NumPy files, for use elsewhere."""

import io
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row, TableColumns
from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import disk_errors, erase, make_folder, require_room, write_durably
from lipcmd_collect.files.table_output import write_table
from lipcmd_collect.models.inputs.cache import Reader, require_faces, write_features
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS, ModelInput, Shape, reads_video
from lipcmd_collect.models.paths import keep_sides, output_dir, registered, require_out_folder
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.signals.acoustic.features import AxisFacts, Features, default_kind
from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.video.inputs import ClipSize

FORMAT = 1  # Of features.json.
FILES = ("features.npy", "labels.npy", "takes.csv", "features.json")
_MODEL_INPUTS = {
    ("scaled-gradient" if name == "gradient" else name): name
    for name, parts in INPUT_KINDS.items()
    if len(parts) == 1
}


def default_features(protocol: Protocol) -> str:
    return default_kind(protocol.stimulus) if protocol.has_audio else "mouth"


def export_features(
    dataset: Dataset,
    kind: str | None = None,
    out: Path | None = None,
    progress: ProgressCallback = no_progress,
    size: ClipSize | None = None,
) -> tuple[Path, Shape]:
    """Write one entry for each take, in the manifest's order. Give the folder and the shape.

    A kind of video has no entry for a take in which no face is seen.
    """
    kind = kind or default_features(dataset.protocol)
    read, axes, filmed = _reader(kind, dataset.protocol, size)
    if size and not filmed:
        raise UsageError(f"--input-size is for video, not for {kind}.", "Leave it out.")
    stem = f"{dataset.name}-{kind}"
    folder = require_out_folder(out) if out else output_dir(dataset, "features") / stem
    dataset = dataset.with_mouths(progress) if filmed else dataset
    rows = require_faces(dataset.rows)
    features, labels, takes, head = paths = [folder / name for name in FILES]
    (one,) = read(dataset, rows[0]) or []
    shape = (len(rows), *one.shape)
    with disk_errors(folder):
        make_folder(folder)
        for path in paths:  # Old labels must never lie beside new features.
            erase(path)
    require_room(folder, len(rows) * one.nbytes, "the export")
    rule, columns = SplitRule(dataset.protocol.split), TableColumns(dataset.protocol)
    np.save(buffer := io.BytesIO(), np.array([row.label for row in rows], np.int64))
    facts = {
        "format": FORMAT,
        "dataset": dataset.name,
        "simulated": dataset.simulated,
        "kind": kind,
        "shape": shape,
        "axes": [{"name": "take"}, *axes],
        "words": dataset.words,
        **({} if filmed else _sound_facts(dataset.protocol)),
    }
    with registered(dataset, "features", paths):
        keep_sides(dataset)
        _write_array(dataset, read, shape, one.dtype, features, progress)
        write_durably(labels, buffer.getvalue())
        cells = ((*columns.cells(row), row.side(rule)) for row in rows)
        write_table(takes, (*columns.names, "split"), cells)
        write_durably(head, json.dumps(facts, ensure_ascii=False, indent=2).encode())
    return folder, shape


def _sound_facts(protocol: Protocol) -> dict[str, object]:
    return {
        "sample_rate": protocol.sample_rate,
        "carrier_hz": protocol.stimulus.one_tone_hz,
        "stimulus": str(protocol.stimulus),
        "channels": protocol.channels,
    }


def _reader(
    kind: str, protocol: Protocol, size: ClipSize | None
) -> tuple[Reader, list[AxisFacts], bool]:
    """With the axes of what it gives, and whether that is video."""
    if kind in _MODEL_INPUTS:
        reads = ModelInput(_MODEL_INPUTS[kind], protocol, size)
        return reads.read, reads.axes[0], reads_video(reads.kind)
    features = Features(kind, protocol.audio)
    return partial(_read_features, features), features.axes, False


def _read_features(features: Features, dataset: Dataset, row: Row) -> list[Array]:
    return [features(np.atleast_2d(dataset.load(row)))]


def _write_array(
    dataset: Dataset,
    read: Reader,
    shape: Shape,
    dtype: np.dtype[Any],
    path: Path,
    progress: ProgressCallback,
) -> None:
    layout = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), layout)
    try:
        with disk_errors(path), path.open("wb") as file:
            # The header comes last, so that a file left by a killed export does not load.
            file.seek(header.tell())
            write_features(dataset, dataset.rows, read, [(file, dtype)], progress)
            file.seek(0)
            file.write(header.getvalue())
    except BaseException:
        erase(path)
        raise
