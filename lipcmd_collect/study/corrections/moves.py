"""Moving sessions to another participant or condition.

A move is journalled first, in the folder that the session leaves. From then on the session counts
for nothing there. Takes keep their ids, so what is left to do can always be worked out from the
folders: after an interruption, and after a merge has brought back an old copy with more in it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.files.disk import (
    disk_errors,
    erase,
    list_visible,
    make_folder,
    merge_into,
    replace,
    sync_folder,
)
from lipcmd_collect.protocol.compatibility import ProtocolSnapshot
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.verdict import Speech
from lipcmd_collect.study.corrections.reviews import record_decisions
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter, session_paths
from lipcmd_collect.study.participants.enrolment import (
    follow_renames,
    participants,
    require_recordable,
)
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.records import (
    Dismissal,
    Entry,
    Origin,
    Reassignment,
    Review,
    SessionHead,
    TakeRecord,
)
from lipcmd_collect.study.sides import store_before_move
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_cache import cache_path
from lipcmd_collect.study.take_index import TakeIndex, read_index, reviewed_takes

Lock = Callable[[str], None]  # Locks a participant's folder.


@dataclass
class MoveCounts:
    takes: int = 0
    renumbered: int = 0  # Slots that got a free repetition, as their own was filled.
    spare: int = 0  # Slots with none free. Their takes are kept behind the current one.
    reviews: int = 0  # Made by a station that had not seen the move.


def new_move(session: str, participant: str, conditions: dict[str, str]) -> Reassignment:
    new_session = _derived_id(session, participant, sorted(conditions.items()))
    return Reassignment(
        session=session, participant=participant, conditions=conditions, new_session=new_session
    )


class Moves:
    """One protocol's moves, across every folder. `add` each folder's index."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._moves: dict[str, Reassignment] = {}
        self._reviews: list[Review] = []  # In folders that a session has left.
        self._used_ids: set[str] = set()
        self.arrived: dict[str, list[Take]] = defaultdict(list)  # By id. More than one is a fault.
        self._old_copies: dict[str, list[Take]] = defaultdict(list)  # By session.
        self._listings: dict[Path, dict[str, set[Path]]] = {}

    @classmethod
    def read(cls, study: Study) -> "Moves":
        moves = cls(study)
        for participant in participants(study, vacated=True):
            moves.add(read_index(study, participant.id))
        return moves

    def add(self, index: TakeIndex) -> None:
        self._moves |= {move.session: move for move in index.moves}
        self._reviews += index.reviews if index.moves else ()
        self._add_arrived(take for take in index.takes if take.head.origins)
        for take in index.left_behind:
            self._old_copies[take.head.session].append(take)

    def old_copies(self) -> list[list[Take]]:
        """The takes of each, the latest copy first. One of someone who withdrew is not to move."""
        copies = sorted(self._old_copies.values(), key=lambda takes: -len(takes[0].head.origins))
        return [each for each in copies if not self.destination(each[0].head.session)[0].withdrawn]

    def not_arrived(self, takes: list[Take]) -> list[Take]:
        return [take for take in takes if not self._arrival_of(take)]

    def late_reviews(self) -> Iterator[tuple[Take, Review]]:
        """Reviews of moved takes that the takes' present folders lack."""
        return reviewed_takes(
            (take for takes in self.arrived.values() for take in takes), self._reviews
        )

    def destination(self, session: str) -> tuple[Participant, Reassignment]:
        """Whose a moved session is now, and one move that sums up all its moves."""
        move = self._summed(session)
        return follow_renames(self._study, move.participant), move

    def finish(self, wanted: Callable[[SessionHead], bool], lock: Lock) -> MoveCounts:
        """Do all that is left of the wanted sessions' moves."""
        moved, study = MoveCounts(), self._study
        copies = [takes for takes in self.old_copies() if wanted(takes[0].head)]
        carried = {take.id: take for takes in copies for take in self.not_arrived(takes)}
        store_before_move(study, carried.values())
        for takes in copies:
            lock(takes[0].head.participant)
            if missing := self.not_arrived(takes):
                self._deliver(missing, takes, lock, moved)
        moved.reviews = sum(take.id not in carried for take in self.apply_late_reviews(wanted))
        for takes in copies:
            self._move_files(takes)
            for path in session_paths((study.root / takes[0].folder).parent, takes[0].head.session):
                erase(path)
        return moved

    def apply_late_reviews(self, wanted: Callable[[SessionHead], bool]) -> list[Take]:
        late = [(take, review) for take, review in self.late_reviews() if wanted(take.head)]
        for participant in {take.head.participant for take, _ in late}:
            theirs = [review for take, review in late if take.head.participant == participant]
            record_decisions(self._study, participant, theirs)
        return [take for take, _ in late]

    def _summed(self, session: str) -> Reassignment:
        move = self._moves[session]
        for _ in self._moves:
            if not (later := self._moves.get(move.new_session)):
                break
            both = {old: later.conditions.get(new, new) for old, new in move.conditions.items()}
            move = later.model_copy(update={"conditions": later.conditions | both})
        return move

    def _arrival_of(self, old: Take) -> Take | None:
        """Where a take of an old copy is now. Not one that another station moved elsewhere."""
        session = old.head.session
        for take in self.arrived.get(old.id, ()):
            if session in take.head.ids or take.head.session == self._summed(session).new_session:
                return take
        return None

    def _add_arrived(self, takes: Iterable[Take]) -> None:
        for take in takes:
            self.arrived[take.id].append(take)
            self._used_ids.add(take.head.session)

    def _deliver(self, takes: list[Take], copy: list[Take], lock: Lock, moved: MoveCounts) -> None:
        """Write a new session for these takes of an old copy."""
        study, old = self._study, takes[0].head
        person, move = self.destination(old.session)
        lock(person.id)
        if not (same_person := old.enrolment in person.enrolment_ids):
            person = require_recordable(study, person.id, simulated=old.simulated)
        session = move.new_session
        if session in self._used_ids:  # These takes were recorded after the others had moved.
            session = _derived_id(session, takes[0].record.number)
        settings = old.settings if same_person else _with_added_repetitions(study, old.settings)
        head = SessionHead(
            **dict(old)
            | {
                "participant": person.id,
                "session": session,
                "enrolment": old.enrolment if same_person else person.enrolments[0].enrolment,
                "settings": _settings(study, settings, move.conditions.values()),
                "origins": (*old.origins, Origin(participant=old.participant, session=old.session)),
            }
        )
        records = {take.id: take.record for take in takes}
        if move.conditions or not same_person:
            records |= _reallocate(study, takes, head, move.conditions, moved, stay=same_person)
        new = [Take(records[t.id], head, t.setup, study, notes=t.notes) for t in takes]
        self._add_arrived(new)
        self._move_files(copy)
        # The journal comes last, as for any take.
        journal = JournalWriter(study.root / f"{new[0].folder}.jsonl", head)
        journal.append(*_entries(new))
        journal.close()
        if len(list_visible(study.root / new[0].folder)) > len(new) * len(head.settings.signals):
            # Files whose lines were lost have been dismissed where the session was.
            record_decisions(study, person.id, [Dismissal(damage=f"{session}/")])
        moved.takes += len(new)

    def _move_files(self, copy: list[Take]) -> None:
        """Each take's files go to where it is now, and any other files go with the first take."""
        root, arrivals = self._study.root, list(filter(None, map(self._arrival_of, copy)))
        first = arrivals[0]
        source = root / copy[0].folder
        with disk_errors(source):
            for old, new in zip(copy, arrivals, strict=True) if source.exists() else ():
                for before, now in zip(old.files, new.files, strict=True):
                    if (path := root / before.path).exists():
                        make_folder((root / now.path).parent)
                        if now.problem(root):
                            replace(path, root / now.path)
                        erase(path)
                    erase(cache_path(path))  # Or it might go to another owner than its take.
            if source.exists():
                merge_into(source, root / first.folder)
                sync_folder(root / first.folder)
            own = session_paths(source.parent, source.name)
            for path in self._named_after(source).difference(own):  # Such as SESSION.TextGrid.
                merge_into(path, root / f"{first.folder}{path.name.removeprefix(source.name)}")

    def _named_after(self, session: Path) -> set[Path]:
        """A folder is listed once, or moving all its sessions would take the square of the time."""
        if session.parent not in self._listings:
            listing = self._listings.setdefault(session.parent, defaultdict(set))
            for name in list_visible(session.parent):
                listing[name.partition(".")[0]].add(session.parent / name)
        return self._listings[session.parent].pop(session.name, set())


