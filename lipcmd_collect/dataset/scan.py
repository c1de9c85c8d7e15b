"""One pass over a protocol's journals: its current takes, and all that the journals get wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from lipcmd_collect.dataset.duplicates import find_duplicates
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.problems import (
    Problem,
    consent_notices,
    index_notices,
    index_problems,
    move_notices,
    move_problems,
    still_notice,
    withdrawal_problems,
    withdrawn_copy_problems,
)
from lipcmd_collect.dataset.release.metadata import Publishing
from lipcmd_collect.errors import DataError
from lipcmd_collect.names import counted
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.compatibility import incompatibilities, incompatibility_error
from lipcmd_collect.study.corrections.moves import Moves
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.study.sides import StoredSides
from lipcmd_collect.study.take import StoredFile, Take
from lipcmd_collect.study.take_index import TakeIndex, read_index, summarise
from lipcmd_collect.study.withdrawal.tombstones import Tombstones


class Measured(NamedTuple):
    """What the data card says of a take."""

    figures: dict[str, float]
    devices: tuple[str, ...]
    camera_delay_seconds: float | None  # Against the audio, if it was known.
    time: str

    @classmethod
    def of(cls, take: Take) -> "Measured":
        if not (setup := take.setup):
            return cls(take.record.figures, ("an unknown device",), None, take.record.time)
        devices = map(DeviceInfo.publishable, setup.devices, take.head.settings.signals)
        camera = setup.more_devices.get(Video.name)
        delay = camera.details.get("delay_seconds") if camera else None
        seconds = None if delay is None else float(delay)
        return cls(take.record.figures, (*devices,), seconds, take.record.time)


class _Usable(NamedTuple):
    """One participant's usable takes."""

    rows: list[Row]
    others: list[Row]  # Not current.
    restored: list[str]
    measured: dict[str, Measured]
    doubts: dict[str, set[str]]
    incompatibilities: list[str]
    still: dict[str, int]


@dataclass
class Scan:
    study: Study
    publishing: Publishing
    people: list[Participant] = field(default_factory=list)  # Those who have not withdrawn.
    withdrawn: list[str] = field(default_factory=list)
    simulated: bool = False  # True while the protocol has takes, and none is real.
    rows: list[Row] = field(default_factory=list)  # The manifest.
    dropped: list[Row] = field(default_factory=list)  # For their flags, as the publisher chose.
    measured: dict[str, Measured] = field(default_factory=dict)  # By each row's id.
    doubts: dict[str, set[str]] = field(default_factory=dict)  # Flags that stand, by id.
    still: dict[str, int] = field(default_factory=dict)  # Each one's slots with only still takes.
    owners: dict[str, str] = field(default_factory=dict)  # Whose each session is, by any id of it.
    stored: list[StoredFile] = field(default_factory=list)  # Of every take, current or not.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # Worth knowing, but no fault.

    def missing(self) -> dict[str, list[Slot]]:
        """The empty slots of each participant who has begun."""
        filled: dict[str, set[Slot]] = {}
        for row in (*self.rows, *self.dropped):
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


