"""A balanced order of conditions: each participant gets one row of a Latin square."""

from collections import Counter
from collections.abc import Sequence

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import journal_paths, read_head
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.records import SessionHead

Order = tuple[str, ...]


def latin_square(names: Sequence[str]) -> list[Order]:
    """Williams's: each name comes in each place, and after each other name, equally often.

    For an odd number of names, that takes a second square, which is the first one backwards.
    """
    count = len(names)
    first = [(at + 1) // 2 if at % 2 else -(at // 2) for at in range(count)]
    rows = [tuple(names[(each + shift) % count] for each in first) for shift in range(count)]
    return rows + [row[::-1] for row in rows] if count % 2 else rows


def balanced_order(study: Study, participant: str, *, simulated: bool) -> Order:
    """The one that they began with. Those who have none get the rarest, in order of enrolment."""
    names = list(study.protocol.conditions)
    people = [each for each in participants(study) if each.consent and each.enrolments]
    people = [each for each in people if simulated or not each.simulated]
    people.sort(key=lambda each: min(enrolment.time for enrolment in each.enrolments))
    orders = {each.id: _stored_order(study, each.id, simulated=simulated) for each in people}
    uses, rows = Counter(orders.values()), latin_square(names)
    for id in (id for id, order in orders.items() if not order):
        orders[id] = min(rows, key=uses.__getitem__)
        uses[orders[id]] += 1
    # The protocol may have gained or lost a condition since.
    return tuple(
        each for each in dict.fromkeys((*orders.get(participant, ()), *names)) if each in names
    )


def _stored_order(study: Study, participant: str, *, simulated: bool) -> Order:
    heads = map(read_head, journal_paths(study.takes_folder(participant)))
    ours = [each for each in heads if isinstance(each, SessionHead) and each.simulated == simulated]
    # A session that was moved here has more origins than their own, and was someone else's row.
    ours.sort(key=lambda head: len(head.origins))
    return next((head.condition_order for head in ours if head.condition_order), ())
