"""Exporting features and labels as NumPy files, for use elsewhere."""

import io
import json
from pathlib import Path

import numpy as np

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import TableColumns
from lipcmd_collect.files.disk import disk_errors, make_folder, require_room, write_durably
from lipcmd_collect.files.table_output import write_table
from lipcmd_collect.models.inputs.axes import baseband_axes, frequency_axes, gradient_axes
from lipcmd_collect.models.inputs.cache import write_features
from lipcmd_collect.models.paths import keep_sides, output_dir, outside_release, registered
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.features import AxisFacts, Features, default_kind
from lipcmd_collect.signals.acoustic.inputs import (
    Extractor,
    baseband_input,
    frequency_vector,
    gradient_input,
)

FORMAT = 1  # Of features.json.
FILES = ("features.npy", "labels.npy", "takes.csv", "features.json")
_MODEL_INPUTS = {
    "scaled-gradient": (gradient_input, gradient_axes),
    "frequency": (frequency_vector, frequency_axes),
    "baseband": (baseband_input, baseband_axes),
}


def export_features(
    dataset: Dataset,
    kind: str | None = None,
    out: Path | None = None,
    progress: ProgressCallback = no_progress,
) -> tuple[Path, tuple[int, ...]]:
    """Write one entry for each take, in the manifest's order. Give the folder and the shape."""
    rows, audio = dataset.rows, dataset.protocol.audio
    kind = kind or default_kind(audio.stimulus)
    extract, axes = _extractor(kind, audio)
    folder = outside_release(
        dataset, out or output_dir(dataset, "features") / f"{dataset.name}-{kind}"
    )
    features, labels, takes, head = paths = [folder / name for name in FILES]
    one = extract(rows[0].files[0].load(dataset.root), audio)
    shape = (len(rows), *one.shape)
    with disk_errors(folder):
        make_folder(folder)
        for path in paths:  # Old labels must never lie beside new features.
            path.unlink(missing_ok=True)
    require_room(folder, len(rows) * one.nbytes, "the export")
    rule, columns = SplitRule(dataset.protocol.split), TableColumns(dataset.protocol)
    np.save(buffer := io.BytesIO(), np.array([row.label for row in rows], np.int64))
    low, high = audio.stimulus.band_hz
    facts = {
        "format": FORMAT,
        "dataset": dataset.name,
        "simulated": dataset.simulated,
        "kind": kind,
        "shape": shape,
        "axes": [{"name": "take"}, *axes],
        "words": dataset.words,
        "sample_rate": dataset.sample_rate,
        "carrier_hz": low if low == high else None,
        "stimulus": str(audio.stimulus),
        "channels": audio.channels,
    }
    with registered(dataset, "features", paths):
        keep_sides(dataset)
        _write_array(dataset, extract, shape, features, progress)
        write_durably(labels, buffer.getvalue())
        cells = ((*columns.cells(row), row.side(rule)) for row in rows)
        write_table(takes, (*columns.names, "split"), cells)
        write_durably(head, json.dumps(facts, ensure_ascii=False, indent=2).encode())
    return folder, shape


def _extractor(kind: str, audio: Audio) -> tuple[Extractor, list[AxisFacts]]:
    if kind in _MODEL_INPUTS:
        extract, axes_of = _MODEL_INPUTS[kind]
        return extract, axes_of(audio)
    features = Features(kind, audio)
    return lambda samples, _: features(samples), features.axes


def _write_array(
    dataset: Dataset,
    extract: Extractor,
    shape: tuple[int, ...],
    path: Path,
    progress: ProgressCallback,
) -> None:
    layout = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), layout)
    try:
        with disk_errors(path), path.open("wb") as file:
            # The header comes last, so that a file left by a killed export does not load.
            file.seek(header.tell())
            write_features(dataset, dataset.rows, extract, np.float32, file, progress)
            file.seek(0)
            file.write(header.getvalue())
    except BaseException:
        path.unlink(missing_ok=True)
        raise