def scan(study: Study, publishing: Publishing | None = None) -> Scan:
    """`publishing` has choices that are not stored yet."""
    protocol, moves, sides = study.protocol, Moves(study), StoredSides(study)
    found, everyone = (
        Scan(study, publishing or Publishing.read(study)),
        participants(study, vacated=True),
    )
    tombstones = Tombstones(everyone)
    files: dict[int, tuple[StoredFile, ...]] = {}  # Of one participant's takes.

    def indexes() -> Iterator[tuple[Participant, TakeIndex]]:
        for participant in _readable_participants(found, everyone):
            moves.add(index := read_index(study, participant.id))
            found.problems += index_problems(study, participant, index)
            found.problems += withdrawn_copy_problems(study, tombstones, index)
            found.notices += index_notices(study, index)
            found.owners |= {id: participant.id for head in index.sessions for id in head.ids}
            files.clear()
            files.update({id(take): take.files for take in index.takes if not take.is_set_aside})
            found.stored += chain.from_iterable(files.values())
            yield participant, index

    def usable(_: Participant, index: TakeIndex, simulated: bool) -> _Usable:
        filled = index.current(simulated=simulated)
        changes = incompatibilities(protocol, index, simulated=simulated)
        still = {index.participant: len(index.still_slots(filled, simulated=simulated))}
        theirs, current = _Usable([], [], [], {}, {}, changes, still), set(map(id, filled.values()))
        for take in index.takes:
            if id(take) in current and files[id(take)]:
                theirs.rows.append(row := Row.of(take, files[id(take)]))
                theirs.measured[row.id] = Measured.of(take)
                # The one copy that counts is no duplicate.
                if row.flags and (doubts := take.doubts - {"duplicate"}):
                    theirs.doubts[row.id] = doubts
            elif take.counts and take.head.simulated == simulated and files[id(take)]:
                theirs.others.append(Row.of(take, files[id(take)]))
            if take.review and take.is_restored:
                theirs.restored.append(take.id)
        theirs.rows.sort(key=lambda row: row.sort_key)
        return theirs

    found.simulated, each_one = summarise(indexes(), usable)
    _add_rows(found, each_one, sides)
    found.problems += move_problems(moves)
    found.notices += move_notices(moves)
    if changes := list(dict.fromkeys(text for each in each_one for text in each.incompatibilities)):
        error = incompatibility_error(study, changes, simulated=found.simulated)
        found.problems.append(Problem(study.relative(study.protocol_path), error.one_line))
    return found


def _add_rows(found: Scan, everyone: list[_Usable], sides: StoredSides) -> None:
    """Those of the current takes that count, each with any side that it has kept."""
    for each in everyone:
        found.measured |= each.measured
        found.doubts |= each.doubts
        found.still |= each.still
    current = [row for each in everyone for row in each.rows]
    others = [row for each in everyone for row in each.others]
    restored = {id for each in everyone for id in each.restored}
    duplicates = find_duplicates(current, others, restored)
    uncounted, rule = duplicates.paths, SplitRule(found.study.protocol.split)
    dropping = found.publishing.metadata.flagged == "drop"
    for row in current:
        if row.path not in uncounted:
            if (side := sides.of(row.sha256)) and side != row.side(rule):
                row = row._replace(kept_side=side)
            (found.dropped if dropping and row.id in found.doubts else found.rows).append(row)
    found.notices += duplicates.notices()
    if still := sum(found.still.values()):
        found.notices.append(still_notice(still))
    if overruled := sum("no_movement" in row.flags and row.id in restored for row in found.rows):
        found.notices.append(
            f"Counted, though nothing seemed to move: {counted(overruled, 'take')}. A person "
            "overruled the check."
        )
    if found.dropped:
        found.notices.append(
            f"Left out of every table and model: {counted(len(found.dropped), 'flagged take')}. "
            "`lipcmd-collect split --no-drop-flagged` takes that choice back."
        )
    if sides.disputed:
        found.notices.append(
            f"Two stations, each unaware of the other, put {counted(sides.disputed, 'take')} on "
            "different sides. They count as training takes, since a model may have learned them."
        )


def _readable_participants(found: Scan, everyone: list[Participant]) -> Iterator[Participant]:
    """Those whose folders are to be read. Adds everyone, and their faults, to the scan."""
    spellings: dict[str, str] = {}
    for participant in everyone:
        home = f"recordings/{participant.id}"
        if fault := participant.fault:
            found.problems.append(Problem(home, fault.one_line))
        if participant.withdrawn:
            found.withdrawn.append(participant.id)
            found.owners |= dict.fromkeys(
                Provenance.of_withdrawn(participant).sessions, participant.id
            )
            found.problems += withdrawal_problems(found.study, participant)
            continue
        if not participant.vacated:
            found.people.append(participant)
            found.notices += consent_notices(participant)
            if (other := spellings.setdefault(home.lower(), participant.id)) != participant.id:
                message = (
                    f"Windows and macOS cannot keep {other} and {participant.id} apart. Give one "
                    f"another id: `lipcmd-collect participant rename {other} NEW`."
                )
                found.problems.append(Problem(home, message))
        if participant.id in (participant.recorded_as or {participant.id}):  # Else it is misnamed.
            yield participant