def _derived_id(session: str, *change: object) -> str:
    """Not random, so that two stations which make the same correction make the same session."""
    digest = hashlib.sha256(repr((session, change)).encode()).hexdigest()
    return f"{session.partition('-')[0]}-{digest[:10]}"


def _with_added_repetitions(study: Study, old: ProtocolSnapshot) -> ProtocolSnapshot:
    """The protocol may have more slots now than when the session was recorded."""
    now = ProtocolSnapshot.of(study.protocol).repetitions
    repetitions = {name: max(count, now.get(name, 0)) for name, count in old.repetitions.items()}
    return old.model_copy(update={"repetitions": repetitions})


def _settings(study: Study, old: ProtocolSnapshot, conditions: Iterable[str]) -> ProtocolSnapshot:
    repetitions, attributes, speech = dict(old.repetitions), dict(old.attributes), dict(old.speech)
    for name in conditions:
        study.protocol.require_condition(name)
        repetitions[name] = study.protocol.repetitions_in(name)
        attributes[name] = study.protocol.conditions[name].attributes
        speech[name] = study.protocol.speech_in(name)
    changes = {"repetitions": repetitions, "attributes": attributes, "speech": speech}
    return old.model_copy(update=changes)


def _reallocate(
    study: Study,
    takes: list[Take],
    head: SessionHead,
    conditions: dict[str, str],
    moved: MoveCounts,
    *,
    stay: bool,
) -> dict[str, TakeRecord]:
    """New records, by id, that displace no take. With `stay`, only `conditions` change slots."""
    current = read_index(study, head.participant).current(simulated=head.simulated)
    filled = {slot: take.choice for slot, take in current.items()}
    groups: dict[Slot, list[Take]] = defaultdict(list)
    records = {}
    for take in takes:
        if take.is_unprompted:  # It has no slot, and must not be given one.
            name = take.record.condition
            records[take.id] = _moved(take, head, condition=conditions.get(name, name))
        elif take.record.condition in conditions or not stay:
            groups[take.record.slot].append(take)
        elif take.usable:
            filled.setdefault(take.record.slot, take.choice)
    wanted = {
        slot: slot._replace(condition=conditions.get(slot.condition, slot.condition))
        for slot in groups
    }
    # Those whose own repetition is free go first, so that no other takes it.
    for old in sorted(groups, key=lambda slot: (wanted[slot] in filled, slot)):
        slot, shift, choice = wanted[old], 0, max(take.choice for take in groups[old])
        most = head.settings.repetitions[slot.condition]
        if any(take.usable for take in groups[old]) and (slot in filled or slot.repetition > most):
            others = (slot._replace(repetition=each) for each in range(1, most + 1))
            if free := next((each for each in others if each not in filled), None):
                slot, moved.renumbered = free, moved.renumbered + 1
            else:
                moved.spare += 1
        slot = slot._replace(repetition=(slot.repetition - 1) % most + 1)
        if slot in filled:
            shift = min(filled[slot], 0) - 1 - choice
        elif any(take.usable for take in groups[old]):
            filled[slot] = choice
        for take in groups[old]:
            records[take.id] = _moved(take, head, **slot._asdict(), choice=take.choice + shift)
    return records


def _moved(take: Take, head: SessionHead, condition: str, **update: object) -> TakeRecord:
    if head.settings.has_audio:
        update["flags"] = _flags_under(head.settings.speech.get(condition), take)
    return take.record.model_copy(update={"condition": condition, **update})


def _flags_under(speech: Speech | None, take: Take) -> tuple[str, ...]:
    """A spoken take that moves to a silent condition must not pass for a silent one."""
    flags, then = take.record.flags, take.head.settings
    was = then.speech.get(take.record.condition, "silent")
    if take.record.word in then.still_words:  # It is judged alike in every condition.
        return flags
    if (was, speech) == ("silent", "voiced"):  # So that a move back restores its flags.
        return take.verdict.in_mode("voiced").flags
    if speech != "silent" or was == "silent":
        return flags
    if "no_voice" in flags:
        return tuple(flag for flag in flags if flag != "no_voice")
    return tuple(dict.fromkeys((*flags, "voice")))


def _entries(takes: list[Take]) -> Iterator[Entry]:
    setup = None
    for take in takes:
        if take.setup and take.setup is not setup:
            yield (setup := take.setup)
        yield take.record
        yield from (note.model_copy(update={"take": take.aliases[-1]}) for note in take.notes)
