"""The manifest: one row for each slot's current take."""

import re
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.files.table_output import Cell, encode_table
from lipcmd_collect.protocol.model import Protocol, Slot
from lipcmd_collect.protocol.split_rule import Side, SplitRule
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.take import StoredFile, Take

_COLUMNS = (
    *("path", "participant", "word", "label", "condition", "repetition", "session"),
    *("sample_rate", "frames", "sha256", "simulated", "flags", "id"),
)
_FILE_COLUMNS: tuple[str, ...] = ("path", "frames", "sha256")
_own_cells = attrgetter(*_COLUMNS)
_EXTRA_COLUMNS = ("path", "sha256")
VIDEO_FPS = "video_fps"  # The take's mean.
KEPT_SIDE = "kept_side"  # The last column of a release's tables, if any row has one.
LOOP_START = "loop_start_seconds"  # The name of a take's figure too.
# Names that mean something else in an export, or to Hugging Face.
_RESERVED = re.compile(
    rf"{KEPT_SIDE}|{LOOP_START}|split|speech|take|audio|video|image|(.*_)?file_names?"
)


class Row(NamedTuple):
    """`path`, `frames` and `sha256` are those of the first of its `files`. So is `sample_rate`,
    which for video is its mean frame rate, rounded."""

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
    extra_files: tuple[tuple[str, StoredFile], ...] = ()  # By name: a release's landmarks, say.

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
            max(round(first.rate or first.signal.rate), 1),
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
        files, extras = [], []
        for signal, prefix in zip(protocol.signal.values(), _prefixes(protocol), strict=True):
            path, frames, sha256 = (cells[prefix + name] for name in _FILE_COLUMNS)
            rate = float(cells[VIDEO_FPS]) if signal.name == Video.name else None
            files.append(file := StoredFile(signal, path, int(frames), sha256, rate))
            for name in list(signal.release_suffixes(raw=True))[1:]:
                if path := cells.get(f"{name}_path", ""):
                    extras.append((name, file._replace(path=path, sha256=cells[f"{name}_sha256"])))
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
        values |= {"files": tuple(files), "extra_files": tuple(extras)}
        return cls(**values, kept_side=cells.get(KEPT_SIDE, ""))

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
    def seconds(self) -> float:
        return self.files[0].seconds

    @property
    def video(self) -> StoredFile | None:
        return next((file for file in self.files if file.signal.name == Video.name), None)

    @property
    def video_path(self) -> str:
        return video.path if (video := self.video) else ""

    @property
    def all_files(self) -> tuple[StoredFile, ...]:
        return (*self.files, *(file for _, file in self.extra_files))

    def file_cells(self) -> dict[str, str | int | float]:
        """Of the video, and of each file after the first."""
        if (
            len(self.files) == 1
            and self.files[0].signal.name != Video.name
            and not self.extra_files
        ):
            return {}
        named = [(file.signal.name, file, _FILE_COLUMNS) for file in self.files[1:]]
        named += [(name, file, _EXTRA_COLUMNS) for name, file in self.extra_files]
        cells = {f"{name}_{key}": getattr(file, key) for name, file, keys in named for key in keys}
        if video := self.video:
            cells |= {"video_path": video.path, VIDEO_FPS: float(video.rate or video.signal.rate)}
        return cells


class TableColumns:
    """Those of a protocol's tables. After a row's own come those that the protocol adds."""

    def __init__(self, protocol: Protocol, extra_files: Iterable[str] = ()) -> None:
        more = [prefix + name for prefix in _prefixes(protocol)[1:] for name in _FILE_COLUMNS]
        more += ["video_path", VIDEO_FPS] if protocol.has_video else ["video_path"]
        more += (f"{name}_{key}" for name in extra_files for key in _EXTRA_COLUMNS)
        self._of_files = list(dict.fromkeys(more))
        own = [*_COLUMNS, *self._of_files]
        published = (n for s in protocol.signal.values() for n in s.release_suffixes(raw=True))
        taken = {*own, *(f"{name}_{key}" for name in list(published)[1:] for key in _EXTRA_COLUMNS)}
        self._protocol, self._spoken = protocol, protocol.speech_modes != ["silent"]
        self._keys = list(dict.fromkeys(key for word in protocol.words for key in word.attributes))
        # In a single tone, a start is no more than a phase.
        self._looped = protocol.has_audio and not protocol.stimulus.one_tone_hz
        self.added = [LOOP_START] if self._looped else []
        self.added += ["speech"] if self._spoken else []
        for key in self._keys:
            name = key
            while name in (*taken, *self.added) or _RESERVED.fullmatch(name):
                name = f"{name}_of_word"
            self.added.append(name)
        self.names = [*own, *self.added]

    def cells(self, row: Row) -> tuple[Cell, ...]:
        of_files, added = row.file_cells(), self.added_cells(row).values()
        return (
            *_own_cells(row),
            *[str(of_files.get(name, "")) for name in self._of_files],
            *["" if each is None else str(each) for each in added],
        )

    def added_cells(self, row: Row) -> dict[str, str | float | None]:
        """The words' own are all text, so that a column has one type in every split."""
        if not self.added:
            return {}
        start = [row.loop_start_seconds] if self._looped else []
        attributes = self._protocol.words[row.label].attributes
        speech = [self._protocol.speech_in(row.condition)] if self._spoken else []
        values = (*start, *speech, *(str(attributes.get(key, "")) for key in self._keys))
        return dict(zip(self.added, values, strict=True))


def encode_rows(rows: Iterable[Row], columns: TableColumns, *, kept_sides: bool = False) -> bytes:
    if kept_sides:
        cells = ((*columns.cells(row), row.kept_side) for row in rows)
        return encode_table([*columns.names, KEPT_SIDE], cells)
    return encode_table(columns.names, map(columns.cells, rows))


def write_rows(study: Study, name: str, rows: Iterable[Row]) -> str:
    """Write one of the protocol's tables, and give its path within the study."""
    path = study.manifests / f"{name}.csv"
    write_durably(path, encode_rows(rows, TableColumns(study.protocol)))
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
