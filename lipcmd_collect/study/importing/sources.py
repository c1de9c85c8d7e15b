"""What is to be imported: a file, a pair of files or a stretch, for each take."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class PathOptions:
    """What says whose take of which word each file is: a pattern for its path, or a table."""

    pattern: str | None = None
    participant: str | None = None
    condition: str | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)  # A piece of text, and its meaning.
    table: Path | None = None
    context_seconds: float = 0


class Stretch(NamedTuple):
    """In seconds from the file's start."""

    start: float
    end: float
    context: float = 0  # Taken on each side too, as far as the file goes.

    @property
    def with_context(self) -> tuple[float, float]:
        return round(max(self.start - self.context, 0), 6), round(self.end + self.context, 6)


class SourceFile(NamedTuple):
    path: str  # Under the folder, with `/`. Frames are a folder, or have `*` for their numbers.
    participant: str
    word: str
    condition: str
    repetition: int | None
    session: str
    video_path: str = ""  # If `path` has the audio alone.
    stretch: Stretch | None = None
    line: int | None = None  # Of the table.

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.video_path) if self.video_path else (self.path,)


class LeftOut(NamedTuple):
    path: str
    reason: str
    line: int | None = None


@dataclass
class SourceListing:
    files: list[SourceFile] = field(default_factory=list)  # In natural order.
    left_out: list[LeftOut] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # Files that the table does not name.
    unknown_words: Counter[str] = field(default_factory=Counter)
    counts_from_zero: bool = False

    def leave_out(self, file: SourceFile, reason: str) -> None:
        self.left_out.append(LeftOut(file.path, reason, file.line))


def storable(path: str) -> str:
    """On Linux a name need not be valid text."""
    return path.encode(errors="replace").decode()
