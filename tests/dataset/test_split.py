import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.protocol.model import Slot, SplitSettings
from lipcmd_collect.protocol.split_rule import SplitRule


def held_out(seed, participant, word, condition, fraction, repetitions):
    rule = SplitRule(SplitSettings(seed=seed, test_fraction=fraction))
    return [
        n for n in range(1, repetitions + 1) if rule.is_test(participant, Slot(word, condition, n))
    ]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ((2023, "p01", "help", "default", 0.2, 30), [4, 7, 11, 18, 25, 27]),
        ((2023, "p02", "help", "default", 0.2, 30), [3, 10, 12, 16, 25, 26]),
        ((7, "p01", "café", "5cm", 0.2, 30), [2, 6, 12, 16, 23, 30]),
        ((7, "p01", "cafe\u0301", "5cm", 0.2, 30), [2, 6, 12, 16, 23, 30]),
        ((2023, "p01", "help", "default", 0.2, 17), [4, 7, 11]),
        ((2023, "p01", "help", "default", 0.25, 12), [4, 7, 10]),
    ],
)
def test_the_rule_gives_its_published_vectors(case, expected):
    assert held_out(*case) == expected


@given(st.integers(), st.text(max_size=8), st.integers(1, 99))
def test_whole_blocks_reach_the_fraction_exactly(seed, word, percent):
    assert len(held_out(seed, "p01", word, "default", percent / 100, 100)) == percent
