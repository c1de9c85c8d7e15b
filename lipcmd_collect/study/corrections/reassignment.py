"""Moving a session to another participant or condition.

The decision is journalled first, where the session was. From then on the session counts for
nothing there, and `carry_out` can always be run again: after an interruption, or after a merge has
brought an old copy back.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.files.disk import (
    disk_errors,
    erase,
    list_visible,
    make_folder,
    replace,
    sync_folder,
)
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.compatibility import settings_of
from lipcmd_collect.study.corrections.reviews import record_decisions
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter
from lipcmd_collect.study.participants.enrolment import require_recordable
from lipcmd_collect.study.participants.participant import read_participant
from lipcmd_collect.study.records import (
    Dismissal,
    Entry,
    Origin,
    ProtocolSnapshot,
    Reassignment,
    Review,
    SessionHead,
)
from lipcmd_collect.study.take_index import Take, TakeIndex, read_index, session_paths


@dataclass
class Moved:
    takes: int = 0
    renumbered: int = 0  # Slots that got a free repetition, as their own was filled.
    spare: int = 0  # Slots with none free. Their takes are kept behind the current one.


def decide(
    study: Study, takes: Sequence[Take], owner: str, participant: str, conditions: dict[str, str]
) -> None:
    """Put on the record that these takes, all of one session of `owner`, are to move."""
    session, numbers = takes[0].head.session, [take.record.number for take in takes]
    # Not random: two stations that make the same correction then make the same session.
    what = repr((session, min(numbers), participant, sorted(conditions.items())))
    move = Reassignment(
        session=session,
        first=min(numbers),
        last=max(numbers),
        participant=participant,
        conditions=conditions,
        new_session=f"{session.partition('-')[0]}-{hashlib.sha256(what.encode()).hexdigest()[:10]}",
    )
    record_decisions(study, owner, [move])


def undecided(index: TakeIndex, session: str) -> list[Take]:
    """The session's takes that no reassignment has covered."""
    last = max((move.last for move in index.moves if move.session == session), default=0)
    takes = (*index.takes, *index.left_behind)
    return [take for take in takes if take.head.session == session and take.record.number > last]


def unfinished(study: Study, index: TakeIndex, session: str) -> list[Reassignment]:
    """The session's reassignments whose takes are still here, and only here."""
    here = {take.record.number for take in index.left_behind if take.head.session == session}
    return [
        move
        for move in index.moves
        if move.session == session and move.first in here and not _has_arrived(study, move)
    ]


def carry_out(study: Study, owner: str, sessions: Iterable[str], releases: Sequence[str]) -> Moved:
    """Finish what was decided, and clear the old place. The caller holds the folders."""
    index, moved = read_index(study, owner), Moved()
    for session in sessions:
        origin = Origin(participant=owner, session=session, releases=tuple(releases))
        _settle(study, index, origin, moved)
    return moved


def _settle(study: Study, index: TakeIndex, origin: Origin, moved: Moved) -> None:
    session, owner = origin.session, origin.participant
    for move in {each.new_session: each for each in unfinished(study, index, session)}.values():
        _deliver(study, index, move, origin, moved)
    for move in (each for each in index.moves if each.session == session):
        if _journal(study, move).exists():
            _move_files(study, index, move)  # Mends any that the new place has lost.
    if not undecided(index, session):
        for path in session_paths(study.takes_folder(owner), session):
            erase(path)


def _journal(study: Study, move: Reassignment) -> Path:
    return study.takes_folder(move.participant) / f"{move.new_session}.jsonl"


def _has_arrived(study: Study, move: Reassignment) -> bool:
    return (
        _journal(study, move).exists()
        or read_participant(study.recordings / move.participant).withdrawn
        or any(on.session == move.new_session for on in read_index(study, move.participant).moves)
    )


def _takes_of(index: TakeIndex, move: Reassignment) -> list[Take]:
    return [
        take
        for take in index.left_behind
        if take.head.session == move.session and move.first <= take.record.number <= move.last
    ]


def _deliver(
    study: Study, index: TakeIndex, move: Reassignment, origin: Origin, moved: Moved
) -> None:
    takes = _takes_of(index, move)
    old = takes[0].head
    arrived = read_participant(study.recordings / move.participant)
    theirs = arrived.enrolment_ids.union(arrived.renamed)
    renamed = old.enrolment in theirs and move.participant != index.participant
    if not renamed:
        arrived = require_recordable(study, move.participant, simulated=old.simulated)
    head = old.model_copy(
        update={
            "participant": move.participant,
            "session": move.new_session,
            "enrolment": old.enrolment if renamed else arrived.enrolments[0].enrolment,
            "settings": _settings(study, old, move),
            "origins": (*old.origins, origin),
        }
    )
    same_slots = renamed and not move.conditions
    places = {} if same_slots else _places(study, index, takes, move, head, moved)
    _move_files(study, index, move)
    # In a journal of their own, which outlasts a second move and another station's same one.
    record_decisions(study, move.participant, list(_reviews(takes, move, places)))
    # The journal comes last, as for any take.
    JournalWriter(_journal(study, move), head).append(*_entries(index, takes, move, places))
    moved.takes += len(takes)


