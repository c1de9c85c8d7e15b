from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.protocol.model import Protocol, Slot
from lipcmd_collect.recorder.schedule import schedule, separate_repeats


def protocol(words, repetitions):
    return Protocol(words=[f"w{n}" for n in range(words)], repetitions=repetitions)


@given(st.integers(2, 12), st.integers(1, 12), st.text(max_size=5))
def test_every_word_comes_once_a_round_and_never_twice_running(words, repetitions, participant):
    order = schedule(design := protocol(words, repetitions), participant)
    assert sorted(order) == sorted(design.slots)
    assert [slot.repetition for slot in order] == sorted(slot.repetition for slot in order)
    assert all(a.word != b.word for a, b in pairwise(order))
    assert list(separate_repeats(order)) == order


def test_each_participant_has_an_order_of_their_own_that_more_repetitions_only_extend():
    order = schedule(protocol(10, 3), "p01")
    assert order != schedule(protocol(10, 3), "p02")
    assert order == schedule(protocol(10, 5), "p01")[:30]


def test_gaps_do_not_bring_a_word_twice_running():
    slots = [Slot(word, "default", n) for n, word in enumerate("aabcc")]
    assert "".join(slot.word for slot in separate_repeats(slots[:4])) == "abac"
    assert sorted(separate_repeats(slots)) == slots
