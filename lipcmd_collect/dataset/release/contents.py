"""What goes into a release."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.parallel import in_batches
from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.release.layout import FORMAT, HEAD, PROTOCOL, Head, encode_protocol
from lipcmd_collect.dataset.split import Sides
from lipcmd_collect.dataset.tables import encode_table
from lipcmd_collect.dsp.highpass import remove_audible
from lipcmd_collect.errors import DataError
from lipcmd_collect.study import wav
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.progress import Meter

_FILES_A_FOLDER = 5000  # Hugging Face takes under 10,000.
_BATCH = 8  # The FFT works on several takes at once.


@dataclass(frozen=True)
class Contents:
    study: Study
    sides: Sides
    keep_audible: bool

    @property
    def rows(self) -> list[Row]:
        return self.sides.train + self.sides.test

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two releases only if they would hold the same."""
        summary = hashlib.sha256(json.dumps([FORMAT, self.keep_audible]).encode())
        for side in self.sides:
            summary.update(encode_table(Row._fields, side))
        return summary.hexdigest()

    def fill(self, bag: Bag, name: str, meter: Meter) -> None:
        # Hugging Face reads `train` or `test` anywhere in a path as a split, so no word or id is.
        jobs = [
            (row, f"{side}/{index // _FILES_A_FOLDER:03}/{index + 1:06}.wav")
            for side, rows in self.sides._asdict().items()
            for index, row in enumerate(rows)
        ]
        rows = list(in_batches(partial(self._add_takes, bag), jobs, _BATCH, "Publishing", meter))
        boundary = len(self.sides.train)
        bag.add("train.csv", encode_table(Row._fields, rows[:boundary]))
        bag.add("test.csv", encode_table(Row._fields, rows[boundary:]))
        bag.add(PROTOCOL, encode_protocol(self.study.protocol))
        bag.add(HEAD, Head(name=name).model_dump_json().encode())

    def _add_takes(self, bag: Bag, jobs: Sequence[tuple[Row, str]]) -> list[Row]:
        files = [self._read(row) for row, _ in jobs]
        if not self.keep_audible:
            files = [data for _, alike in groupby(files, len) for data in self._filter(list(alike))]
        return [
            row._replace(path=name, sha256=bag.add(name, data))
            for (row, name), data in zip(jobs, files, strict=True)
        ]

    def _read(self, row: Row) -> bytes:
        data = (self.study.root / row.path).read_bytes()
        if hashlib.sha256(data).hexdigest() != row.sha256:
            raise DataError(
                f"{row.path} changed during the release.", "Run `lipcmd-collect validate`."
            )
        return data

    def _filter(self, files: list[bytes]) -> list[bytes]:
        protocol = self.study.protocol
        takes = np.stack([wav.decode(data) for data in files])
        filtered = remove_audible(takes, protocol.sample_rate, protocol.tone.frequency_hz)
        return [wav.encode(samples, protocol.sample_rate) for samples in filtered]