def _settings(study: Study, old: SessionHead, move: Reassignment) -> ProtocolSnapshot:
    if not move.conditions:
        return old.settings
    now = settings_of(study.protocol)
    repetitions, attributes = dict(old.settings.repetitions), dict(old.settings.attributes)
    for name in move.conditions.values():
        repetitions[name], attributes[name] = now.repetitions[name], now.attributes[name]
    return old.settings.model_copy(update={"repetitions": repetitions, "attributes": attributes})


def _places(
    study: Study,
    index: TakeIndex,
    takes: list[Take],
    move: Reassignment,
    head: SessionHead,
    moved: Moved,
) -> dict[Slot, tuple[Slot, int]]:
    """For each slot that changes, its new slot and what to add to its takes' choices."""
    there = read_index(study, move.participant).current(simulated=head.simulated)
    seating = _Seating({slot: take.choice for slot, take in there.items()}, moved)
    groups: dict[Slot, list[Take]] = defaultdict(list)
    for take in takes:
        if move.participant != index.participant or take.record.condition in move.conditions:
            groups[take.record.slot].append(take)
        elif take.usable:
            seating.filled.setdefault(take.record.slot, take.choice)
    places, crowded = {}, []
    for slot, group in sorted(groups.items()):
        condition = move.conditions.get(slot.condition, slot.condition)
        most = head.settings.repetitions[condition]
        own = Slot(slot.word, condition, (slot.repetition - 1) % most + 1)
        places[slot] = (own, 0)
        if choices := [take.choice for take in group if take.usable]:
            if own in seating.filled or slot.repetition > most:
                crowded.append((slot, own, max(choices)))
            else:
                seating.filled[own] = max(choices)
    return places | {slot: seating.find(study, own, choice) for slot, own, choice in crowded}


@dataclass
class _Seating:
    filled: dict[Slot, int]  # With the choice of each one's current take.
    moved: Moved

    def find(self, study: Study, wanted: Slot, choice: int) -> tuple[Slot, int]:
        """The first free repetition, or else a choice that loses to the take that is there."""
        protocol = study.protocol
        known = wanted.condition in protocol.conditions
        for repetition in range(1, protocol.repetitions_in(wanted.condition) + 1 if known else 0):
            if (free := wanted._replace(repetition=repetition)) not in self.filled:
                self.filled[free] = choice
                self.moved.renumbered += 1
                return free, 0
        self.moved.spare += 1
        return wanted, min(self.filled.get(wanted, 0), 0) - 1 - choice


def _entries(
    index: TakeIndex, takes: list[Take], move: Reassignment, places: dict[Slot, tuple[Slot, int]]
) -> Iterator[Entry]:
    setup, new_ids = None, {}
    for take in takes:
        if take.setup and take.setup is not setup:
            yield (setup := take.setup)
        record = take.record
        slot, shift = places.get(record.slot, (record.slot, 0))
        yield record.model_copy(update={**slot._asdict(), "choice": record.choice + shift})
        new_ids[take.id] = move.new_id(take.id)
    for note in (each for each in index.notes if each.take in new_ids):
        yield note.model_copy(update={"take": new_ids[note.take]})
    if any(key.startswith(move.session) for key in index.dismissed):
        yield Dismissal(damage=f"{move.new_session}/")  # WAV files whose lines were lost.


def _reviews(
    takes: list[Take], move: Reassignment, places: dict[Slot, tuple[Slot, int]]
) -> Iterator[Review]:
    for take in takes:
        if take.review:
            _, shift = places.get(take.record.slot, (None, 0))
            yield move.repeat(take.review, take.choice + shift)


def _move_files(study: Study, index: TakeIndex, move: Reassignment) -> None:
    """The takes' WAV files, and those in no journal, which are the same person's."""
    source = study.takes_folder(index.participant) / move.session
    target = _journal(study, move).with_suffix("")
    sums = {take.record.file: take.record.sha256 for take in _takes_of(index, move)}
    others = {take.record.file for take in index.left_behind if take.head.session == move.session}
    with disk_errors(target):
        make_folder(target)
        for name in list_visible(source):
            if name in sums or (name.endswith(".wav") and name not in others):
                new = target / name
                if not new.exists() or (name in sums and _sha256(new) != sums[name]):
                    replace(source / name, new)
        sync_folder(target)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
