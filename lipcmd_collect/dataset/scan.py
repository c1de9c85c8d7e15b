"""One pass over a protocol's journals: its current takes, and all that the journals get wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.problems import (
    Problem,
    index_notices,
    index_problems,
    move_notices,
    move_problems,
    withdrawal_problems,
)
from lipcmd_collect.errors import DataError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.compatibility import incompatibilities, incompatibility_error
from lipcmd_collect.study.corrections.moves import Moves
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.take import StoredFile
from lipcmd_collect.study.take_index import TakeIndex, read_index, summarise

Measured = tuple[dict[str, float], str]  # For the data card: a take's figures, and its device.


class _Current(NamedTuple):
    """One participant's current takes."""

    rows: list[Row]
    measured: dict[str, Measured]
    incompatibilities: list[str]


@dataclass
class Scan:
    study: Study
    people: list[Participant] = field(default_factory=list)  # Those who have not withdrawn.
    withdrawn: list[str] = field(default_factory=list)
    simulated: bool = False  # True while the protocol has takes, and none is real.
    rows: list[Row] = field(default_factory=list)  # The manifest.
    measured: dict[str, Measured] = field(default_factory=dict)  # By each row's id.
    stored: list[StoredFile] = field(default_factory=list)  # Of every take, current or not.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # Worth knowing, but no fault.

    def missing(self) -> dict[str, list[Slot]]:
        """The empty slots of each participant who has begun."""
        filled: dict[str, set[Slot]] = {}
        for row in self.rows:
            filled.setdefault(row.participant, set()).add(row.slot)
        slots = self.study.protocol.slots
        missing = {id: [slot for slot in slots if slot not in have] for id, have in filled.items()}
        return {id: slots for id, slots in missing.items() if slots}

    def require_valid(self) -> None:
        if self.problems:
            first, more = self.problems[0], len(self.problems) - 1
            remedy = f"`lipcmd-collect validate` lists this and {more} more."
            raise DataError(
                f"The study is not valid. {first.path}: {first.message}",
                remedy if more else "Then try again.",
            )


def scan(study: Study) -> Scan:
    found, moves, protocol = Scan(study), Moves(study), study.protocol
    files: dict[int, tuple[StoredFile, ...]] = {}  # Of one participant's takes.

    def indexes() -> Iterator[tuple[Participant, TakeIndex]]:
        for participant in _readable_participants(found):
            moves.add(index := read_index(study, participant.id))
            found.problems += index_problems(study, participant, index)
            found.notices += index_notices(study, index)
            files.clear()
            files.update({id(take): take.files for take in index.takes if not take.is_set_aside})
            found.stored += chain.from_iterable(files.values())
            yield participant, index

    def current(_: Participant, index: TakeIndex, simulated: bool) -> _Current:
        rows, measured = [], {}
        for take in index.current(simulated=simulated).values():
            if files[id(take)]:
                rows.append(row := Row.of(take, files[id(take)]))
                device = take.setup.device.publishable if take.setup else "an unknown device"
                measured[row.id] = take.record.figures, device
        rows.sort(key=lambda row: row.sort_key)
        return _Current(rows, measured, incompatibilities(protocol, index, simulated=simulated))

    found.simulated, everyone = summarise(indexes(), current)
    for each in everyone:
        found.rows += each.rows
        found.measured |= each.measured
    found.problems += move_problems(moves)
    found.notices += move_notices(moves)
    if changes := list(dict.fromkeys(text for each in everyone for text in each.incompatibilities)):
        error = incompatibility_error(study, changes, simulated=found.simulated)
        found.problems.append(Problem(study.relative(study.protocol_path), error.one_line))
    return found


def _readable_participants(found: Scan) -> Iterator[Participant]:
    """Those whose folders are to be read. Adds everyone, and their faults, to the scan."""
    spellings: dict[str, str] = {}
    for participant in participants(found.study, vacated=True):
        home = f"recordings/{participant.id}"
        if fault := participant.fault:
            found.problems.append(Problem(home, fault.one_line))
        if participant.withdrawn:
            found.withdrawn.append(participant.id)
            found.problems += withdrawal_problems(found.study, participant)
            continue
        if not participant.vacated:
            found.people.append(participant)
            if (twin := spellings.setdefault(home.lower(), participant.id)) != participant.id:
                message = (
                    f"Windows and macOS cannot keep {twin} and {participant.id} apart. Give one "
                    f"another id: `lipcmd-collect participant rename {twin} NEW`."
                )
                found.problems.append(Problem(home, message))
        if participant.id in (participant.recorded_as or {participant.id}):  # Else it is misnamed.
            yield participant
