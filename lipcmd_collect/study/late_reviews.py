"""Reviews that a station made of takes which another station had reassigned."""

from collections.abc import Iterator
from functools import cache, partial

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.ledger import Ledger, read_ledger
from lipcmd_collect.study.participants import writing
from lipcmd_collect.study.person import read_participant
from lipcmd_collect.study.records import Reassignment, Review
from lipcmd_collect.study.reviews import record_decisions


def late_reviews(study: Study, ledger: Ledger) -> Iterator[tuple[Reassignment, list[Review]]]:
    """Each move, with the reviews of its takes that their new place does not have."""
    latest = {review.take: review for review in ledger.reviews}
    ledger_of = cache(partial(read_ledger, study))
    for move in {each.new_session: each for each in ledger.moves}.values():
        reviews = [review for take, review in latest.items() if move.new_id(take)]
        if reviews and not read_participant(study.recordings / move.participant).withdrawn:
            there = {
                (r.take, r.action, r.earlier_choice) for r in ledger_of(move.participant).reviews
            }
            if late := [
                r for r in reviews if (move.new_id(r.take), r.action, r.choice) not in there
            ]:
                yield move, late


def pass_on_reviews(study: Study, owner: str) -> int:
    """Repeat them where the takes are now, however often those have moved, and count them."""
    passed = 0
    for move, reviews in list(late_reviews(study, read_ledger(study, owner))):
        with writing(study, move.participant):
            there = read_ledger(study, move.participant)
            choices = [*(t.choice for t in there.takes), *(r.choice for r in there.reviews)]
            # Above all that was chosen there, and in their own order.
            shift = max(choices, default=0) + 1 - min(review.choice for review in reviews)
            repeated = [move.repeat(review, review.choice + shift) for review in reviews]
            record_decisions(study, move.participant, repeated)
        passed += len(reviews)
        if any(on.session == move.new_session for on in there.moves):
            pass_on_reviews(study, move.participant)
    return passed
