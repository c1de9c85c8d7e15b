"""The features of many takes, kept on disk: 30,000 gradient matrices are 1.2 GB."""

import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.files.disk import disk_errors, require_room
from lipcmd_collect.models.registry import InputKind
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.acoustic.inputs import (
    FREQUENCY_FEATURES,
    INPUTS,
    Extractor,
    frequency_vector,
    input_shape,
)


def write_features(
    dataset: Dataset,
    rows: Sequence[Row],
    extract: Extractor,
    dtype: DTypeLike,
    file: IO[bytes],
    progress: ProgressCallback,
) -> None:
    """Append each row's features. Each thread writes its own, so none wait in memory."""
    start, lock = file.tell(), threading.Lock()
    audio = dataset.protocol.audio

    def write(position: int) -> None:
        values = np.ascontiguousarray(
            extract(rows[position].files[0].load(dataset.root), audio), dtype
        )
        with lock:
            file.seek(start + position * values.nbytes)
            file.write(values.data)

    parallel_map(write, range(len(rows)), "Features", progress)
    file.flush()


class FeatureCache:
    """One kind of features, in a file with no name, which goes when the process does."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Sequence[Row],
        features: InputKind | Literal["frequency"],
        progress: ProgressCallback,
    ) -> None:
        rows = list({row.id: row for row in rows}.values())
        self._positions = {row.id: position for position, row in enumerate(rows)}
        extract: Extractor = frequency_vector
        self.audio = dataset.protocol.audio
        self.shape: tuple[int, ...] = (FREQUENCY_FEATURES,)
        dtype: np.dtype[Any] = np.dtype(np.float32)
        if features != "frequency":
            extract, dtype = INPUTS[features], np.dtype(np.float16)
            self.shape = input_shape(features, self.audio)
        folder = Path(tempfile.gettempdir())
        require_room(
            folder, len(rows) * int(np.prod(self.shape)) * dtype.itemsize, "holding the features"
        )
        with disk_errors(folder), tempfile.TemporaryFile() as file:
            write_features(dataset, rows, extract, dtype, file, progress)
            self._values = np.memmap(file, dtype, "r", shape=(len(rows), *self.shape))

    def __getitem__(self, rows: Sequence[Row]) -> NDArray[np.floating]:
        return np.asarray(self._values[[self._positions[row.id] for row in rows]])
