"""The manifest: one row for each slot's current take."""

from collections.abc import Iterable
from typing import NamedTuple

from lipcmd_collect.files.table_output import write_table
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take_index import Take


class Row(NamedTuple):
    path: str
    participant: str
    word: str
    label: int
    condition: str
    repetition: int
    session: str
    sample_rate: int
    frames: int
    sha256: str
    simulated: bool
    flags: tuple[str, ...]

    @classmethod
    def of(cls, take: Take) -> "Row":
        record, head = take.record, take.head
        return cls(
            take.path or "",
            head.participant,
            record.word,
            record.label,
            record.condition,
            record.repetition,
            head.session,
            head.settings.sample_rate,
            record.frames,
            record.sha256,
            head.simulated,
            record.flags,
        )

    @property
    def slot(self) -> Slot:
        return Slot(self.word, self.condition, self.repetition)

    @property
    def place(self) -> tuple[str, int, str, int]:
        """In the manifest's fixed order."""
        return self.participant, self.label, self.condition, self.repetition


def write_rows(study: Study, name: str, rows: Iterable[Row]) -> str:
    """Write one of the protocol's tables, and give its path within the study."""
    path = study.manifests / f"{name}.csv"
    write_table(path, Row._fields, rows)
    return study.relative(path)


def stale_tables(study: Study, rows: Iterable[Row]) -> list[str]:
    """The tables that list a take which is no longer current, or a manifest that lacks one."""
    current, stale = {row.path.encode() for row in rows}, []
    for name in ("manifest", "train", "test"):
        if (path := study.manifests / f"{name}.csv").is_file():
            listed = {line.partition(b",")[0] for line in path.read_bytes().splitlines()[1:]}
            if listed - current or (name == "manifest" and listed != current):
                stale.append(study.relative(path))
    return stale
