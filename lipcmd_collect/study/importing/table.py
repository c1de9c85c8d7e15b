"""Listing what to import from a table: a row for each take."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.table_input import InputRow, cell_value, read_input_table
from lipcmd_collect.names import normalise_text
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.decoding import MAX_SECONDS
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.fields import Fields
from lipcmd_collect.study.importing.folder import SourceFolder, frame_files, is_frames, natural
from lipcmd_collect.study.importing.pattern import FIELDS
from lipcmd_collect.study.importing.sources import (
    LeftOut,
    PathOptions,
    SourceFile,
    SourceListing,
    Stretch,
)

_TIMES = ("start_seconds", "end_seconds")
_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name"), "path"),
    **{f"{edge}{unit}": f"{edge}_seconds" for edge in ("start", "end") for unit in ("", "_s")},
}
_LIKE_A_TIME = re.compile(r"start|end(_|time)|stop|begin|onset|offset")
_THOUSANDS = re.compile(r"(?<=\d)(,(?=\d{3}\.)|\.(?=\d{3},)|[ '’](?=\d{3}\b))")
_TIME = re.compile(
    r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?\+?(\d{1,9}\.?\d*|\.\d+)(e[-+]?\d\d?)? ?s?", re.A
)


def list_by_table(study: Study, root: Path, path: Path, options: PathOptions) -> SourceListing:
    table = read_input_table(path, "path", _ALIASES, as_typed=("word", "participant", "condition"))
    _require_columns(path, table.columns)
    if not table.lines:
        raise DataError(f"{path} has no rows under its header.", "Add a row for each take.")
    fields, folder = Fields(study, options, table.columns), SourceFolder(study, root)
    needed: list[str] = [name for name in ("word", "participant") if name in table.columns]
    if "condition" in table.columns and len(study.protocol.conditions) > 1:
        needed.append("condition")
    listing, finder = SourceListing(), _PathFinder(folder)
    for row in table.lines:
        try:
            first, video = _paths(study, row, finder, folder)
            if lacking := [name for name in needed if name not in row.cells]:
                raise UnusableFileError(f"Its row has no {lacking[0]}.")
            file = _source(first, row, fields, listing)
            stretch = _stretch(row, options.context_seconds)
            listing.files.append(file._replace(stretch=stretch, line=row.number, video_path=video))
        except UnusableFileError as error:
            listing.left_out.append(LeftOut(row.cells.get("path", ""), error.one_line, row.number))
    # So a long file is read from front to back, and the rows' order changes nothing.
    listing.files.sort(key=lambda file: (natural(file.path), file.video_path, file.stretch or ()))
    inside = path.resolve().is_relative_to(root.resolve())
    itself = path.resolve().relative_to(root.resolve()).as_posix() if inside else ""
    named = {itself, *finder.found, *(each for file in listing.files for each in file.paths)}
    listing.unlisted = [each for each in folder.paths if each not in named]
    return listing


def _require_columns(path: Path, columns: list[str]) -> None:
    if "word" not in columns:
        raise DataError(f'{path} has no column "word".', "Head the column of words so.")
    if not set(_TIMES).issubset(columns) and (times := [*filter(_LIKE_A_TIME.match, columns)]):
        raise DataError(
            f'{path} has a column "{times[0]}", but not both of {" and ".join(_TIMES)}.',
            "Give the times under those headings. To import whole files, delete that column.",
        )


def _paths(
    study: Study, row: InputRow, finder: "_PathFinder", folder: SourceFolder
) -> tuple[str, str]:
    if not (path := row.cells.get("path")):
        raise UnusableFileError("Its row has no path.")
    video = row.cells.get("video_path", "") if study.protocol.has_video else ""
    if not study.protocol.has_audio:
        path, video = finder.find(video or path), ""
    elif video:
        path, video = finder.find(path), finder.find(video, "Its video_path")
    elif study.protocol.has_video:
        path, video = folder.pair(finder.find(path))
    else:
        path = finder.find(path)
    for each in filter(None, (path, video)):
        finder.require_inside(each)
    return path, "" if video == path else video


def _source(path: str, row: InputRow, fields: Fields, listing: SourceListing) -> SourceFile:
    pieces = {name: row.cells[name] for name in FIELDS if name in row.cells}
    if "repetition" in pieces:  # A column with an empty cell is saved as 1.0, 2.0.
        pieces["repetition"] = str(cell_value(pieces["repetition"]))
    if reason := fields.explain([pieces], listing):
        raise UnusableFileError(reason)
    return fields.source(
        path, {name: fields.meaning(name, it) or "" for name, it in pieces.items()}
    )


def _stretch(row: InputRow, context: float) -> Stretch | None:
    if not any(name in row.cells for name in _TIMES):
        return None
    start, end = (_seconds(name, row.cells.get(name, "")) for name in _TIMES)
    if end <= start:
        raise UnusableFileError("Its end_seconds is not after its start_seconds.")
    if end - start + 2 * context > MAX_SECONDS:
        raise UnusableFileError(
            f"Its segment is over {MAX_SECONDS} s, too long for one take.", "Give times in seconds."
        )
    return Stretch(start, end, context)


def _seconds(column: str, cell: str) -> float:
    """A lone comma is a decimal one: nobody times a word in whole thousands of seconds."""
    plain = _THOUSANDS.sub("", unicodedata.normalize("NFKC", cell).lower())
    if not (found := _TIME.fullmatch(plain.replace(",", "."))):
        cause = f'Its {column}, "{cell}", is no time.' if cell else f"Its row has no {column}."
        raise UnusableFileError(cause, "Write it as in 75.2 or 1:15.2.")
    hours, minutes, seconds, exponent = found.groups("")
    return round(3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds + exponent), 6)


class _PathFinder:
    """Looks a cell up among the folder's files, so that it can name no other."""

    def __init__(self, folder: SourceFolder) -> None:
        self._roots = folder.root.absolute(), folder.root.resolve()
        self.found: set[str] = set()
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in folder.paths:
            self._by_name[_loose(path)].append(path)
            if is_frames(path):
                self._by_name[_loose(posixpath.dirname(path) or ".")].append(path)

    def find(self, cell: str, what: str = "Its path") -> str:
        path = posixpath.normpath(cell.replace("\\", "/"))
        for root in self._roots:
            path = path.removeprefix(f"{root.as_posix()}/")
        if re.match(r"/|\.\.(/|$)|[A-Za-z]:/", path):
            raise self._outside(what)
        near = self._by_name.get(_loose(path), [])
        near = [each for each in near if each == path] or near
        if not near:
            raise UnusableFileError(f"{what} names no file under the folder.")
        if len(near) > 1:
            raise UnusableFileError(
                f"{what} could be {near[0]} or {near[1]}.", "Write one of them."
            )
        self.found.add(near[0])
        return near[0]

    def require_inside(self, path: str) -> None:
        """Of a path that was found, and may be a link."""
        whole = self._roots[1] / path
        files = frame_files(whole) if is_frames(path) else [whole]
        if not all(each.resolve().is_relative_to(self._roots[1]) for each in files):
            raise self._outside("A link in its path")

    @staticmethod
    def _outside(what: str) -> UnusableFileError:
        return UnusableFileError(
            f"{what} leads out of the folder.", "Import from a folder that holds the file itself."
        )


def _loose(path: str) -> str:
    """A cell has lost its double spaces, and Windows and macOS do not tell case apart."""
    # Where the locale is ASCII, a name's other bytes are escaped.
    text = path.encode(errors="surrogateescape").decode(errors="replace")
    return normalise_text(text).casefold()
