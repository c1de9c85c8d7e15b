"""All that can be wrong with a participant's folder, short of its WAV files' bytes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import is_system_file, list_visible, read_stored
from lipcmd_collect.names import name_problem
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.corrections.late_reviews import late_reviews
from lipcmd_collect.study.corrections.reassignment import undecided, unfinished
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import COPY_SUFFIX, has_whole_copy
from lipcmd_collect.study.participants.participant import Participant, unfinished_renaming
from lipcmd_collect.study.records import Withdrawal
from lipcmd_collect.study.take_index import Damage, TakeIndex, session_paths

SET_ASIDE = "Restore it from a backup, or go on without it: `lipcmd-collect validate --set-aside`."
_MEND = "Its closing copy is whole: `lipcmd-collect validate --set-aside` puts that in its place."
IMPORT_MARK = "unfinished-import"  # In a session's folder while it may hold many spare WAV files.

# A crash can strand one WAV, and tear the journal line of the one before.
_MAX_SPARE_FILES = 2


@dataclass(frozen=True)
class Problem:
    path: str
    message: str
    participant: str | None = None
    take: str | None = None  # The take that can be set aside to solve it,
    damage: str | None = None  # or the damage that can be dismissed,
    journal: Path | None = None  # or the journal that can be mended from its closing copy.

    @classmethod
    def of(cls, path: str, error: DataError) -> "Problem":
        return cls(path, f"{error.cause} {error.remedy}")


def remains(study: Study, participant: Participant) -> list[Path]:
    """What is still there, or there again, of someone who withdrew."""
    home = study.recordings / participant.id
    kept = {*home.glob("withdrawal-*.json"), *home.glob("renaming-*.json")}
    own = sorted(set(home.iterdir()) - kept)
    copies = sorted({copy for stone in participant.all(Withdrawal) for copy in stone.copies})
    return own + [path for copy in copies if (path := study.recordings / copy).exists()]


def withdrawal_problems(study: Study, participant: Participant) -> Iterator[Problem]:
    if left := [path for path in remains(study, participant) if _is_personal(path)]:
        yield Problem(
            study.relative(left[0]),
            f"{participant.id} has withdrawn, but files of theirs are here. Nothing uses them. "
            f"Erase them: `lipcmd-collect participant withdraw {participant.id}`.",
        )


def _is_personal(path: Path) -> bool:
    if path.is_dir():
        return any(map(_is_personal, path.iterdir()))
    return not (is_system_file(path.name) or path.name.startswith("review-"))


def index_problems(study: Study, participant: Participant, index: TakeIndex) -> Iterator[Problem]:
    for damage in () if name_problem(participant.id) else open_damage(study, index):
        path, journal = study.relative(damage.path), damage.path.with_suffix(".jsonl")
        if _can_be_mended(journal):
            yield Problem(path, f"{damage.message} {_MEND}", participant.id, journal=journal)
        else:
            yield Problem(path, f"{damage.message} {SET_ASIDE}", participant.id, damage=damage.key)
    yield from _misplaced_sessions(study, participant, index)
    for take in index.takes:
        record = take.record
        as_listed = take.head.settings.words[record.label : record.label + 1] == (record.word,)
        if not (as_listed and record.file) and take.usable:
            message = f"The journal's record of this take contradicts itself. {SET_ASIDE}"
            yield Problem(
                take.path or f"recordings/{participant.id}", message, participant.id, take.id
            )


def _can_be_mended(journal: Path) -> bool:
    if not has_whole_copy(journal):
        return False
    copy = journal.with_suffix(COPY_SUFFIX).read_bytes()
    present = read_stored(journal) if journal.exists() else b""
    # A copy that was itself cut at the end of a line has fewer lines than its journal.
    return copy != present and copy.count(b'"crc"') >= present.count(b'"crc"')


def open_damage(study: Study, index: TakeIndex) -> list[Damage]:
    found = (*index.damage, *_lost_journals(study, index))
    return [damage for damage in found if damage.key not in index.dismissed]


def index_notices(study: Study, index: TakeIndex) -> Iterator[str]:
    if slots := _recorded_twice(index):
        yield (
            f"{index.participant} has {len(slots):,} slot{'s' * (len(slots) > 1)} recorded on two "
            f"stations: {study.protocol.name_slots(slots)}. Both takes are kept, and "
            "every station uses the same one."
        )
    for session in _left_sessions(study, index):
        if not (undecided(index, session) or unfinished(study, index, session)):
            yield (
                f"{index.participant} has an old copy of {session}, which was reassigned. Nothing "
                f"uses it, and `lipcmd-collect reassign {session}` removes it."
            )


def _recorded_twice(index: TakeIndex) -> list[Slot]:
    """Attempts count up within a slot, so two with one number were made unaware of each other."""
    if len(index.sessions) < 2:
        return []
    sessions: dict[tuple[str, str, int, int], str] = {}
    twice = set()
    for take in (each for each in index.takes if not (each.head.origins or each.head.simulated)):
        record, session = take.record, take.head.session
        key = (record.word, record.condition, record.repetition, record.attempt)
        if sessions.setdefault(key, session) != session:
            twice.add(record.slot)
    usable: dict[Slot, set[str]] = defaultdict(set)
    for take in index.takes if twice else ():
        if take.usable:
            usable[take.record.slot].add(take.head.session)
    return sorted(slot for slot in twice if len(usable[slot]) > 1)


def _left_sessions(study: Study, index: TakeIndex) -> list[str]:
    folder = study.takes_folder(index.participant)
    moved = sorted({move.session for move in index.moves})
    return [each for each in moved if any(path.exists() for path in session_paths(folder, each))]


def _misplaced_sessions(
    study: Study, participant: Participant, index: TakeIndex
) -> Iterator[Problem]:
    def journal(session: str) -> str:
        return study.relative(study.takes_folder(participant.id) / f"{session}.jsonl")

    renamings, enrolments = participant.renamed, participant.enrolment_ids
    for head in {take.head.session: take.head for take in index.takes}.values():
        if renaming := renamings.get(head.enrolment):
            yield Problem.of(journal(head.session), unfinished_renaming(participant.id, renaming))
        elif (enrolments or renamings) and head.enrolment not in enrolments:
            yield Problem(
                journal(head.session),
                f"This session is of another enrolment as {participant.id}. Copy that whole folder "
                "from its station, or say whose the session is: "
                f"`lipcmd-collect reassign {head.session} --participant ID`.",
            )
    for session in _left_sessions(study, index):
        if undecided(index, session) or unfinished(study, index, session):
            yield Problem(
                journal(session),
                "This session was reassigned, but some of its takes have not moved yet. "
                f"Finish with `lipcmd-collect reassign {session}`.",
            )
    for move, _ in late_reviews(study, index):
        yield Problem(
            journal(move.session),
            "This session was reassigned, and another station has reviewed it as it was. "
            f"Apply those reviews with `lipcmd-collect reassign {move.session}`.",
        )


def _lost_journals(study: Study, index: TakeIndex) -> Iterator[Damage]:
    """Takes whose journal has gone, or was replaced by an older copy of itself."""
    folder = study.takes_folder(index.participant)
    recorded: dict[str, set[str | None]] = defaultdict(set)
    for take in index.takes:
        recorded[take.head.session].add(take.record.file)
    explained = {each.path.stem for each in index.damage} | {each.session for each in index.moves}
    for session in (name for name in list_visible(folder) if name not in explained):
        unknown = set(list_visible(folder / session)) - recorded[session]
        spare = sum(name.endswith(".wav") for name in unknown)
        if spare > _MAX_SPARE_FILES and IMPORT_MARK not in unknown:
            message = (
                f"{spare} WAV files here are in no journal: {session}.jsonl is lost or cut short."
            )
            yield Damage(f"{session}/", folder / session, message)
