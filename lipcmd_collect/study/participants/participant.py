"""What the records in one participant's folder say: who it is, and what they agreed to."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, get_args

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import list_visible, read_stored, write_durably
from lipcmd_collect.files.versioned import read_versioned
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.study import migration
from lipcmd_collect.study.records import (
    AttributeUpdate,
    Consent,
    ConsentLevel,
    Cover,
    Enrolment,
    ParticipantRecord,
    Renaming,
    SamePerson,
    Withdrawal,
)

R = TypeVar("R", bound=ParticipantRecord)

GIVEN_UP_SUFFIX = ".damaged"

_KINDS: dict[str, type[ParticipantRecord]] = {  # By the start of the file's name.
    "enrolment": Enrolment,
    "consent": Consent,
    "description": AttributeUpdate,
    "identity": SamePerson,
    "renaming": Renaming,
    "withdrawal": Withdrawal,
}


@dataclass(frozen=True)
class Participant:
    id: str
    records: dict[str, ParticipantRecord]  # By file name, as are the next two.
    renamings: dict[str, Renaming]  # Of people who had this id, and now have another.
    left_behind: dict[str, ParticipantRecord]  # Their records, which a merge has brought back.
    unreadable: list[Path]
    tombstones: frozenset[str]  # The enrolments that withdrew.

    def all(self, kind: type[R]) -> list[R]:
        return [record for record in self.records.values() if isinstance(record, kind)]

    @property
    def enrolments(self) -> list[Enrolment]:
        return self.all(Enrolment)

    @property
    def consents(self) -> list[Consent]:
        """Those that no other has replaced. There are several if two stations changed it."""
        given = {name: each for name, each in self.records.items() if isinstance(each, Consent)}
        replaced = {name for each in given.values() for name in each.supersedes or ()}
        replaced |= migration.replaced_consents(given)
        return [each for name, each in given.items() if name not in replaced]

    @property
    def consent(self) -> ConsentLevel | None:
        """Where two stations disagree, the more private answer holds, as it does for `covers`."""
        if self.withdrawn or not (levels := {each.level for each in self.consents}):
            return None
        return "record" if "record" in levels else "release"

    @property
    def covers(self) -> tuple[Cover, ...]:
        given = [] if self.withdrawn else self.consents
        covered = (
            c for c in get_args(Cover) if self.simulated or all(c in g.covers for g in given)
        )
        return tuple(covered) if given else ()

    @property
    def may_be_filmed(self) -> bool:
        """Whoever agrees to video of their whole face agrees to that of their mouth."""
        return "video" in self.covers or "face" in self.covers

    @property
    def attributes(self) -> Attributes:
        if descriptions := self.all(AttributeUpdate):
            return max(descriptions, key=lambda each: each.serial).attributes
        return {key: value for each in self.enrolments for key, value in each.attributes.items()}

    @property
    def simulated(self) -> bool:
        return any(enrolment.simulated for enrolment in self.enrolments)

    @property
    def people(self) -> list[set[str]]:
        """The enrolments of each person here. More than one person is a fault."""
        known = {record.enrolment for record in self.records.values()} | self.tombstones
        groups = [{enrolment} for enrolment in sorted(known)]
        for identity in self.all(SamePerson):
            same = {identity.enrolment, *identity.same_as}
            joined = same.union(*(group for group in groups if group & same))
            groups = [*(group for group in groups if not group & same), joined]
        return groups

    @property
    def enrolment_ids(self) -> set[str]:
        return set().union(*self.people)

    @property
    def withdrawn(self) -> bool:
        return bool(self.tombstones) and all(group & self.tombstones for group in self.people)

    @property
    def vacated(self) -> bool:
        """Whoever had this id has another now."""
        return bool(self.renamings) and not (self.records or self.unreadable or self.tombstones)

    @property
    def recorded_as(self) -> set[str]:
        """The ids that the records give. Any but the folder's own is a fault."""
        return {record.participant for record in self.records.values()}

    @property
    def renamed(self) -> dict[str, Renaming]:
        """By enrolment."""
        return {id: each for each in self.renamings.values() for id in each.enrolments}

    @property
    def fault(self) -> DataError | None:
        """What keeps this folder from standing for exactly one consenting person."""
        repair = f"`lipcmd-collect participant repair {_quoted(self.id)}"
        for renaming in self.renamings.values():
            if any(each.enrolment in renaming.enrolments for each in self.left_behind.values()):
                return unfinished_renaming(self.id, renaming)
        if self.withdrawn or self.vacated:
            return None
        others = self.recorded_as - {self.id}
        # Ids that differ only in case fall into one folder on Windows and macOS.
        same_id = all(other.lower() == self.id.lower() for other in others)
        if len(people := self.people) > 1 and same_id:
            return DataError(
                f"{len(people)} enrolments share the id {self.id}: {self._describe(people)}.",
                f"If they are one person, run {repair} --same-person`. If not, run "
                f"`lipcmd-collect participant rename {self.id} NEW --enrolment {min(people[-1])}`.",
            )
        if others:
            return DataError(
                f"The folder {self.id} holds the records of {min(others)}.",
                f"{repair}` puts them back under that id; `participant rename` changes an id.",
            )
        if self.unreadable or not (self.enrolments and self.consents):
            return DataError(
                f"{self.unreadable[0].name} of {self.id} is damaged."
                if self.unreadable
                else f"{self.id} has no enrolment or no consent on record.",
                f"Restore it from a backup, or check what they agreed to and run {repair} "
                "--consent record|release`.",
            )
        return None

    def _describe(self, people: Iterable[set[str]]) -> str:
        times = {each.enrolment: f"enrolled {each.time}" for each in self.enrolments}
        times |= dict.fromkeys(self.tombstones, "withdrawn")
        return " and ".join(f"{id} ({times.get(id, 'incomplete')})" for id in map(min, people))


