"""Reviews that a station made of takes which another station had reassigned."""

from collections.abc import Iterator
from functools import cache, partial

from lipcmd_collect.study.corrections.reviews import record_decisions
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participant_lock
from lipcmd_collect.study.records import Reassignment, Review
from lipcmd_collect.study.take_index import TakeIndex, read_index


def late_reviews(study: Study, index: TakeIndex) -> Iterator[tuple[Reassignment, list[Review]]]:
    """Each move, with the reviews of its takes that their new place does not have."""
    latest = {review.take: review for review in index.reviews}
    index_of = cache(partial(read_index, study))
    for move in {each.new_session: each for each in index.moves}.values():
        reviews = [review for take, review in latest.items() if move.new_id(take)]
        if reviews and _has_had(there := index_of(move.participant), move.new_session):
            known = {(each.take, each.action, each.earlier_choice) for each in there.reviews}
            if late := [
                r for r in reviews if (move.new_id(r.take), r.action, r.choice) not in known
            ]:
                yield move, late


def pass_on_reviews(study: Study, owner: str) -> int:
    """Repeat them where the takes are now, however often those have moved, and count them."""
    passed = 0
    for move, reviews in list(late_reviews(study, read_index(study, owner))):
        with participant_lock(study, move.participant):
            there = read_index(study, move.participant)
            choices = [*(t.choice for t in there.takes), *(r.choice for r in there.reviews)]
            # Above all that was chosen there, and in their own order.
            shift = max(choices, default=0) + 1 - min(review.choice for review in reviews)
            repeated = [move.repeat(review, review.choice + shift) for review in reviews]
            record_decisions(study, move.participant, repeated)
        passed += len(reviews)
        if any(on.session == move.new_session for on in there.moves):
            pass_on_reviews(study, move.participant)
    return passed


def _has_had(index: TakeIndex, session: str) -> bool:
    """Not if it has yet to arrive, or was erased."""
    return any(each.session == session for each in index.sessions) or any(
        move.session == session for move in index.moves
    )
