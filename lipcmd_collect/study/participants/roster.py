"""Enrolling many participants from a table."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, get_args

from lipcmd_collect.errors import DataError, LipcmdError, UsageError
from lipcmd_collect.files.table_input import InputRow, cell_value, column_name, read_input_table
from lipcmd_collect.names import is_text, normalise_text
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import (
    enrol,
    participants,
    require_consent,
    require_free_id,
    update_attributes,
)
from lipcmd_collect.study.records import ConsentLevel

MAX_PARTICIPANTS = 2000
_MAX_FAULTS_SHOWN = 10

_ALIASES = dict.fromkeys(("id", "participant_id", "subject", "subject_id", "code"), "participant")
_LEVELS: dict[str, ConsentLevel] = {level: level for level in get_args(ConsentLevel)}
# Participants are pseudonyms, so what would say who they are stays in the lab's own roster.
_IDENTIFYING = re.compile(
    r"(^|_)((first|last|full|sur|fore|nick|user)?names?|initials|e_?mail|mail|contact|address"
    r"|(tele)?phone_(number|no)|tel|birth(day|date)?|dob|born|signature|notes?|comments?|remarks?)(_|$)"
    r"|^(telephone|phone|mobile)$"
)


class RosterEntry(NamedTuple):
    id: str
    consent: ConsentLevel
    attributes: Attributes


@dataclass
class RosterResult:
    new: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)  # Their attributes have changed.
    unchanged: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)  # Left out.
    columns_left_out: list[str] = field(default_factory=list)


def typed_attributes(pairs: list[str]) -> Attributes:
    """From the command line's KEY=VALUE."""
    cells = {}
    for pair in pairs:
        heading, _, value = pair.partition("=")
        if not ((key := column_name(heading)) and value.strip() and is_text(pair)):
            raise UsageError(f'"{pair}" is not an attribute.', "Write KEY=VALUE, such as age=31.")
        if _IDENTIFYING.search(key):
            raise UsageError(
                f'"{key}" could say who the participant is.', "Keep it outside the study."
            )
        cells[key] = normalise_text(value)
    return _attributes(cells)


def import_roster(study: Study, path: Path, consent: ConsentLevel | None = None) -> RosterResult:
    """Check every line, then enrol. `consent` stands in for empty cells of that column."""
    sheet = read_input_table(path, "participant", _ALIASES)
    if not 0 < len(sheet.lines) <= MAX_PARTICIPANTS:
        raise DataError(
            f"{path} lists {len(sheet.lines):,} participants.",
            f"List from 1 to {MAX_PARTICIPANTS:,} under the header.",
        )
    done = RosterResult(
        columns_left_out=[name for name in sheet.columns if _IDENTIFYING.search(name)]
    )
    known = {each.id: each for each in participants(study)}
    entrants: dict[str, RosterEntry] = {}
    faults = []
    for line in sheet.lines:
        if (id := line.cells.get("participant", "")) in known and known[id].withdrawn:
            done.withdrawn.append(id)
            continue
        try:
            entrant = _read_entry(line, consent)
            if entrants.setdefault(id.lower(), entrant) != entrant:
                raise DataError(f"{id} is listed twice, differently.", "Keep one line.")
            _check(study, entrant, enrolled=id in known)
        except LipcmdError as error:
            faults.append(f"{path}, line {line.number}: {error.one_line}")
    if faults:
        raise DataError(
            "\n".join(faults[:_MAX_FAULTS_SHOWN]), "Nobody was enrolled. Correct the file first."
        )
    for id, level, attributes in entrants.values():
        if id not in known:
            enrol(study, id, level, attributes)
            done.new.append(id)
        elif (merged := known[id].attributes | attributes) != known[id].attributes:
            update_attributes(study, id, merged)
            done.updated.append(id)
        else:
            done.unchanged.append(id)
    return done


def _read_entry(line: InputRow, default: ConsentLevel | None) -> RosterEntry:
    cells = dict(line.cells)
    if not (id := cells.pop("participant", "")):
        raise DataError("The participant's id is missing.", "Fill it in, or delete the line.")
    typed = cells.pop("consent", "")
    if not (level := _LEVELS.get(typed.casefold()) if typed else default):
        raise DataError(
            f'The consent of {id} is "{typed}".' if typed else f"{id} has no consent.",
            'Write "record" or "release" in the column "consent", or delete the line.',
        )
    return RosterEntry(id, level, _attributes(cells))


def _attributes(cells: dict[str, str]) -> Attributes:
    values = {key: cell_value(cell) for key, cell in cells.items() if not _IDENTIFYING.search(key)}
    return {key: value for key, value in values.items() if value is not None}


def _check(study: Study, entrant: RosterEntry, *, enrolled: bool) -> None:
    if not enrolled:
        require_free_id(study, entrant.id)
    elif (consent := require_consent(study, entrant.id).consent) != entrant.consent:
        # An old roster must never undo a change of mind.
        raise DataError(
            f'{entrant.id} has consented to "{consent}", not "{entrant.consent}".',
            f"If that has changed: `lipcmd-collect participant consent {entrant.id} "
            f"{entrant.consent}`.",
        )
