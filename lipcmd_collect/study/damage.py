"""Journals that are damaged or lost."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import list_visible, read_stored
from lipcmd_collect.signals.registry import SIGNALS
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import COPY_SUFFIX, has_whole_copy
from lipcmd_collect.study.take_index import Damage, TakeIndex

SET_ASIDE = "Restore it from a backup, or go on without it: `lipcmd-collect validate --set-aside`."
IMPORT_MARK = "unfinished-import"  # In a session's folder while it may hold many spare files.
# A crash can leave one take's files with no journal line, and tear the line of the one before.
_MAX_SPARE_TAKES = 2
_TAKE_FILE = re.compile(r"([0-9]{5,})_[a-z0-9_-]+(\.[a-z0-9]+)")


def open_damage(study: Study, index: TakeIndex) -> list[Damage]:
    """What nobody has dismissed yet."""
    found = (*index.damage, *_lost_journals(study, index))
    return [damage for damage in found if damage.key not in index.dismissed]


def require_undamaged(
    study: Study, index: TakeIndex, sessions: Container[str] | None = None
) -> None:
    for damage in open_damage(study, index):
        if sessions is None or damage.path.stem in sessions:
            raise DataError(f"{study.relative(damage.path)}: {damage.message}", SET_ASIDE)


def spare_files(study: Study, index: TakeIndex) -> Iterator[tuple[str, list[str]]]:
    """Each session with files that are named like a take's, but are in no journal."""
    folder, suffixes = study.takes_folder(index.participant), {s.suffix for s in SIGNALS.values()}
    recorded: dict[str, set[str | None]] = defaultdict(set)
    for take in index.takes:
        recorded[take.head.session].update([each.file for each in take.record.signal_files])
    explained = {each.path.stem for each in index.damage} | {each.session for each in index.moves}
    for session in (name for name in list_visible(folder) if name not in explained):
        unknown = map(_TAKE_FILE.fullmatch, set(list_visible(folder / session)) - recorded[session])
        if names := [match[0] for match in unknown if match and match[2] in suffixes]:
            yield session, names


def can_restore_from_copy(journal: Path) -> bool:
    if not has_whole_copy(journal):
        return False
    copy = journal.with_suffix(COPY_SUFFIX).read_bytes()
    present = read_stored(journal) if journal.exists() else b""
    # A copy that was itself cut at the end of a line has fewer lines than its journal.
    return copy != present and copy.count(b'"crc"') >= present.count(b'"crc"')


def _lost_journals(study: Study, index: TakeIndex) -> Iterator[Damage]:
    """Takes whose journal has gone, or was replaced by an older copy of itself."""
    for session, names in spare_files(study, index):
        folder = study.takes_folder(index.participant) / session
        spare = len({name.partition("_")[0] for name in names})
        if spare > _MAX_SPARE_TAKES and not (folder / IMPORT_MARK).exists():
            message = f"{spare} takes here are in no journal: {session}.jsonl is lost or cut short."
            yield Damage(f"{session}/", folder, message)
