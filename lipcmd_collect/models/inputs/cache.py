"""The features of many takes, kept on disk: 30,000 gradient matrices are 1.2 GB."""

import math
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import disk_errors, require_room
from lipcmd_collect.models.inputs.kinds import ModelInput
from lipcmd_collect.names import counted
from lipcmd_collect.parallel import parallel_batches
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.video.inputs import ClipSize

Reader = Callable[[Dataset, Row], list[Array] | None]  # None: no face is seen.


def write_features(
    dataset: Dataset,
    rows: Sequence[Row],
    read: Reader,
    files: Sequence[tuple[IO[bytes], DTypeLike]],
    progress: ProgressCallback,
) -> list[Row]:
    """Append each part of each row's features to its file. Give the rows that have any.

    Each batch is written as it comes, so none wait in memory.
    """
    starts, lock = [file.tell() for file, _ in files], threading.Lock()
    left_out: set[int] = set()

    def write(first: int, takes: list[list[Array]]) -> None:
        for has_parts, group in groupby(enumerate(takes, first), lambda each: bool(each[1])):
            positions, parts = zip(*group, strict=True)
            if not has_parts:
                left_out.update(positions)
                continue
            for arrays, (file, _), start in zip(
                zip(*parts, strict=True), files, starts, strict=True
            ):
                data = b"".join(each.data for each in arrays)
                with lock:
                    file.seek(start + positions[0] * arrays[0].nbytes)
                    file.write(data)

    work = partial(_parts_as_stored, read, dataset.bare, [dtype for _, dtype in files])
    parallel_batches(work, rows, write, "Features", progress)
    for file, _ in files:
        file.flush()
    return require_faces([row for at, row in enumerate(rows) if at not in left_out])


def _parts_as_stored(
    read: Reader, dataset: Dataset, dtypes: list[DTypeLike], row: Row
) -> list[Array]:
    return list(map(np.ascontiguousarray, read(dataset, row) or (), dtypes))


def require_faces(rows: list[Row]) -> list[Row]:
    if not rows:
        raise DataError(
            "No face is seen in any of these takes.",
            'If they show only a mouth, import them under a protocol with view = "mouth".',
        )
    return rows


def left_out_text(takes: int) -> str:
    return f"Left out: {counted(takes, 'take')} in which no face is seen."


class FeatureCache:
    """One kind of input, in files with no name, which go when the process does."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Sequence[Row],
        features: str,
        progress: ProgressCallback,
        size: ClipSize | None = None,
    ) -> None:
        from threadpoolctl import threadpool_limits  # `features` runs without it.

        rows = list({row.id: row for row in rows}.values())
        self.input = ModelInput(features, dataset.protocol, size)
        self.shape = self.input.shape
        shapes = [(len(rows), *shape) for shape in self.input.shapes]
        dtypes = [np.dtype(part.cached_as) for part in self.input.parts]
        sizes = [math.prod(s) * dtype.itemsize for s, dtype in zip(shapes, dtypes, strict=True)]
        require_room(folder := Path(tempfile.gettempdir()), sum(sizes), "holding the features")
        # Takes are worked on side by side. BLAS's own threads would spin, waiting for each other.
        with disk_errors(folder), threadpool_limits(1, "blas"), ExitStack() as stack:
            files = [(stack.enter_context(tempfile.TemporaryFile()), dtype) for dtype in dtypes]
            kept = {r.id for r in write_features(dataset, rows, self.input.read, files, progress)}
            self.arrays: list[Array] = [  # One for each part, with an entry for each position.
                np.memmap(file, dtype, "r+", shape=shape)
                for (file, dtype), shape in zip(files, shapes, strict=True)
            ]
        self._positions = {row.id: at for at, row in enumerate(rows) if row.id in kept}
        self.left_out = len(rows) - len(kept)  # Takes in which no face is seen.

    def usable(self, rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if row.id in self._positions]

    def positions(self, rows: Iterable[Row]) -> list[int]:
        return [self._positions[row.id] for row in rows]

    def __getitem__(self, rows: Sequence[Row]) -> Array:
        """Their first part."""
        return np.asarray(self.arrays[0][self.positions(rows)])
