"""What one participant's journals say about one protocol, and which takes are current."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.files.disk import list_visible
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import COPY_SUFFIX, Journal, in_bulk, read_journal
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.records import (
    Dismissal,
    Note,
    Reassignment,
    Review,
    SessionHead,
    Setup,
    TakeRecord,
)


@dataclass(slots=True)
class Take:
    record: TakeRecord
    head: SessionHead
    setup: Setup | None
    protocol_name: str
    review: Review | None = None  # The latest.

    @property
    def id(self) -> str:
        return f"{self.head.session}.{self.record.number}"

    @property
    def path(self) -> str | None:
        """The WAV file, relative to the study."""
        if self.record.file is None:
            return None
        folder = f"recordings/{self.head.participant}/{self.protocol_name}/{self.head.session}"
        return f"{folder}/{self.record.file}"

    @property
    def usable(self) -> bool:
        """Rejected neither by the checks nor in review."""
        return self.record.status == "accepted" and (
            self.review is None or self.review.action == "restore"
        )

    @property
    def is_set_aside(self) -> bool:
        """Its file was damaged, and has been given up."""
        return self.review is not None and self.review.action == "set_aside"

    @property
    def choice(self) -> int:
        return self.review.choice if self.review else self.record.choice

    @property
    def rank(self) -> tuple[int, int, int, str, int]:
        """Of a slot's usable takes, the highest is current. No clock has a say."""
        record = self.record
        return self.choice, -len(record.flags), record.attempt, self.head.session, record.number


class Damage(NamedTuple):
    """Something in a journal that cannot be read or trusted."""

    key: str  # What a dismissal names.
    path: Path
    message: str


@dataclass
class TakeIndex:
    participant: str
    sessions: list[SessionHead] = field(default_factory=list)
    takes: list[Take] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)  # The one that holds comes last.
    notes: list[Note] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    dismissed: set[str] = field(default_factory=set)
    moves: list[Reassignment] = field(default_factory=list)
    left_behind: list[Take] = field(default_factory=list)  # Of sessions that were reassigned.

    @property
    def has_real_takes(self) -> bool:
        return any(take.usable and not take.head.simulated for take in self.takes)

    def current(self, *, simulated: bool) -> dict[Slot, Take]:
        """Each filled slot's take. Simulated and real takes never fill each other's slots."""
        best: dict[Slot, Take] = {}
        for take in self.takes:
            if take.head.simulated == simulated and take.usable:
                rival = best.setdefault(slot := take.record.slot, take)
                if rival is not take and take.rank > rival.rank:
                    best[slot] = take
        return best


def journal_paths(folder: Path) -> list[Path]:
    return [folder / name for name in list_visible(folder) if name.endswith(".jsonl")]


def session_paths(folder: Path, session: str) -> list[Path]:
    """All of a session. Erased in this order, a second run can finish an interrupted one."""
    return [folder / session, folder / f"{session}{COPY_SUFFIX}", folder / f"{session}.jsonl"]


@in_bulk()
def read_index(study: Study, participant: str) -> TakeIndex:
    index = TakeIndex(participant)
    for path in journal_paths(study.takes_folder(participant)):
        journal = read_journal(path)
        if not _note_damage(index, path, journal):
            _add_journal(index, journal, study.name)
    if index.reviews:
        by_id = {take.id: take for take in index.takes}
        # Where two stations decided at once, the rejection stands.
        index.reviews.sort(key=lambda each: (each.choice, each.action != "restore", each.action))
        for review in index.reviews:
            if review.take in by_id:
                by_id[review.take].review = review
    if moved := {move.session for move in index.moves}:
        index.left_behind = [take for take in index.takes if take.head.session in moved]
        index.takes = [take for take in index.takes if take.head.session not in moved]
        index.sessions = [head for head in index.sessions if head.session not in moved]
    return index


def read_indexes(study: Study) -> Iterator[TakeIndex]:
    """One participant's at a time, which keeps memory flat. Those who withdrew have none."""
    for participant in participants(study):
        if not participant.withdrawn:
            yield read_index(study, participant.id)


def _note_damage(index: TakeIndex, path: Path, journal: Journal) -> bool:
    """Answer whether the whole journal is to be left out."""
    head = journal.head
    if head is None:
        fault = "The journal's first line is damaged, so its takes cannot be trusted."
    elif head.participant.lower() != index.participant.lower():  # One folder on many disks.
        fault = (
            f"This journal belongs to {head.participant}, and `lipcmd-collect participant repair "
            f"{index.participant}` returns it."
        )
    elif isinstance(head, SessionHead) and head.session != path.stem:
        fault = f"This is a renamed copy of the journal {head.session}.jsonl."
    else:
        for line in journal.damaged_lines:
            index.damage.append(Damage(f"{path.name}:{line}", path, f"Line {line} is damaged."))
        return False
    index.damage.append(Damage(path.name, path, fault))
    return True


def _add_journal(index: TakeIndex, journal: Journal, protocol_name: str) -> None:
    head = journal.head if isinstance(journal.head, SessionHead) else None
    if head:
        index.sessions.append(head)
    setup, numbers = None, set()
    for entry in journal.entries:
        if entry.kind == "take":
            if head and entry.number not in numbers:
                numbers.add(entry.number)
                index.takes.append(Take(entry, head, setup, protocol_name))
        elif isinstance(entry, Setup):
            setup = entry
        elif isinstance(entry, Note):
            index.notes.append(entry)
        elif isinstance(entry, Dismissal):
            index.dismissed.add(entry.damage)
        elif isinstance(entry, Reassignment):
            index.moves.append(entry)
        else:
            index.reviews.append(entry)
