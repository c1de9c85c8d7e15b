"""What has been made from whose takes, so that a withdrawal can find it."""

import csv
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import erase, list_visible, read_stored, write_durably
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.files.versioned import read_versioned
from lipcmd_collect.names import is_text
from lipcmd_collect.study import migration
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import read_head
from lipcmd_collect.study.participants.enrolment import follow_renames, participants
from lipcmd_collect.study.participants.participant import Participant, read_participant
from lipcmd_collect.study.records import FORMAT, Record, SessionHead, Withdrawal
from lipcmd_collect.study.take_index import moved_sessions

OutputKind = Literal["features", "report", "picture", "model", "release"]


class Provenance(BaseModel):
    """People and takes by their permanent ids, which no rename or reassignment changes."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    enrolments: frozenset[str] = frozenset()
    sessions: frozenset[str] = frozenset()  # The SESSION of each take's id.

    @classmethod
    def of(cls, study: Study, participants: Iterable[str], take_ids: Iterable[str]) -> "Provenance":
        people = (follow_renames(study, name) for name in set(participants))
        return cls(
            enrolments=frozenset(id for each in people for id in each.enrolment_ids),
            sessions=frozenset({id.partition(".")[0] for id in take_ids}),
        )

    @classmethod
    def of_names(cls, study: Study, participants: Collection[str]) -> "Provenance":
        """All that these people's folders have ever held, where only their names are known."""
        enrolments: set[str] = set()
        sessions: set[str] = set()
        for name in participants:
            person = read_participant(study.recordings / name)
            enrolments.update(person.enrolment_ids, person.renamed)
            moved = (moved_sessions(each, name) for each in study.with_takes_of(name))
            sessions.update(_sessions_of(study, name), *moved)
        return cls(enrolments=frozenset(enrolments), sessions=frozenset(sessions))

    @classmethod
    def of_withdrawn(cls, person: Participant) -> "Provenance":
        sessions = frozenset(id for each in person.all(Withdrawal) for id in each.sessions)
        return cls(enrolments=frozenset(person.enrolment_ids), sessions=sessions)

    def __or__(self, other: "Provenance") -> "Provenance":
        return Provenance(
            enrolments=self.enrolments | other.enrolments, sessions=self.sessions | other.sessions
        )

    def overlaps(self, other: "Provenance") -> bool:
        return bool(self.enrolments & other.enrolments or self.sessions & other.sessions)


class Output(Record):
    format: int = FORMAT
    kind: OutputKind
    path: str  # Relative to the study if it lies within it.
    made_from: Provenance
    sides_stored: bool = True  # Of the takes that it holds or learned from. Not in format 1.


def withdrawn_from(study: Study, made_from: Provenance) -> list[str]:
    """Those whom something was made from, and who have withdrawn."""
    people = participants(study)
    gone = {each.id: Provenance.of_withdrawn(each) for each in people if each.withdrawn}
    if not any(map(made_from.overlaps, gone.values())):
        return []
    # Another station may have found, unaware, that a session of theirs was someone else's.
    present = {id for each in people if each.id not in gone for id in _sessions_of(study, each.id)}
    rest = made_from.model_copy(update={"sessions": made_from.sessions - present})
    return [id for id, theirs in gone.items() if rest.overlaps(theirs)]


def require_nobody_withdrew(study: Study, made_from: Provenance) -> None:
    if gone := withdrawn_from(study, made_from):
        raise DataError(
            f"{', '.join(gone)} has withdrawn, so nothing made from their takes was kept.",
            "Run the command again, on the study or on its next release.",
        )


@contextmanager
def writing_outputs(
    study: Study, paths: Collection[Path], kind: OutputKind, made_from: Provenance
) -> Iterator[None]:
    """A withdrawal either finds these files in the register, or is noticed here and erases them."""
    require_nobody_withdrew(study, made_from)
    for path in paths:
        register_output(study, path, kind, made_from)
    try:
        yield
    finally:
        try:
            require_nobody_withdrew(study, made_from)
        except DataError:
            for path in paths:
                erase(path)
            raise


def register_output(study: Study, path: Path, kind: OutputKind, made_from: Provenance) -> None:
    """Call before writing the file or folder `path`."""
    root, path = study.root.resolve(), path.parent.resolve() / path.name
    name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    if not is_text(name):
        raise UsageError(f"The name {name!r} is not valid text.", "Choose another.")
    entry = _register(study) / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
    # Until the new one is written, the path still holds whoever it held before.
    if path.exists() and entry.exists() and (earlier := _read(study, entry)):
        made_from |= earlier.made_from
    write_durably(
        entry, Output(kind=kind, path=name, made_from=made_from).model_dump_json().encode()
    )


def registered_outputs(study: Study) -> dict[Path, Output]:
    """Each readable entry of the register, by its own file."""
    entries = (_register(study) / name for name in list_visible(_register(study)))
    return {entry: output for entry in entries if (output := _read(study, entry))}


def release_provenance(study: Study) -> dict[str, Provenance]:
    """Every release that the study has made or holds, by name, with v9 before v10."""
    root, outputs = study.root.resolve(), registered_outputs(study).values()
    registered = {root / output.path: output.made_from for output in outputs}
    found = {}
    for name in study.release_names():
        if made_from := registered.get(study.releases.resolve() / name):
            found[name] = made_from
        elif names := _published_names(study, name):
            found[name] = Provenance.of_names(study, names)
    return found


def releases_holding(study: Study, wanted: Provenance) -> list[str]:
    return [name for name, each in release_provenance(study).items() if each.overlaps(wanted)]


def _sessions_of(study: Study, participant: str) -> set[str]:
    """Every id of each session in a folder."""
    heads = map(read_head, (study.recordings / participant).glob("*/s*.jsonl"))
    return {id for head in heads if isinstance(head, SessionHead) for id in head.ids}


def _published_names(study: Study, release: str) -> set[str]:
    """For a release that is not in the register: one that was copied here, or is older."""
    data = study.releases / release / "data"
    for path in (study.release_history / f"{release}.json", data / "release.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return set(json.loads(read_stored(path))["participants"])
    with suppress(OSError, ValueError, KeyError, csv.Error):
        return {row["participant"] for path in data.glob("t*.csv") for row in read_table(path)}
    return set()


def _register(study: Study) -> Path:
    return study.root / "manifests" / ".derived"


def _read(study: Study, entry: Path) -> Output | None:
    migrate = partial(migration.output, provenance_of=partial(Provenance.of_names, study))
    return read_versioned(Output, read_stored(entry), entry, migrate)
