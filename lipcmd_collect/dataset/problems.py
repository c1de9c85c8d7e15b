"""All that can be wrong with a study's folders, short of the bytes of the takes' files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.files.disk import is_system_file
from lipcmd_collect.names import counted, name_problem
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.corrections.moves import Moves
from lipcmd_collect.study.damage import SET_ASIDE, can_restore_from_copy, open_damage
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.consent import describe_consent
from lipcmd_collect.study.participants.participant import Participant, unfinished_renaming
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_cache import CACHE_SUFFIX
from lipcmd_collect.study.take_index import TakeIndex
from lipcmd_collect.study.withdrawal.plan import files_of
from lipcmd_collect.study.withdrawal.tombstones import Tombstones

_RESTORE = (
    "Its backup copy is intact: `lipcmd-collect validate --set-aside` puts that in its place."
)


@dataclass(frozen=True)
class Problem:
    path: str
    message: str
    participant: str | None = None
    take: str | None = None  # The id or path of the take that can be set aside to solve it,
    damage: str | None = None  # or the damage that can be dismissed,
    journal: Path | None = None  # or the journal that can be restored from its closing copy.


def withdrawal_problems(study: Study, participant: Participant) -> Iterator[Problem]:
    own, copies = files_of(study, participant, Provenance.of_withdrawn(participant).sessions)
    if left := [path for path in (*own, *copies) if _is_personal(path)]:
        yield Problem(
            study.relative(left[0]),
            f"{participant.id} has withdrawn, but files of theirs are here. Nothing uses them. "
            f"Erase them: `lipcmd-collect participant withdraw {participant.id}`.",
        )


def withdrawn_copy_problems(
    study: Study, tombstones: Tombstones, index: TakeIndex
) -> Iterator[Problem]:
    for owner, takes in tombstones.copies_among(index.takes, study.root).items():
        yield Problem(
            f"{takes[0].path}",
            f"{owner} has withdrawn, but {counted(len(takes), 'recording')} of theirs came in "
            f"again as {index.participant}. "
            f"Erase them: `lipcmd-collect participant withdraw {owner}`.",
        )


def index_problems(study: Study, participant: Participant, index: TakeIndex) -> Iterator[Problem]:
    for damage in () if name_problem(participant.id) else open_damage(study, index):
        path, journal = study.relative(damage.path), damage.path.with_suffix(".jsonl")
        if can_restore_from_copy(journal):
            yield Problem(path, f"{damage.message} {_RESTORE}", participant.id, journal=journal)
        else:
            yield Problem(path, f"{damage.message} {SET_ASIDE}", participant.id, damage=damage.key)
    renamings, enrolments = participant.renamed, participant.enrolment_ids
    for take in {take.head.session: take for take in index.takes}.values():
        if renaming := renamings.get(take.head.enrolment):
            yield _of_session(take, unfinished_renaming(participant.id, renaming).one_line)
        elif (enrolments or renamings) and take.head.enrolment not in enrolments:
            yield _of_session(
                take,
                f"This session is of another enrolment as {participant.id}. Copy that whole folder "
                "from its station, or say whose the session is: "
                f"`lipcmd-collect reassign {take.head.session} --participant ID`.",
            )
    for take in index.takes:
        record, settings = take.record, take.head.settings
        as_listed = settings.words[record.label : record.label + 1] == (record.word,)
        if (
            not (as_listed and record.file and tuple(record.more_signals) == settings.signals[1:])
            and take.usable
        ):
            message = f"The journal's record of this take contradicts itself. {SET_ASIDE}"
            yield Problem(take.path or take.folder, message, participant.id, take.aliases[-1])


def move_problems(moves: Moves) -> Iterator[Problem]:
    for takes in filter(moves.not_arrived, moves.old_copies()):
        yield _of_session(
            takes[0],
            "This session was reassigned, but some of its takes have not moved yet. "
            f"Finish with `lipcmd-collect reassign {takes[0].head.session}`.",
        )
    for take in {take.head.session: take for take, _ in moves.late_reviews()}.values():
        yield _of_session(
            take,
            "This session was reassigned, and another station has reviewed it as it was. "
            f"Apply those reviews with `lipcmd-collect reassign {take.head.session}`.",
        )
    usable = ([take for take in takes if take.usable] for takes in moves.arrived.values())
    for first, second in {two[1].head.session: two[:2] for two in usable if two[1:]}.values():
        yield _of_session(
            second,
            f"Two stations reassigned one session differently: it is also {first.head.session} of "
            f"{first.head.participant}. Reject the wrong one: `lipcmd-collect reject SESSION`.",
        )


def move_notices(moves: Moves) -> Iterator[str]:
    for head in (takes[0].head for takes in moves.old_copies() if not moves.not_arrived(takes)):
        yield (
            f"{head.participant} has an old copy of {head.session}, which was reassigned. Nothing "
            f"uses it, and `lipcmd-collect reassign {head.session}` removes it."
        )


def consent_notices(person: Participant) -> Iterator[str]:
    if len(person.consents) > 1 and not person.fault:
        yield (
            f"Two stations changed the consent of {person.id}, each unaware of the other. The more "
            f"private answer holds: {describe_consent(person.consent, person.covers)}. Ask them, "
            f"then settle it with `lipcmd-collect participant consent {person.id} LEVEL`."
        )


def index_notices(study: Study, index: TakeIndex) -> Iterator[str]:
    if slots := _recorded_twice(index):
        yield (
            f"{index.participant} has {counted(len(slots), 'slot')} recorded on two stations: "
            f"{study.protocol.name_slots(slots)}. Both takes are kept, and every station uses "
            "the same one."
        )


def _of_session(take: Take, message: str) -> Problem:
    return Problem(f"{take.folder}.jsonl", message)


def _is_personal(path: Path) -> bool:
    if path.is_dir():
        return any(map(_is_personal, path.iterdir()))
    if path.suffix == CACHE_SUFFIX:
        return True
    return not (is_system_file(path.name) or path.name.startswith("review-"))


def _recorded_twice(index: TakeIndex) -> list[Slot]:
    """Attempts count up within a slot, so two with one number were made unaware of each other."""
    if len(index.sessions) < 2:
        return []
    attempts: dict[tuple[Slot, int], set[str]] = defaultdict(set)
    usable: dict[Slot, set[str]] = defaultdict(set)
    for take in index.takes:
        if take.head.origins or take.head.simulated or take.is_unprompted:
            continue
        slot = take.record.slot
        attempts[slot, take.record.attempt].add(take.head.session)
        if take.usable:
            usable[slot].add(take.head.session)
    return sorted(
        {slot for (slot, _), found in attempts.items() if min(len(found), len(usable[slot])) > 1}
    )


def still_notice(slots: int) -> str:
    return (
        f"Open, because nothing moved in the takes: {counted(slots, 'slot')}. The next session "
        "asks again. If the lips did move, `restore` those takes (`review --flag still` lists "
        "them), or put `movement = false` under [checks] in the protocol."
    )
