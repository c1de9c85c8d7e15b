"""One pass over a protocol's journals: its current takes, and all that the journals get wrong."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.study.drift import drift, drift_error
from lipcmd_collect.study.files import visible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.ledger import Damage, Ledger, read_ledger
from lipcmd_collect.study.participants import Participant, participants
from lipcmd_collect.study.protocol import Slot

SET_ASIDE = "Restore it from a backup, or go on without it: `lipcmd-collect validate --set-aside`."

# A crash can strand one WAV, and tear the journal line of the one before.
_MOST_SPARE_FILES = 2


@dataclass(frozen=True)
class Problem:
    path: str
    message: str
    participant: str | None = None
    take: str | None = None  # The take that can be set aside to solve it,
    damage: str | None = None  # or the damage that can be dismissed.


class Stored(NamedTuple):
    """What a journal promises of one WAV file."""

    path: str
    participant: str
    take: str
    sample_rate: int
    frames: int
    sha256: str


@dataclass
class Survey:
    study: Study
    people: list[Participant] = field(default_factory=list)  # Those who have not withdrawn.
    simulated: bool = False  # True while the protocol has takes, and none is real.
    rows: list[Row] = field(default_factory=list)  # The manifest.
    stored: list[Stored] = field(default_factory=list)  # Every WAV, current or not.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # Worth knowing, but no fault.
    withdrawn: list[str] = field(default_factory=list)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)  # By each row's path.
    device_of: dict[str, str] = field(default_factory=dict)  # By each row's path; publishable.

    @property
    def devices(self) -> Counter[str]:
        return Counter(self.device_of.values())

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


def survey(study: Study) -> Survey:
    found = Survey(study)
    rows: dict[bool, list[tuple[Row, dict[str, float], str]]] = {False: [], True: []}
    changes: dict[bool, list[str]] = {False: [], True: []}
    for participant in participants(study):
        if participant.withdrawn:
            found.withdrawn.append(participant.id)
            continue
        found.people.append(participant)
        ledger = read_ledger(study, participant.id)
        found.problems += _problems(study, participant, ledger)
        found.stored += _stored(ledger)
        for simulated in (False, True):
            rows[simulated] += (
                (
                    Row.of(take),
                    take.record.figures,
                    take.setup.device.publishable if take.setup else "unknown",
                )
                for take in ledger.current(simulated=simulated).values()
            )
            changes[simulated] += drift(study.protocol, ledger, simulated=simulated)
    found.simulated = simulated = bool(rows[True]) and not rows[False]
    for row, figures, device in sorted(rows[simulated], key=lambda each: each[0].place):
        found.rows.append(row)
        found.figures[row.path], found.device_of[row.path] = figures, device
    if changes[simulated]:
        error = drift_error(study, list(dict.fromkeys(changes[simulated])), simulated=simulated)
        found.problems.append(
            Problem(study.relative(study.protocol_path), f"{error.cause} {error.remedy}")
        )
    return found


def _stored(ledger: Ledger) -> Iterator[Stored]:
    for take in ledger.takes:
        if (path := take.path) and not (take.review and take.review.action == "set_aside"):
            record, rate = take.record, take.head.settings.sample_rate
            yield Stored(path, ledger.participant, take.id, rate, record.frames, record.sha256)


def _problems(study: Study, participant: Participant, ledger: Ledger) -> Iterator[Problem]:
    if fault := participant.fault:
        yield Problem(f"recordings/{participant.id}", f"{fault.cause} {fault.remedy}")
    enrolments = {enrolment.enrolment for enrolment in participant.enrolments}
    for damage in (*ledger.damage, *_lost_journals(study, ledger)):
        if damage.key not in ledger.dismissed:
            message = f"{damage.message} {SET_ASIDE}"
            yield Problem(study.relative(damage.path), message, participant.id, damage=damage.key)
    for head in ledger.sessions:
        if enrolments and head.enrolment not in enrolments:
            yield Problem(
                study.relative(study.takes_folder(participant.id) / f"{head.session}.jsonl"),
                f"This session is of another person who was enrolled as {participant.id}. "
                "Copy that person's whole folder from their station, then validate again.",
            )
    for take in ledger.takes:
        record = take.record
        as_listed = take.head.settings.words[record.label : record.label + 1] == (record.word,)
        if take.usable and not (as_listed and record.file):
            message = f"The journal's record of this take contradicts itself. {SET_ASIDE}"
            yield Problem(
                take.path or f"recordings/{participant.id}", message, participant.id, take.id
            )


def _lost_journals(study: Study, ledger: Ledger) -> Iterator[Damage]:
    """Takes whose journal has gone, or was replaced by an older copy of itself."""
    folder = study.takes_folder(ledger.participant)
    recorded: dict[str, set[str | None]] = {}
    for take in ledger.takes:
        recorded.setdefault(take.head.session, set()).add(take.record.file)
    damaged = {damage.path.stem for damage in ledger.damage}
    for session in visible(folder):
        files = {name for name in visible(folder / session) if name.endswith(".wav")}
        spare = len(files - recorded.get(session, set()))
        if spare > _MOST_SPARE_FILES and session not in damaged:
            message = (
                f"{spare} WAV files here are in no journal: {session}.jsonl is lost or cut short."
            )
            yield Damage(f"{session}/", folder / session, message)
