"""What one participant's journals say about one protocol, and which takes are current."""

import gc
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import Journal, journal_paths, read_journal
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.records import Entry, JournalHead, Reassignment, Review, SessionHead
from lipcmd_collect.study.take import Take

T = TypeVar("T")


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
    reviews: list[Review] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    dismissed: set[str] = field(default_factory=set)
    moves: list[Reassignment] = field(default_factory=list)
    left_behind: list[Take] = field(default_factory=list)  # Of sessions that were reassigned.

    def has_usable(self, *, simulated: bool) -> bool:
        prompted = (take for take in self.takes if not take.is_unprompted)
        return any(take.head.simulated == simulated and take.usable for take in prompted)

    def current(self, *, simulated: bool) -> dict[Slot, Take]:
        """Each filled slot's take. Simulated and real takes never fill each other's slots."""
        best: dict[Slot, Take] = {}
        for take in self.takes:
            if take.head.simulated == simulated and take.counts:
                rival = best.setdefault(slot := take.record.slot, take)
                if rival is not take and take.rank > rival.rank:
                    best[slot] = take
        return best

    def still_slots(self, filled: Container[Slot], *, simulated: bool) -> set[Slot]:
        """Those that are open only because nothing moved in their takes."""
        flagged = (take for take in self.takes if "no_movement" in take.record.flags)
        prompted = (take for take in flagged if not take.is_unprompted)
        slots = (t.record.slot for t in prompted if t.head.simulated == simulated and t.usable)
        return {slot for slot in slots if slot not in filled}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, and looking for them adds a fifth to the time of reading."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def read_index(study: Study, participant: str) -> TakeIndex:
    index = TakeIndex(participant)
    for path in journal_paths(study.takes_folder(participant)):
        journal = read_journal(path)
        if problem := _head_problem(journal.head, path, participant):
            index.damage.append(Damage(path.name, path, problem))
            continue
        for line in journal.damaged_lines:
            index.damage.append(Damage(f"{path.name}:{line}", path, f"Line {line} is damaged."))
        _add_journal(index, journal, study)
    for take, review in reviewed_takes(index.takes, index.reviews):
        take.review = review
    if moved := {move.session for move in index.moves}:
        index.left_behind = [take for take in index.takes if take.head.session in moved]
        index.takes = [take for take in index.takes if take.head.session not in moved]
        index.sessions = [head for head in index.sessions if head.session not in moved]
    return index


def decisions_in(folder: Path) -> Iterator[Entry]:
    """What was decided about a folder's takes, without reading the takes."""
    return (entry for path in folder.glob("review-*.jsonl") for entry in read_journal(path).entries)


def moved_sessions(study: Study, participant: str) -> list[str]:
    """The sessions that have left a folder."""
    decisions = decisions_in(study.takes_folder(participant))
    return [entry.session for entry in decisions if entry.kind == "reassignment"]


def read_indexes(study: Study) -> Iterator[tuple[Participant, TakeIndex]]:
    """One participant's at a time, which keeps memory flat. Those who withdrew have none."""
    for participant in participants(study):
        if not participant.withdrawn:
            yield participant, read_index(study, participant.id)


def reviewed_takes(takes: Iterable[Take], reviews: list[Review]) -> Iterator[tuple[Take, Review]]:
    """Each review that outranks the one that its take has, with that take."""
    by_alias = defaultdict(list)
    for review in reviews:
        by_alias[review.take].append(review)
    for take in takes if reviews else ():
        theirs = (review for alias in take.aliases for review in by_alias.get(alias, ()))
        yield from ((take, review) for review in theirs if take.is_overruled_by(review))


@_collector_paused()
def summarise(
    indexes: Iterable[tuple[Participant, TakeIndex]],
    summary: Callable[[Participant, TakeIndex, bool], T],
) -> tuple[bool, list[T]]:
    """Whether simulated takes are the ones that count, and a summary of each participant's.

    They count only while the protocol has no usable real take. `summary` is told which kind it is
    to sum up, and may be called for both, so that one pass over the journals is enough.
    """
    summaries: dict[bool, list[T]] = {False: [], True: []}
    real = rehearsed = False
    for participant, index in indexes:
        real = real or index.has_usable(simulated=False)
        rehearsed = rehearsed or index.has_usable(simulated=True)
        if not participant.simulated:
            summaries[False].append(summary(participant, index, False))
        if not real:
            summaries[True].append(summary(participant, index, True))
    simulated = rehearsed and not real
    return simulated, summaries[simulated]


def _head_problem(head: JournalHead | None, path: Path, participant: str) -> str | None:
    if head is None:
        return "The journal's first line is damaged, so its takes cannot be trusted."
    if head.participant.lower() != participant.lower():  # Windows and macOS ignore case.
        return (
            f"This journal belongs to {head.participant}, and `lipcmd-collect participant repair "
            f"{participant}` returns it."
        )
    if isinstance(head, SessionHead) and head.session != path.stem:
        return f"This is a renamed copy of the journal {head.session}.jsonl."
    return None


def _add_journal(index: TakeIndex, journal: Journal, study: Study) -> None:
    head = journal.head if isinstance(journal.head, SessionHead) else None
    setup = None
    takes: dict[int, Take] = {}
    for entry in journal.entries:
        if entry.kind == "take":
            if head:
                takes.setdefault(entry.number, Take(entry, head, setup, study))
        elif entry.kind == "setup":
            setup = entry
        elif entry.kind == "note":
            if take := takes.get(int(entry.take.rpartition(".")[2])):
                take.notes += (entry,)
        elif entry.kind == "dismissal":
            index.dismissed.add(entry.damage)
        elif entry.kind == "reassignment":
            index.moves.append(entry)
        elif entry.kind == "review":
            index.reviews.append(entry)
    if head:
        index.sessions.append(head)
        index.takes += takes.values()
