"""Correcting whose a session is, its condition, or a participant's id."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from lipcmd_collect.dataset.problems import SET_ASIDE, open_damage
from lipcmd_collect.dataset.pruning import TableFilter
from lipcmd_collect.dataset.release.history import releases_holding
from lipcmd_collect.dataset.release.layout import protocol_of
from lipcmd_collect.errors import DataError, UsageError, suggest
from lipcmd_collect.files.disk import erase
from lipcmd_collect.study.corrections import reassignment
from lipcmd_collect.study.corrections.late_reviews import pass_on_reviews
from lipcmd_collect.study.corrections.reviews import find_session, session_named
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import (
    find_participant,
    participant_lock,
    participants,
    require_current_id,
    require_free_id,
    require_recordable,
)
from lipcmd_collect.study.participants.participant import (
    Participant,
    read_participant,
    write_record,
)
from lipcmd_collect.study.provenance import share_outputs
from lipcmd_collect.study.records import ConsentLevel, Renaming, Withdrawal
from lipcmd_collect.study.take_index import Take, TakeIndex, read_index


@dataclass(frozen=True)
class Reassigned:
    session: str  # Its new id.
    participant: str
    consent: ConsentLevel | None
    moved: reassignment.Moved
    releases: list[str]  # Those that may hold the session as it was.
    reviews: int  # Those that another station had made of it as it was.


def reassign(
    study: Study,
    reference: str,
    participant: str | None = None,
    condition: str | None = None,
    was: str | None = None,
) -> Reassigned:
    """With no participant and no condition, finish a reassignment that is on the record."""
    session = session_named(reference)
    owner = _owner(study, session)
    earlier = [move for move in read_index(study, owner).moves if move.session == session]
    target = participant or (earlier[-1].participant if earlier else owner)
    find_participant(study, target)
    with _holding(study, {owner, target, *(move.participant for move in earlier)}):
        index = read_index(study, owner)
        if takes := reassignment.undecided(index, session):
            conditions = _conditions(study, takes, condition, was)
            if earlier and not (participant or condition):
                conditions = earlier[-1].conditions
            person = require_recordable(study, target, simulated=takes[0].head.simulated)
            if (
                target == owner
                and not conditions
                and takes[0].head.enrolment in person.enrolment_ids
            ):
                raise UsageError(
                    f"{session} is of {owner}, and this would change nothing.",
                    "Give another --participant or another --condition.",
                )
            _refuse_damage(study, index, {session})
            reassignment.decide(study, takes, owner, target, conditions)
        elif not earlier:
            raise DataError(f"{session} has no take that can be read.", SET_ASIDE)
        elif target != (move := earlier[-1]).participant or (
            condition and condition not in move.conditions.values()
        ):
            raise UsageError(
                f"{session} was reassigned before: it is {move.new_session} of {move.participant}.",
                f"Finish that with `lipcmd-collect reassign {session}`, then reassign the new one.",
            )
        moved, releases = _carry_out(study, owner, target, [session])
    move = max(
        (move for move in read_index(study, owner).moves if move.session == session),
        key=lambda move: move.last,
    )
    consent = read_participant(study.recordings / target).consent
    reviews = pass_on_reviews(study, owner)
    return Reassigned(move.new_session, target, consent, moved, releases, reviews)


def rename(study: Study, old_id: str, new_id: str, enrolment: str | None = None) -> int:
    """Give a person another id, in every protocol, and count the takes that moved."""
    find_participant(study, old_id)
    if not any(each.new_id == new_id for each in _read(study, old_id).renamings.values()):
        require_free_id(study, new_id)
    with _holding(study, {old_id, new_id}):
        renaming = _renaming(study, _read(study, old_id), new_id, enrolment)
        left = _read(study, old_id).left_behind
        records = {
            name: each for name, each in left.items() if each.enrolment in renaming.enrolments
        }
        withdrawn = _read(study, new_id).withdrawn
        for name, record in records.items():
            if isinstance(record, Withdrawal) or not withdrawn:
                mark = name.removesuffix(".json").partition("-")[2]
                renamed = record.model_copy(update={"participant": new_id})
                write_record(study.recordings / new_id, renamed, mark)
        takes = sum(_move_all(each, old_id, renaming) for each in study.with_takes_of(old_id))
        for name in records:
            erase(study.recordings / old_id / name)
    for opened in study.with_takes_of(old_id):
        pass_on_reviews(opened, old_id)
    return takes


def _read(study: Study, participant_id: str) -> Participant:
    return read_participant(study.recordings / participant_id)


@contextmanager
def _holding(study: Study, ids: Collection[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for id in sorted({id.lower() for id in ids}):
            stack.enter_context(participant_lock(study, id))
        yield


def _owner(study: Study, session: str) -> str:
    owners = find_session(study, session) or [
        each.id
        for each in participants(study, vacated=True)
        if any(move.session == session for move in read_index(study, each.id).moves)
    ]
    if not owners:
        raise UsageError(
            f'"{study.name}" has no session "{session}".', "`lipcmd-collect sessions` lists them."
        )
    if len(owners) > 1:
        raise DataError(
            f"{session} is in the folders of {' and '.join(owners)}.",
            "`lipcmd-collect validate` says how to put that right first.",
        )
    return owners[0]


def _conditions(
    study: Study, takes: list[Take], condition: str | None, was: str | None
) -> dict[str, str]:
    if condition is None:
        if was:
            raise UsageError("--was needs --condition.", "Say what that condition should be.")
        return {}
    study.protocol.require_condition(condition)
    recorded = list(dict.fromkeys(take.record.condition for take in takes))
    if was is None and len(recorded) > 1:
        raise UsageError(
            f"The session has takes of several conditions: {', '.join(recorded)}.",
            "Name the wrong one with --was.",
        )
    if was and was not in recorded:
        raise UsageError(f'The session has no take of "{was}".', suggest(was, recorded))
    return {} if condition == (old := was or recorded[0]) else {old: condition}


def _refuse_damage(study: Study, index: TakeIndex, sessions: Collection[str]) -> None:
    for damage in open_damage(study, index):
        if damage.path.stem in sessions:
            raise DataError(f"{study.relative(damage.path)}: {damage.message}", SET_ASIDE)


def _carry_out(
    study: Study, owner: str, target: str, sessions: Collection[str]
) -> tuple[reassignment.Moved, list[str]]:
    names = (name for name, _ in releases_holding(study, owner))
    releases = [name for name in names if protocol_of(name) == study.name]
    share_outputs(study.root, owner, target)
    TableFilter(sessions=sessions).prune(study)
    return reassignment.carry_out(study, owner, sessions, releases), releases


def _renaming(study: Study, old: Participant, new_id: str, enrolment: str | None) -> Renaming:
    """The renaming that is on the record, or a new one, put there."""
    for earlier in old.renamings.values():
        if earlier.new_id == new_id and enrolment in (None, *earlier.enrolments):
            return earlier
    require_current_id(old)
    require_free_id(study, new_id)
    if old.withdrawn:
        raise UsageError(f"{old.id} has withdrawn.", "If they return, enrol them under a new id.")
    if old.unreadable:
        raise DataError(
            f"{old.unreadable[0].name} of {old.id} is damaged.",
            f"First run `lipcmd-collect participant repair {old.id} --consent record|release`.",
        )
    chosen = [group for group in old.people if enrolment in (None, *group)]
    if enrolment and not chosen:
        raise UsageError(
            f'{old.id} has no enrolment "{enrolment}".', suggest(enrolment, old.enrolment_ids)
        )
    if old.fault and (len(chosen) != 1 or len(old.people) == 1):
        raise old.fault
    for opened in study.with_takes_of(old.id):
        index = read_index(opened, old.id)
        _refuse_damage(opened, index, [each.path.stem for each in open_damage(opened, index)])
    first, *others = sorted(chosen[0])
    renaming = Renaming(participant=old.id, enrolment=first, same_as=tuple(others), new_id=new_id)
    write_record(study.recordings / old.id, renaming, first)
    return renaming


def _move_all(study: Study, old_id: str, renaming: Renaming) -> int:
    index = read_index(study, old_id)
    takes = (*index.takes, *index.left_behind)
    sessions = {each.head.session for each in takes if each.head.enrolment in renaming.enrolments}
    # A session that was reassigned to someone else is not theirs.
    sessions -= {move.session for move in index.moves if move.participant != renaming.new_id}
    _refuse_damage(study, index, sessions)
    for session in sorted(sessions):
        if undecided := reassignment.undecided(index, session):
            reassignment.decide(study, undecided, old_id, renaming.new_id, {})
    return _carry_out(study, old_id, renaming.new_id, sorted(sessions))[0].takes
