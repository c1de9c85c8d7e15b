"""One pass over the journals, which keeps only what the report draws."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.sides import StoredSides
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import TakeIndex, read_indexes, summarise

EXAMPLE_PEOPLE, EXAMPLE_WORDS = 3, 6
PICTURE_FIGURES = ("video_fps", "video_gap_seconds", "mouth_pixels", "brightness", "sharpness")


@dataclass
class SessionStatistics:
    id: str
    permanent_id: str
    participant: str
    began: str
    imported: bool
    outcomes: Counter[str] = field(default_factory=Counter)  # See `_outcome`.
    causes: Counter[str] = field(default_factory=Counter)
    conditions: dict[str, None] = field(default_factory=dict)
    tones_dbfs: list[float] = field(default_factory=list)
    picture: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class ParticipantStatistics:
    id: str
    consent: str | None
    sessions: list[SessionStatistics]  # Earliest first.
    by_word: Counter[str] = field(default_factory=Counter)  # Filled slots.
    by_condition: Counter[str] = field(default_factory=Counter)
    sides: Counter[tuple[str, bool]] = field(default_factory=Counter)  # By word, and if a test.
    flagged: int = 0


@dataclass
class FlaggedWord:
    takes: int = 0  # Current ones.
    open_slots: int = 0  # Those whose only takes show no movement.
    flags: Counter[str] = field(default_factory=Counter)
    people: Counter[str] = field(default_factory=Counter)


@dataclass
class StudyStatistics:
    simulated: bool
    people: list[ParticipantStatistics] = field(default_factory=list)
    lengths: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    movements: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    flagged: defaultdict[str, FlaggedWord] = field(default_factory=lambda: defaultdict(FlaggedWord))
    examples: dict[str, dict[str, Take]] = field(default_factory=dict)  # By participant and word.
    faulty: dict[str, Take] = field(default_factory=dict)  # An example of each reason and flag.
    damaged: int = 0  # Journals, or lines of them, that cannot be read.
    rehearsed: int = 0  # Simulated takes that were left out.

    @property
    def sessions(self) -> list[SessionStatistics]:
        return [session for person in self.people for session in person.sessions]

    @property
    def current(self) -> int:
        return sum(map(len, self.lengths.values()))


def study_statistics(study: Study) -> StudyStatistics:
    kinds = {False: StudyStatistics(False), True: StudyStatistics(True)}
    slots, sides = set(study.protocol.slots), StoredSides(study)

    def indexes() -> Iterator[tuple[Participant, TakeIndex]]:
        for participant, index in read_indexes(study):
            kinds[False].rehearsed += sum(take.head.simulated for take in index.takes)
            yield participant, index

    def add(participant: Participant, index: TakeIndex, simulated: bool) -> None:
        kind, current = kinds[simulated], index.current(simulated=simulated)
        prompted = (take for take in index.takes if not take.is_unprompted)
        takes = [take for take in prompted if take.head.simulated == simulated]
        kind.people.append(_person(study, participant, takes, current, slots, sides))
        kind.damaged += sum(damage.key not in index.dismissed for damage in index.damage)
        _measure(kind, list(current.values()))
        _count_flags(kind, takes, current)
        _pick_examples(kind, takes, list(current.values()))

    return kinds[summarise(indexes(), add)[0]]


def _person(
    study: Study,
    who: Participant,
    takes: list[Take],
    current: dict[Slot, Take],
    slots: set[Slot],
    sides: StoredSides,
) -> ParticipantStatistics:
    person = ParticipantStatistics(who.id, who.consent, _sessions(takes))
    rule = SplitRule(study.protocol.split)
    for slot, take in current.items():
        side = sides.of(take.record.sha256) or rule.side(who.id, slot)
        person.sides[slot.word, side == "test"] += 1
        person.flagged += bool(take.doubts)
        if slot in slots:
            person.by_word[slot.word] += 1
            person.by_condition[slot.condition] += 1
    return person


def _sessions(takes: list[Take]) -> list[SessionStatistics]:
    sessions: dict[str, SessionStatistics] = {}
    for take in takes:
        record, head = take.record, take.head
        if head.session not in sessions:
            imported = bool(take.setup and take.setup.device.end == "import")
            sessions[head.session] = SessionStatistics(
                head.session, head.ids[0], head.participant, record.time, imported
            )
        session = sessions[head.session]
        session.conditions[record.condition] = None
        session.outcomes[_outcome(take)] += 1
        session.causes.update(_faults(take))
        if take.review and not take.usable and record.status == "accepted":
            session.causes["redo" if take.review.action == "redo" else "review"] += 1
        if "tone_dbfs" in record.figures:
            session.tones_dbfs.append(record.figures["tone_dbfs"])
        for name in record.figures.keys() & PICTURE_FIGURES:
            session.picture[name].append(record.figures[name])
    return sorted(sessions.values(), key=lambda session: (session.began, session.id))


def _outcome(take: Take) -> str:
    if not take.counts:
        return "empty" if take.usable else "rejected"
    return "flagged" if take.doubts else "good"


def _faults(take: Take) -> list[str]:
    return [*take.record.reasons, *sorted(take.doubts)]


def _count_flags(kind: StudyStatistics, takes: list[Take], current: dict[Slot, Take]) -> None:
    empty = {take.record.slot: take for take in takes if _outcome(take) == "empty"}
    for slot, take in (empty | current).items():
        if take.doubts:
            word = kind.flagged[slot.word]
            word.takes += slot in current
            word.open_slots += slot not in current
            word.flags.update(sorted(take.doubts))
            word.people[take.head.participant] += 1


def _measure(kind: StudyStatistics, current: list[Take]) -> None:
    for take in current:
        word, figures = take.record.word, take.record.figures
        kind.lengths[word].append(take.seconds)
        if "movement_start_seconds" in figures and "movement_end_seconds" in figures:
            seconds = figures["movement_end_seconds"] - figures["movement_start_seconds"]
            kind.movements[word].append(seconds)


def _pick_examples(kind: StudyStatistics, takes: list[Take], current: list[Take]) -> None:
    for take in takes:
        for cause in _faults(take) if take.record.file else ():
            kind.faulty.setdefault(cause, take)
    if current and len(kind.examples) < EXAMPLE_PEOPLE:
        shown = {word for takes in kind.examples.values() for word in takes}
        best: dict[str, Take] = {}
        for take in sorted(current, key=lambda take: _preference(take, shown)):
            if len(best) < EXAMPLE_WORDS:
                best.setdefault(take.record.word, take)
        kind.examples[current[0].head.participant] = best


def _preference(take: Take, shown: set[str]) -> tuple[bool, int, int, int]:
    """The same words for everyone, so that people can be compared."""
    record = take.record
    return record.word not in shown, record.label, len(take.doubts), record.repetition
