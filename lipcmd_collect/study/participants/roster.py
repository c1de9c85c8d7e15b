"""Enrolling many participants from a table."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, get_args

from lipcmd_collect.errors import DataError, LipcmdError
from lipcmd_collect.files.table_input import (
    InputRow,
    InputTable,
    cell_value,
    column_name,
    read_input_table,
)
from lipcmd_collect.names import require_name
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.attributes import (
    attributes_of,
    is_about_consent,
    is_attribute,
    may_be_refusal,
    require_attribute,
)
from lipcmd_collect.study.participants.consent import describe_consent, parse_covers
from lipcmd_collect.study.participants.enrolment import (
    enrol,
    participants,
    require_consent,
    require_free_id,
    update_attributes,
)
from lipcmd_collect.study.records import ConsentLevel, Cover

MAX_PARTICIPANTS = 2000
_MAX_FAULTS_SHOWN = 10

_ALIASES = dict.fromkeys(("id", "participant_id", "subject", "subject_id", "code"), "participant")
_LEVELS: dict[str, ConsentLevel] = {level: level for level in get_args(ConsentLevel)}


class RosterEntry(NamedTuple):
    id: str
    consent: ConsentLevel
    covers: tuple[Cover, ...]
    attributes: Attributes


class _Columns(NamedTuple):
    consent: str
    attributes: set[str]
    left_out: list[str]


@dataclass
class RosterResult:
    new: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)  # Their attributes have changed.
    unchanged: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)  # Left out.
    columns_left_out: list[str] = field(default_factory=list)


def import_roster(
    study: Study, path: Path, consent: ConsentLevel | None = None, keep: Collection[str] = ()
) -> RosterResult:
    """Check every line, then enrol. `consent` stands in for empty cells of that column, and
    `keep` names columns that are attributes whatever they hold."""
    table = read_input_table(path, "participant", _ALIASES)
    if not 0 < len(table.lines) <= MAX_PARTICIPANTS:
        raise DataError(
            f"{path} lists {len(table.lines):,} participants.",
            f"List from 1 to {MAX_PARTICIPANTS:,} under the header.",
        )
    columns = _sort_columns(path, table, keep)
    done = RosterResult(columns_left_out=columns.left_out)
    known = {each.id: each for each in participants(study)}
    entries: dict[str, RosterEntry] = {}
    faults = []
    for line in table.lines:
        if (id := line.cells.get("participant", "")) in known and known[id].withdrawn:
            done.withdrawn.append(id)
            continue
        try:
            entry = _read_entry(line, columns, consent)
            if entries.setdefault(id.lower(), entry) != entry:
                raise DataError(f"{id} is listed twice, differently.", "Keep one line.")
            _check(study, entry, enrolled=id in known, has_covers="covers" in table.columns)
        except LipcmdError as error:
            faults.append(f"{path}, line {line.number}: {error.one_line}")
    if faults:
        raise DataError("\n".join(faults[:_MAX_FAULTS_SHOWN]), "Nobody was enrolled.")
    for id, level, covers, attributes in entries.values():
        if id not in known:
            enrol(study, id, level, attributes, covers=covers)
            done.new.append(id)
        elif (merged := known[id].attributes | attributes) != known[id].attributes:
            update_attributes(study, id, merged)
            done.updated.append(id)
        else:
            done.unchanged.append(id)
    return done


def _sort_columns(path: Path, table: InputTable, keep: Collection[str]) -> _Columns:
    people = {line.cells.get("participant"): line.cells for line in table.lines}.values()
    cells = {
        name: [each[name] for each in people if name in each]
        for name in table.columns
        if name not in ("participant", "covers")
    }
    about_consent = [
        name
        for name, theirs in cells.items()
        if theirs and (is_about_consent(name) or _LEVELS.keys() & map(str.casefold, theirs))
    ]
    consent = "consent" if "consent" in about_consent or not about_consent else about_consent[0]
    for other in (name for name in about_consent if name != consent):
        raise DataError(
            f'{path} has two columns that may be about consent: "{consent}" and "{other}".',
            "Nobody was enrolled. Keep one, with each person's more private answer. Give one that "
            "is about something else another heading.",
        )
    cells.pop(consent, None)
    kept = {require_attribute(require_name(column_name(name), cells, "column")) for name in keep}
    kept.update(name for name, theirs in cells.items() if is_attribute(name, theirs))
    return _Columns(consent, kept, [name for name in cells if name not in kept])


def _read_entry(line: InputRow, columns: _Columns, default: ConsentLevel | None) -> RosterEntry:
    cells = line.cells
    if not (id := cells.get("participant", "")):
        raise DataError("The participant's id is missing.", "Fill it in, or delete the line.")
    typed = unicodedata.normalize("NFKC", cells.get(columns.consent, ""))
    if not (level := _LEVELS.get(typed.casefold().rstrip(".")) if typed else default):
        cause = f'The "{columns.consent}" of {id} is "{typed}".'
        if typed and cell_value(typed) is not True and not get_close_matches(typed, _LEVELS):
            raise DataError(cause, "That may be a refusal. If it is, delete the line.")
        raise DataError(
            cause if typed else f"{id} has no consent.",
            f'The column "{columns.consent}" must say what {id} agreed to: record, or release.',
        )
    for name, cell in cells.items():
        if level == "release" and name != "participant" and may_be_refusal(name, cell):
            raise DataError(
                f'{id} would be enrolled for release, but their "{name}" says "{cell:.60}".',
                "If that is a refusal, write record as their consent, or delete the line. If it "
                "is not, empty that cell.",
            )
    attributes = attributes_of({key: cells[key] for key in cells if key in columns.attributes})
    return RosterEntry(id, level, parse_covers(cells.get("covers", "")), attributes)


def _check(study: Study, entry: RosterEntry, *, enrolled: bool, has_covers: bool) -> None:
    if not enrolled:
        require_free_id(study, entry.id)
        return
    person = require_consent(study, entry.id)
    # An old roster must never undo a change of mind.
    if person.consent != entry.consent or (has_covers and person.covers != entry.covers):
        covers = f" --covers {','.join(entry.covers)}" if entry.covers else ""
        raise DataError(
            f'{entry.id} has consented to "{describe_consent(person.consent, person.covers)}", not '
            f'"{describe_consent(entry.consent, entry.covers)}".',
            f"If that has changed: `lipcmd-collect participant consent {entry.id} "
            f"{entry.consent}{covers}`.",
        )
