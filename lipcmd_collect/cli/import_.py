"""`import`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import (
    CommonOptions,
    ConsentOption,
    CoversOption,
    RawOption,
    argument,
    flag,
    option,
)
from lipcmd_collect.cli.output import lines, progress_bar
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted, short_list

if TYPE_CHECKING:
    from lipcmd_collect.study.folder import Study
    from lipcmd_collect.study.importing.result import ImportResult

_MAX_WORDS_NAMED = 100


def import_(
    common: CommonOptions,
    folder: Annotated[Path, argument("FOLDER", "It is only read.", exists=True, file_okay=False)],
    consent: ConsentOption,
    covers: CoversOption = "",
    pattern: Annotated[
        str | None,
        option(
            "P",
            "The paths under FOLDER, such as {participant}/{word}_{repetition}.wav. There are "
            "also {condition}, {session}, and {} for what does not matter.",
        ),
    ] = None,
    table: Annotated[
        Path | None,
        option(
            "FILE",
            "In place of --pattern: a CSV or Excel file with the columns path and word. There are "
            "also participant, condition, repetition, session, start_seconds, end_seconds and "
            "video_path.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    context: Annotated[
        float, option("SECONDS", "Take so much more on each side of a table's segments.")
    ] = 0,
    fps: Annotated[float | None, option("N", "The frame rate of folders of frames.")] = None,
    participant: Annotated[
        str | None, option("ID", "Whose they are, if nothing else says.")
    ] = None,
    condition: Annotated[
        str | None, option("NAME", "Their condition, if nothing else says.")
    ] = None,
    alias: Annotated[
        list[str] | None, option("OLD=NEW", "Read a word, id or condition as another. Repeatable.")
    ] = None,
    channel: Annotated[
        int | None, option("N", "With channels = 1. Default: the one with the stimulus.", min=1)
    ] = None,
    raw: RawOption = None,
    keep_faulty: Annotated[
        bool, flag("--keep-faulty", "Keep, flagged, what clips, lacks the stimulus or overlaps.")
    ] = False,
    new_consent: Annotated[
        bool, flag("--new-consent", "Someone who withdrew agrees to their files' use again.")
    ] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Check every file, and write nothing.")] = False,
) -> None:
    """Bring in recordings made elsewhere."""
    from lipcmd_collect.study.importing.importer import import_recordings
    from lipcmd_collect.study.importing.options import ImportOptions
    from lipcmd_collect.study.importing.pcm import RawFormat
    from lipcmd_collect.study.importing.sources import PathOptions
    from lipcmd_collect.study.participants.consent import parse_covers

    aliases = dict(map(_alias, alias or []))
    paths = PathOptions(pattern, participant, condition, aliases, table, context)
    options = ImportOptions(
        folder,
        paths,
        consent.value,
        channel,
        keep_faulty,
        dry_run,
        new_consent,
        parse_covers(covers),
        None if raw is None else RawFormat.parse(raw),
        fps,
    )
    done = import_recordings(opened := common.open(), options, progress_bar)
    if done.takes and not dry_run:
        opened.make_current()
    record = {
        "protocol": opened.name,
        "dry_run": dry_run,
        "imported": len(done.takes),
        "already": done.already,
        "left_out": [
            {"path": path, "reason": reason, **_line(line)}
            for path, reason, line in done.listing.left_out
        ],
        "unlisted": done.listing.unlisted,
        "takes": [
            {"source": file.path, "participant": file.participant, **slot._asdict()}
            | {"flags": flags, **_line(file.line)}
            for file, slot, flags in done.takes
        ],
        "flags": done.flags,
        "enrolled": done.enrolled,
        "unknown_words": list(done.listing.unknown_words),
        "counts_from_zero": done.listing.counts_from_zero,
        "described": [each.record | {"paths": paths} for each, paths in done.described.items()],
    }
    files, summary = _files(done, dry_run=dry_run), _summary(opened, done, dry_run=dry_run)
    common.show(record, lines(*files, *_descriptions(opened, done), *summary))
    raise typer.Exit(0 if done.takes or done.already else 1)


def _alias(pair: str) -> tuple[str, str]:
    old, _, new = pair.partition("=")
    if not (old and new):
        raise UsageError(f'"{pair}" is not an alias.', "Write OLD=NEW, such as goodbye=bye.")
    return old, new


def _line(line: int | None) -> dict[str, int]:
    return {"line": line} if line else {}


def _name(path: str, line: int | None) -> str:
    return f"{path} (line {line})".lstrip() if line else path


def _files(done: "ImportResult", *, dry_run: bool) -> Iterator[str]:
    for file, slot, _ in done.takes if dry_run else ():
        name = _name(" + ".join(file.paths), file.line)
        yield f"{name} -> {file.participant}, {slot.word} #{slot.repetition}, {slot.condition}"
    by_reason = defaultdict(list)
    for path, reason, line in done.listing.left_out:
        by_reason[reason].append(f"  {_name(path, line)}")
    for reason, paths in by_reason.items():
        yield from [f"Left out: {reason}", *paths]


def _descriptions(study: "Study", done: "ImportResult") -> Iterator[str]:
    from lipcmd_collect.protocol.signal_settings import MAX_CHANNELS

    added = {path for path, *_ in done.added}
    for found, paths in done.described.items():
        files = f"{_first_of(paths)} {'hold' if len(paths) > 1 else 'holds'}"
        read = ""
        if added.intersection(paths):
            read = f" This protocol reads only the {study.protocol.stimulus}."
        yield f"\n{files} {found.summary}.{read}\n{found.advice}"
    for channels, files_count in done.one_channel_of.items():
        yield (
            f"Of {channels} channels in {counted(files_count, 'file')}, one is used."
            + (
                f" A protocol with channels = {channels} keeps all."
                if channels <= MAX_CHANNELS and not done.unused_faults
                else ""
            )
        )
    for fault, paths in done.unused_faults.items():
        yield f"  {_first_of(paths)}. {fault}"


def _first_of(paths: list[str]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if len(paths) > 1 else paths[0]


def _summary(study: "Study", done: "ImportResult", *, dry_run: bool) -> Iterator[str]:
    if words := list(done.listing.unknown_words):
        named = json.dumps(words[:_MAX_WORDS_NAMED], ensure_ascii=False)
        yield (
            f'"{study.name}" lacks {counted(len(words), "word")}: {named}\nAdd them at the end of '
            f"`words` in {study.protocol_path}, name another --protocol, or give --alias OLD=WORD."
        )
    if unlisted := done.listing.unlisted:
        yield f"Not in the table: {short_list(unlisted)}"
    if done.listing.counts_from_zero:
        yield "The files count repetitions from 0, so each is raised by one."
    if done.other_contexts:
        yield (
            f"Rows that were imported with --context {min(done.other_contexts):g} stay as they "
            "are. To cut them anew, import into a copy of the protocol under another name."
        )
    if done.enrolled:
        yield f"{'Would enrol' if dry_run else 'Enrolled'} {', '.join(done.enrolled)}."
    if done.narrower:
        yield f"Their narrower consent stays as on file: {', '.join(done.narrower)}."
    if done.flags:
        yield f"Flags: {', '.join(f'{flag} {n:,}' for flag, n in done.flags.items())}."
    for code in done.flags:
        names = [_name(file.path, file.line) for file, _, flags in done.takes if code in flags]
        yield f"  {code}: {short_list(names)}"
    yield (
        f"{'Would import' if dry_run else 'Imported'} {counted(len(done.takes), 'take')} into "
        f"{study.name}; {done.already:,} imported before, {len(done.listing.left_out):,} left out."
    )