def unfinished_renaming(old_id: str, renaming: Renaming) -> DataError:
    return DataError(
        f"{old_id} was renamed {renaming.new_id}, but files of theirs are under the old id.",
        f"Move them: `lipcmd-collect participant rename {old_id} {renaming.new_id}`.",
    )


def read_participant(folder: Path) -> Participant:
    names = list_visible(folder)
    found: dict[str, ParticipantRecord] = {}
    unreadable, tombstones = [], set()
    for name in (name for name in names if name.endswith(".json")):
        kind, _, rest = name.removesuffix(".json").partition("-")
        if kind not in _KINDS:
            continue
        path = folder / name
        record = read_versioned(_KINDS[kind], read_stored(path), path, migration.participant_record)
        if kind == "withdrawal":  # It holds however damaged it is.
            tombstones.add(record.enrolment if record else rest.partition("-")[0])
        if record:
            found[name] = record
        elif kind != "withdrawal" and name + GIVEN_UP_SUFFIX not in names:
            unreadable.append(path)
    renamings = {name: each for name, each in found.items() if isinstance(each, Renaming)}
    gone = {enrolment for each in renamings.values() for enrolment in each.enrolments}
    rest_of = {name: each for name, each in found.items() if name not in renamings}
    return Participant(
        id=folder.name,
        records={name: each for name, each in rest_of.items() if each.enrolment not in gone},
        renamings=renamings,
        left_behind={name: each for name, each in rest_of.items() if each.enrolment in gone},
        unreadable=unreadable,
        tombstones=frozenset(tombstones - gone),
    )


def write_record(folder: Path, record: ParticipantRecord, mark: str) -> None:
    """`mark` ends the file's name, and keeps it apart from others of its kind."""
    kind = next(name for name, model in _KINDS.items() if isinstance(record, model))
    write_durably(folder / f"{kind}-{mark}.json", f"{record.model_dump_json(indent=2)}\n".encode())


def _quoted(name: str) -> str:
    return f'"{name}"' if " " in name else name
