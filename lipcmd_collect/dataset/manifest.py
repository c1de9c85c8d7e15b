"""The manifest: one row for each slot's current take."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.files.table_output import Cell, encode_table
from lipcmd_collect.protocol.model import Protocol, Slot
from lipcmd_collect.protocol.split_rule import Side, SplitRule
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.take import StoredFile, Take

_COLUMNS = (
    *("path", "participant", "word", "label", "condition", "repetition", "session"),
    *("sample_rate", "frames", "sha256", "simulated", "flags", "id"),
)
_FILE_COLUMNS = ("path", "frames", "sha256")
KEPT_SIDE = "kept_side"  # The last column of a release's tables, if any row has one.
LOOP_START = "loop_start_seconds"  # The name of a take's figure too.
# Names that mean something else in an export, or to Hugging Face.
_RESERVED = re.compile(
    rf"{KEPT_SIDE}|{LOOP_START}|split|speech|take|audio|video|image|(.*_)?file_names?"
)


class Row(NamedTuple):
    """`path`, `frames` and `sha256` are those of the first of its `files`."""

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
    id: str
    files: tuple[StoredFile, ...]  # One for each of the protocol's signals.
    kept_side: str = ""  # The side that it was first published or learned on, if not the rule's.
    loop_start_seconds: float | None = None  # Where in the stimulus's period it starts.

    @classmethod
    def of(cls, take: Take, files: tuple[StoredFile, ...]) -> "Row":
        record, head, first = take.record, take.head, files[0]
        return cls(
            first.path,
            head.participant,
            record.word,
            record.label,
            record.condition,
            record.repetition,
            head.session,
            head.settings.sample_rate,
            first.frames,
            first.sha256,
            head.simulated,
            record.flags,
            take.id,
            files,
            loop_start_seconds=record.figures.get(LOOP_START),
        )

    @classmethod
    def parse(cls, cells: Mapping[str, str], protocol: Protocol) -> "Row":
        """From a table that `encode_rows` wrote. Raises `ValueError` or `KeyError`."""
        files = []
        for signal, prefix in zip(protocol.signal.values(), _prefixes(protocol), strict=True):
            path, frames, sha256 = (cells[prefix + name] for name in _FILE_COLUMNS)
            files.append(StoredFile(signal, path, int(frames), sha256))
        values: dict[str, Any] = {name: cells[name] for name in _COLUMNS}
        values |= {
            name: int(cells[name]) for name in ("label", "repetition", "sample_rate", "frames")
        }
        values |= {
            "simulated": cells["simulated"] == "true",
            "flags": tuple(cells["flags"].split()),
        }
        if cells.get(LOOP_START):
            values[LOOP_START] = float(cells[LOOP_START])
        return cls(**values, files=tuple(files), kept_side=cells.get(KEPT_SIDE, ""))

    @property
    def slot(self) -> Slot:
        return Slot(self.word, self.condition, self.repetition)

    def side(self, rule: SplitRule) -> Side:
        if self.kept_side:
            return "test" if self.kept_side == "test" else "train"
        return rule.side(self.participant, self.slot)

    @property
    def sort_key(self) -> tuple[str, int, str, int]:
        """For the manifest's fixed order."""
        return self.participant, self.label, self.condition, self.repetition

    @property
    def video_path(self) -> str:
        return next((file.path for file in self.files if file.signal.name == "video"), "")

    def cells(self) -> tuple[Cell, ...]:
        """A signal after the first has columns of its own."""
        more = [getattr(file, name) for file in self.files[1:] for name in _FILE_COLUMNS]
        own = self[:-3]
        return (*own, *more) if more and self.video_path else (*own, *more, "")


class TableColumns:
    """Those of a protocol's tables. After a row's own come those that the protocol adds."""

    def __init__(self, protocol: Protocol) -> None:
        more = (prefix + name for prefix in _prefixes(protocol) for name in _FILE_COLUMNS)
        own = list(dict.fromkeys((*_COLUMNS, *more, "video_path")))
        self._protocol, self._spoken = protocol, protocol.speech_modes != ["silent"]
        self._keys = list(dict.fromkeys(key for word in protocol.words for key in word.attributes))
        low_hz, high_hz = protocol.stimulus.band_hz
        self._looped = low_hz < high_hz  # In a single tone, a start is no more than a phase.
        self.added = [LOOP_START] if self._looped else []
        self.added += ["speech"] if self._spoken else []
        for key in self._keys:
            name = key
            while name in (*own, *self.added) or _RESERVED.fullmatch(name):
                name = f"{name}_of_word"
            self.added.append(name)
        self.names = [*own, *self.added]

    def cells(self, row: Row) -> tuple[Cell, ...]:
        if not self.added:
            return row.cells()
        added = self.added_cells(row).values()
        return (*row.cells(), *("" if each is None else str(each) for each in added))

    def added_cells(self, row: Row) -> dict[str, str | float | None]:
        """The words' own are all text, so that a column has one type in every split."""
        start = [row.loop_start_seconds] if self._looped else []
        attributes = self._protocol.words[row.label].attributes
        speech = [self._protocol.speech_in(row.condition)] if self._spoken else []
        values = (*start, *speech, *(str(attributes.get(key, "")) for key in self._keys))
        return dict(zip(self.added, values, strict=True))


def encode_rows(rows: Iterable[Row], protocol: Protocol, *, kept_sides: bool = False) -> bytes:
    columns = TableColumns(protocol)
    if kept_sides:
        cells = ((*columns.cells(row), row.kept_side) for row in rows)
        return encode_table([*columns.names, KEPT_SIDE], cells)
    return encode_table(columns.names, map(columns.cells, rows))


def write_rows(study: Study, name: str, rows: Iterable[Row]) -> str:
    """Write one of the protocol's tables, and give its path within the study."""
    write_durably(path := study.manifests / f"{name}.csv", encode_rows(rows, study.protocol))
    return study.relative(path)


def provenance_of(study: Study, rows: Sequence[Row]) -> Provenance:
    return Provenance.of(study, (row.participant for row in rows), (row.id for row in rows))


def stale_tables(study: Study, rows: Iterable[Row]) -> list[str]:
    """The tables that list a take which is no longer current, or a manifest that lacks one."""
    current, stale = {row.path.encode() for row in rows}, []
    for name in ("manifest", "train", "test"):
        if (path := study.manifests / f"{name}.csv").is_file():
            listed = {line.partition(b",")[0] for line in path.read_bytes().splitlines()[1:]}
            if listed - current or (name == "manifest" and listed != current):
                stale.append(study.relative(path))
    return stale


def _prefixes(protocol: Protocol) -> list[str]:
    return ["", *(f"{name}_" for name in protocol.signals[1:])]
