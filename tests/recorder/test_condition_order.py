from collections import Counter
from itertools import pairwise

import pytest

from lipcmd_collect.recorder.condition_order import balanced_order, latin_square
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli
from tests.support.studies import edit_protocol, make_study

BALANCED = '[session]\ncondition_order = "balanced"\n' + "".join(
    f"[conditions.{c}]\n" for c in "abcd"
)


@pytest.mark.parametrize("count", range(2, 9))
def test_each_condition_comes_in_each_place_and_after_each_other_equally_often(count):
    rows = latin_square("abcdefgh"[:count])
    places = Counter(each for row in rows for each in enumerate(row))
    pairs = Counter(pair for row in rows for pair in pairwise(row))
    assert (len(places), len(set(places.values()))) == (count**2, 1)
    assert (len(pairs), len(set(pairs.values()))) == (count * (count - 1), 1)


def test_participants_get_a_row_each_and_keep_it_whatever_happens_to_the_others(tmp_path):
    simulate(study := make_study(tmp_path, ["a"], 1, extra=BALANCED), 4)
    orders = [
        tuple(dict.fromkeys(take.record.condition for take in read_index(study, f"sim0{n}").takes))
        for n in range(1, 5)
    ]
    assert orders == latin_square("abcd")
    cli(
        "reassign",
        read_index(study, "sim01").sessions[0].session,
        "--participant",
        "sim03",
        study=study,
    )
    assert balanced_order(study, "sim03", simulated=True) == orders[2]
    cli("participant", "withdraw", "sim02", "--yes", study=study)
    cli("participant", "rename", "sim04", "abc", study=study)
    enrol(study, "zed", "record")
    assert balanced_order(study, "zed", simulated=True) == orders[1]
    study = edit_protocol(study, "[conditions.a]", "[conditions.e]\n[conditions.a]")
    assert balanced_order(study, "abc", simulated=True) == (*orders[3], "e")
