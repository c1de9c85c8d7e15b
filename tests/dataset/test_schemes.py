from collections import Counter
from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect import Row, open_dataset
from lipcmd_collect.dataset.schemes import SCHEMES, folds_of, scheme_named
from lipcmd_collect.dataset.split import split_rows
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.selection import one_fold
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import SplitRule
from lipcmd_collect.study.participants.enrolment import enrol
from tests.support.processes import cli, cli_json
from tests.support.studies import make_study, read_csv, record

PROTOCOL = Protocol(words=["help", "play"], conditions={"default": {}, "5cm": {"repetitions": 15}})
EVERY_NAME = [
    name + end for name in (*SCHEMES, "conditions-from-5cm") for end in ("", "+validation")
] + ["participants+all", "sessions+all", "conditions+all+validation"]


def rows_of(*people, protocol=PROTOCOL):
    """Six repetitions a session, as in the paper's five days."""
    return [
        Row(
            f"{id}/{slot}", id, slot.word, protocol.labels[slot.word], *slot[1:],
            f"s{(slot.repetition + 5) // 6:03}", 44100, 1, f"{id}/{slot}", False, (),
            f"{id}/{slot}", (),
        )
        for id in people
        for slot in protocol.slots
    ]  # fmt: skip


ROWS = rows_of("p01", "p02", "p03")


def folds(scheme, rows=ROWS):
    return {fold.name: fold for fold in folds_of(rows, PROTOCOL, scheme)}


def repetitions(rows):
    return [row.repetition for row in rows if row.sort_key[:3] == ("p01", 0, "default")]


@given(st.sampled_from(EVERY_NAME), st.sets(st.sampled_from(ROWS), max_size=60), st.integers(0, 40))
def test_no_fold_learns_from_a_test_take_or_tests_what_it_learned(scheme, lost, shots):
    rows = [row for row in ROWS if row not in lost]
    train, test = map(set, split_rows(rows, PROTOCOL.split))
    for whole in folds(scheme, rows).values():
        fold = whole.with_shots(shots)
        parts = [set(part) for part in (fold.train, fold.validation, fold.shots, fold.test)]
        assert not any(one & other for one, other in combinations(parts, 2))
        assert parts[0] and parts[0] | parts[1] | parts[2] <= train
        assert parts[3]
        assert parts[3] <= test or "+all" in scheme or scheme.startswith("conditions")
        assert bool(fold.validation) == scheme.endswith("+validation")


def test_the_schemes_are_frozen():
    """Worked out from the rule's text with sha256sum and sort."""
    assert repetitions(folds("paper")["paper"].test) == [4, 7, 11, 18, 25, 27]
    assert repetitions(folds("paper+validation")["paper"].validation) == [1, 6, 15, 16, 22, 28]
    assert repetitions(folds("participants")["p01"].first_shots(12)) == [23, 29, 19, 30, 5, 24]
    assert repetitions(folds("sizes")["size-6"].train) == sorted([23, 29, 19, 30, 5, 24])


def test_training_sizes_are_the_papers_and_nest():
    sizes = folds("sizes")
    assert list(sizes) == [f"size-{n}" for n in range(3, 25, 3)]
    assert [len(repetitions(fold.train)) for fold in sizes.values()] == list(range(3, 25, 3))
    assert all(set(small.train) < set(large.train) for small, large in pairwise(sizes.values()))
    assert sizes["size-24"].train == folds("paper")["paper"].train
    assert all(fold.test == folds("paper")["paper"].test for fold in sizes.values())


def test_a_held_out_participant_is_only_in_the_test_and_the_nested_shots():
    fold = folds("participants+validation")["p02"]
    assert {row.participant for row in fold.train + fold.validation} == {"p01", "p03"}
    assert {row.participant for row in fold.test + fold.shots} == {"p02"}
    assert set(fold.first_shots(1)) < set(fold.first_shots(6)) < set(fold.shots)
    assert set(Counter(row.word for row in fold.first_shots(6)).values()) == {6}
    assert set(Counter(row.sort_key[:3] for row in fold.first_shots(6)).values()) == {3}
    without_p03 = folds("participants", rows_of("p01", "p02"))["p02"]
    assert (without_p03.test, without_p03.shots) == (fold.test, fold.shots)


def test_all_of_a_left_out_person_is_tested_until_shots_are_taken_out():
    fold, fifth = folds("participants+all")["p02"], folds("participants")["p02"]
    assert set(fold.test) == {row for row in ROWS if row.participant == "p02"}
    assert (fold.train, fold.first_shots(3)) == (fifth.train, fifth.first_shots(3))
    assert set(fold.with_shots(3).test) == set(fold.test) - set(fold.first_shots(3))
    assert set(fold.with_shots(99).test) == set(fifth.test)


@pytest.mark.parametrize(
    ("recorded", "tests", "shots"), [(4, 4, 0), (6, 6, 0), (12, 6, 6), (50, 10, 40)]
)
def test_another_condition_tests_six_takes_a_word_and_adapts_on_the_rest(recorded, tests, shots):
    protocol = Protocol(words=["a", "b"], conditions={"near": {}, "far": {"repetitions": recorded}})
    near, far = made = folds_of(rows_of("p01", protocol=protocol), protocol, "conditions")
    assert (len(near.train), len(near.test), near.is_reference) == (2 * 24, 2 * 6, True)
    assert Counter(row.word for row in far.test) == {"a": tests, "b": tests}
    assert (len(far.shots), far.is_reference) == (2 * shots, False)
    assert one_fold(made, None).test == far.test


