"""Listing what to import from a folder, by a pattern or by a table."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from lipcmd_collect.errors import UsageError
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.decoding import MAX_SECONDS
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.fields import Fields, whole_number
from lipcmd_collect.study.importing.folder import SourceFolder, is_frames
from lipcmd_collect.study.importing.pattern import Pattern
from lipcmd_collect.study.importing.sources import LeftOut, PathOptions, SourceFile, SourceListing
from lipcmd_collect.study.importing.table import list_by_table


def list_sources(study: Study, folder: Path, options: PathOptions) -> SourceListing:
    if (options.pattern is None) == (options.table is None):
        raise UsageError(
            "Give one of --pattern and --table, to say what each file holds.",
            'An example: --pattern "{participant}/{word}_{repetition}.wav".',
        )
    if not 0 <= options.context_seconds < MAX_SECONDS / 2:
        raise UsageError(
            f"--context must be from 0 to under {MAX_SECONDS / 2:g}.", "Give it in seconds."
        )
    if options.table:
        listing = list_by_table(study, folder, options.table, options)
    else:
        listing = _list_by_pattern(study, folder, Pattern(options.pattern or ""), options)
    if options.context_seconds and listing.files and not any(f.stretch for f in listing.files):
        raise UsageError(
            "--context adds to segments, and these are whole files.",
            "Leave it out, or give a --table with start_seconds and end_seconds.",
        )
    listing.counts_from_zero = any(file.repetition == 0 for file in listing.files)
    if listing.counts_from_zero:
        listing.files = [
            file if file.repetition is None else file._replace(repetition=file.repetition + 1)
            for file in listing.files
        ]
    return listing


def _list_by_pattern(
    study: Study, root: Path, pattern: Pattern, options: PathOptions
) -> SourceListing:
    fields, folder = Fields(study, options, pattern.fields), SourceFolder(study, root)
    read = _with_folders(study, pattern.reader(fields.meanings))
    read_loosely = _with_folders(study, pattern.reader({"repetition": whole_number}))
    listing = SourceListing(left_out=folder.skipped)
    readings = {path: read(path) for path in folder.paths}
    matched = {p: fields.source(p, each[0]) for p, each in readings.items() if len(each) == 1}
    series = Counter(_by_folder(file) for file in matched.values() if is_frames(file.path))
    files: dict[tuple[str, ...], SourceFile] = {}
    for path, file in matched.items():
        try:
            if is_frames(path) and series[_by_folder(file)] > 1:
                raise UnusableFileError(
                    "Its folder holds pictures of several names.",
                    "Say which are the frames, by ending the pattern as in /color_{}.jpg.",
                )
            if len(study.protocol.signals) > 1:
                audio, video = folder.pair(path, matched)
                file = file._replace(path=audio, video_path=video)
            files.setdefault(file.paths, file)  # The pattern may match both halves.
        except UnusableFileError as error:
            listing.leave_out(file, error.one_line)
    listing.files = list(files.values())
    used = {*matched, *(path for paths in files for path in paths)}
    for path in (each for each in folder.paths if each not in used):
        if readings[path]:
            reason: str | None = _ambiguity(readings[path])
        else:
            reason = fields.explain(read_loosely(path), listing)
        listing.left_out.append(LeftOut(path, reason or "Its path does not match the pattern."))
    return listing


def _by_folder(file: SourceFile) -> SourceFile:
    return file._replace(path=file.path.rpartition("/")[0])


_Reader = Callable[[str], list[dict[str, str]]]


def _with_folders(study: Study, read: _Reader) -> _Reader:
    """A pattern may name frames by their folder."""
    if not study.protocol.has_video:
        return read
    return lambda path: read(path) or (read(path.rpartition("/")[0]) if is_frames(path) else [])


def _ambiguity(readings: list[dict[str, str]]) -> str:
    first, second = readings[:2]
    name = next(name for name in first if first[name] != second[name])
    return (
        f'The {name} could be "{first[name]}" or "{second[name]}". Give a pattern that tells '
        "them apart."
    )
