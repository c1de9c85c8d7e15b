"""One pass over a protocol's journals: its current takes, and all that the journals get wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.problems import (
    Problem,
    index_notices,
    index_problems,
    withdrawal_problems,
)
from lipcmd_collect.dataset.take_files import StoredFile
from lipcmd_collect.errors import DataError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.compatibility import incompatibilities, incompatibility_error
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import in_bulk
from lipcmd_collect.study.participants.enrolment import Participant, participants
from lipcmd_collect.study.take_index import Take, TakeIndex, read_index


@dataclass
class Scan:
    study: Study
    people: list[Participant] = field(default_factory=list)  # Those who have not withdrawn.
    simulated: bool = False  # True while the protocol has takes, and none is real.
    rows: list[Row] = field(default_factory=list)  # The manifest.
    stored: list[StoredFile] = field(default_factory=list)  # Every WAV, current or not.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # Worth knowing, but no fault.
    withdrawn: list[str] = field(default_factory=list)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)  # By each row's path.
    device_of: dict[str, str] = field(default_factory=dict)  # By each row's path; publishable.

    def missing(self) -> dict[str, list[Slot]]:
        """The empty slots of each participant who has begun."""
        filled: dict[str, set[Slot]] = {}
        for row in self.rows:
            filled.setdefault(row.participant, set()).add(row.slot)
        slots = self.study.protocol.slots
        missing = {id: [slot for slot in slots if slot not in have] for id, have in filled.items()}
        return {id: slots for id, slots in missing.items() if slots}

    def refuse_problems(self) -> None:
        if self.problems:
            first, more = self.problems[0], len(self.problems) - 1
            raise DataError(
                f"The study is not valid. {first.path}: {first.message}",
                f"`lipcmd-collect validate` lists this and {more} more."
                if more
                else "Then try again.",
            )


@in_bulk()
def scan(study: Study) -> Scan:
    whole = Scan(study)
    kinds = {False: Scan(study), True: Scan(study, simulated=True)}
    changes: dict[bool, list[str]] = {False: [], True: []}
    reassigned: dict[tuple[str, int], Take] = {}
    for participant in _present(whole):
        index = read_index(study, participant.id)
        whole.problems += index_problems(study, participant, index)
        whole.problems += _reassigned_twice(index, reassigned)
        whole.notices += index_notices(study, index)
        whole.stored += (
            StoredFile.of(t) for t in index.takes if t.record.file and not t.is_set_aside
        )
        for simulated in {head.simulated for head in index.sessions}:
            _add_current(kinds[simulated], index)
            changes[simulated] += incompatibilities(study.protocol, index, simulated=simulated)
    whole.simulated = simulated = bool(kinds[True].rows) and not kinds[False].rows
    kind = kinds[simulated]
    whole.rows, whole.figures, whole.device_of = kind.rows, kind.figures, kind.device_of
    if changes[simulated]:
        error = incompatibility_error(
            study, list(dict.fromkeys(changes[simulated])), simulated=simulated
        )
        whole.problems.append(Problem.of(study.relative(study.protocol_path), error))
    return whole


def _present(found: Scan) -> Iterator[Participant]:
    """Those whose folders are to be read. Notes everyone, and their faults, on the way."""
    found.study.protocol  # noqa: B018  A bad protocol is an error even while it has no takes.
    spellings: dict[str, str] = {}
    for participant in participants(found.study, vacated=True):
        home = f"recordings/{participant.id}"
        if fault := participant.fault:
            found.problems.append(Problem.of(home, fault))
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


def _add_current(found: Scan, index: TakeIndex) -> None:
    rows, setup, device = [], None, "an unknown device"
    for take in index.current(simulated=found.simulated).values():
        if take.setup is not setup:
            setup = take.setup
            device = setup.device.publishable if setup else "an unknown device"
        rows.append(row := Row.of(take))
        found.figures[row.path], found.device_of[row.path] = take.record.figures, device
    found.rows += sorted(rows, key=lambda row: row.place)


def _reassigned_twice(index: TakeIndex, seen: dict[tuple[str, int], Take]) -> list[Problem]:
    """Sessions that two stations corrected in different ways, so that their audio counts twice."""
    problems = {}
    for take in (each for each in index.takes if each.head.origins and each.usable):
        head = take.head
        rival = seen.setdefault((head.origins[0].session, take.record.number), take).head
        if rival.session != head.session:
            problems[head.session] = Problem(
                f"recordings/{head.participant}/{take.protocol_name}/{head.session}.jsonl",
                f"Two stations reassigned one session differently: it is also {rival.session} of "
                f"{rival.participant}. Reject the wrong one: `lipcmd-collect reject SESSION`.",
            )
    return list(problems.values())