@given(st.integers(2, 12), st.sets(st.sampled_from(ROWS), max_size=60))
def test_k_fold_tests_each_take_once_in_even_shares(k, lost):
    rows = [row for row in ROWS if row not in lost]
    made = folds_of(rows, PROTOCOL, f"{k}-fold+validation", k_fold=True)
    assert sorted(row for fold in made for row in fold.test) == sorted(rows)
    assert all(sorted(fold.train + fold.validation + fold.test) == sorted(rows) for fold in made)
    for part in (0, 1, 2):  # In all, of a word, and of a person's word.
        counts = [Counter((row.word, row.participant)[:part] for row in f.test) for f in made]
        for group in counts[0]:
            assert max(c[group] for c in counts) - min(c[group] for c in counts) <= 1


@pytest.mark.parametrize("command", ["split", "train"])
def test_k_fold_is_for_the_benchmark_only(study, command):
    record(study)
    assert "only for `bench`" in cli(command, "--scheme", "kfold", study=study, status=2).stderr


def test_each_session_is_held_out_in_turn_but_never_an_only_one():
    once = [row._replace(session="s001") for row in rows_of("p04")]
    sessions = folds("sessions", ROWS + once)
    assert list(sessions) == [f"session-{n}" for n in range(1, 6)]
    first = sessions["session-1"]
    assert {row.session for row in first.test + first.shots} == {"s001"}
    assert {row.participant for row in first.train if row.session == "s001"} == {"p04"}
    assert "p04" not in {row.participant for row in first.test}


@pytest.mark.parametrize(
    ("scheme", "source", "other"),
    [("conditions", "default", "5cm"), ("Conditions-from-5cm", "5cm", "default")],
)
def test_one_condition_trains_and_each_is_tested(scheme, source, other):
    made = folds(scheme)
    assert {row.condition for fold in made.values() for row in fold.train} == {source}
    assert all({row.condition for row in fold.test} == {name} for name, fold in made.items())
    assert (made[source].shots, {row.condition for row in made[other].shots}) == ([], {other})


@pytest.mark.parametrize(
    ("scheme", "keep", "said"),
    [
        ("participants", lambda row: row.participant == "p01", "two participants"),
        ("sessions", lambda row: row.session == "s001", "two sessions"),
        ("conditions", lambda row: row.condition == "5cm", "two conditions"),
        ("participants+all", lambda row: row.participant == "p01", "two participants"),
        ("sizes", lambda row: row == ROWS[0], "no test takes"),
        ("paper+validation", lambda row: row in ROWS[2:4], "no validation takes"),
    ],
)
def test_an_empty_side_is_refused_with_a_remedy(scheme, keep, said):
    with pytest.raises(DataError, match=said):
        folds(scheme, list(filter(keep, ROWS)))


def test_a_mistyped_scheme_suggests_the_nearest():
    with pytest.raises(UsageError, match='Did you mean "participants"'):
        folds("participant")
    with pytest.raises(UsageError, match=r"paper may end in \+validation"):
        folds("paper+all")
    assert scheme_named("Sessions+validation+ALL", PROTOCOL) == "sessions+all+validation"


def test_split_writes_each_scheme_as_the_api_gives_it(study):
    rule = SplitRule(study.protocol.split)
    untested = next(
        slot
        for slot in study.protocol.slots
        if not (rule.is_test("p03", slot) or rule.is_validation("p03", slot))
    )
    for id, slots in {"p02": None, "p03": [untested]}.items():
        enrol(study, id, "release")
        record(study, id, slots)
    record(study)
    options = ("--scheme", "participants+validation", "--scheme", "sizes")
    assert "No fold for p03" in cli("split", *options, study=study).stdout
    result = cli_json("split", *options, study=study)[-1]
    assert [each["train"] for each in result["schemes"]["sizes"]] == [7, 13, 19, 25]
    release = study.releases / "mini-v1"
    for source, tables in {study.root: study.manifests, release: release / "data"}.items():
        table = read_csv(tables / "schemes/participants+validation.csv")
        for fold in open_dataset(source).folds("participants+validation"):
            parts = {"train": fold.train, "validation": fold.validation, "test": fold.test}
            for part, rows in {**parts, "shot-1": fold.first_shots(1)}.items():
                listed = [row["path"] for row in table if row[f"fold_{fold.name}"] == part]
                assert listed == [row.path for row in rows] != []


def test_a_schemes_table_never_goes_stale(study):
    record(study)
    cli("split", "--no-release", "--scheme", "sizes", study=study)
    (redone,) = record(study, slots=study.protocol.slots[:1], redo=True)
    cli("split", "--no-release", study=study)
    assert read_csv(study.manifests / "schemes/sizes.csv")[0]["path"] == redone.path


def test_status_shows_how_far_each_condition_has_come(study):
    study = make_study(study.root, extra="[conditions.near]\n[conditions.far]\nrepetitions = 2\n")
    record(study, slots=study.protocol.slots[:6])
    assert cli("status", study=study).stdout.splitlines()[-2:] == ["near: 5 of 15", "far: 1 of 6"]
