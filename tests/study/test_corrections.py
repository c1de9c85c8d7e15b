import shutil
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study import take_index
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.corrections.rename import rename
from lipcmd_collect.study.corrections.reviews import find_takes, review
from lipcmd_collect.study.participants.enrolment import (
    change_consent,
    enrol,
    participants,
    require_consent,
)
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index, read_indexes
from tests.support.interrupt import interrupted_copies
from tests.support.processes import cli, cli_json
from tests.support.studies import (
    audio,
    audio_of,
    copy_of,
    edit_protocol,
    make_study,
    merge,
    record,
    tone,
)

CONDITIONS = "[conditions.near]\n[conditions.far]\nrepetitions = 2\nattributes = { cm = 5 }"


def helps(*repetitions, condition="default"):
    return [Slot("help", condition, n) for n in repetitions]


def current(study):
    """Each filled slot's audio, in a study that is valid."""
    found = validate(study)
    assert found.problems == []
    return {(r.participant, r.condition, r.repetition): r.sha256 for r in found.rows}


@pytest.fixture
def wrong(study):
    """Three takes of p02, recorded as p01."""
    enrol(study, "p02", "record")
    return record(study, slots=helps(1, 2, 3))


def as_p02(takes):
    return {("p02", "default", take.record.repetition): take.files[0].sha256 for take in takes}


def test_a_session_moves_with_its_audio_and_reviews_and_its_history(study, wrong):
    review(study, [wrong[2]], "reject")
    audio = audio_of(study, "p01")
    enrol(study, "p03", "record")
    others = record(study, "p03", helps(1, 2, 3, 4, 5))
    cli("split", "--no-release", "--scheme", "sizes", study=study)
    (done,) = cli_json("reassign", wrong[0].path, "--participant", "p02", study=study)
    assert (done["takes"], done["consent"]) == (3, "record")
    assert (audio_of(study, "p01"), audio_of(study, "p02")) == (set(), audio)
    review(study, others, "reject")
    assert current(study) == as_p02(wrong[:2])
    for table in ("manifest.csv", "schemes/sizes.csv"):
        assert wrong[0].head.session not in (study.manifests / table).read_text()
    assert f"was {wrong[0].head.session} of p01" in cli("sessions", study=study).stdout


def test_it_takes_repetitions_that_were_added_after_it_was_recorded(study, wrong):
    record(study, "p02", helps(1, 2, 3, 4, 5))
    study = edit_protocol(study, "repetitions = 5", "repetitions = 8")
    moved = reassign(study, wrong[0].id, "p02").moved
    assert (moved.renumbered, moved.spare, len(current(study))) == (3, 0, 8)


def test_it_takes_free_repetitions_and_never_displaces_a_take(study, wrong):
    own = record(study, "p02", helps(1, 2, 3, 5), flags=("voice",))
    moved = reassign(study, wrong[0].id, "p02").moved
    assert (moved.renumbered, moved.spare) == (1, 2)
    assert current(study) == as_p02(own) | {("p02", "default", 4): wrong[0].files[0].sha256}
    spare = next(t for t in read_index(study, "p02").takes if t.choice < 0)
    assert "is current" in cli("restore", spare.id, study=study).stdout
    assert current(study)["p02", "default", 2] == wrong[1].files[0].sha256


def test_a_spare_never_displaces_an_earlier_spare_that_became_current(study, wrong):
    own = record(study, "p02", helps(1, 2, 3, 4, 5))
    reassign(study, wrong[0].id, "p02")
    review(study, [own[0]], "reject")
    before = current(study)
    reassign(study, record(study, slots=helps(1))[0].id, "p02")
    assert current(study) == before


def test_consent_is_checked_before_anything_moves(study, wrong):
    before = current(study)
    enrol(study, "sim01", "release", simulated=True)
    for target in ("nobody", "sim01", "p01"):
        with pytest.raises(UsageError):
            reassign(study, wrong[0].id, target)
    assert current(study) == before


def test_one_condition_of_a_session_can_be_corrected(study):
    study = make_study(study.root, extra=CONDITIONS)
    takes = record(study, slots=helps(1, condition="near") + helps(1, 2, condition="far"))
    with pytest.raises(UsageError, match="several conditions"):
        reassign(study, takes[0].id, condition="near")
    reassign(study, takes[0].id, condition="near", was="far")
    first, second, third = (take.files[0].sha256 for take in takes)
    assert current(study) == {
        ("p01", "near", 1): first,
        ("p01", "near", 2): third,
        ("p01", "near", 3): second,
    }


def test_an_interrupted_reassignment_is_finished_by_running_it_again(study, wrong, tmp_path):
    def job(copy):
        reassign(copy, wrong[0].id, "p02")

    for copy in interrupted_copies(study, tmp_path, job):
        found = validate(copy)
        assert found.problems or len(found.rows) == 3
        job(copy)
        assert (current(copy), audio_of(copy, "p01")) == (as_p02(wrong), set())


def test_an_old_copy_changes_nothing_in_either_direction(study, wrong, tmp_path):
    old = copy_of(study, tmp_path / "old")
    reassign(study, wrong[0].id, "p02")
    merge(study, old)
    merge(old, study)
    assert current(study) == current(old) == as_p02(wrong)
    assert "old copy" in validate(study).notices[0]
    reassign(study, wrong[0].id)
    assert (validate(study).notices, audio_of(study, "p01")) == ([], set())


def test_takes_that_arrive_after_the_move_follow_it(study, tmp_path):
    enrol(study, "p02", "release")
    with SessionStore(study, "p01", simulated=False) as store:
        takes = [store.save(*helps(1), audio(tone(100)), Verdict())]
        early = copy_of(study, tmp_path / "early")
        takes.append(store.save(*helps(2), audio(tone(200)), Verdict()))
    reassign(early, takes[0].id, "p02")
    merge(study, early)
    assert "have not moved yet" in validate(early).problems[0].message
    reassign(early, takes[0].id)
    assert current(early) == as_p02(takes)


def test_two_stations_never_count_a_reassigned_session_twice(study, wrong, tmp_path):
    enrol(study, "p03", "release")
    same, other = copy_of(study, tmp_path / "same"), copy_of(study, tmp_path / "other")
    for station, target in ((study, "p02"), (same, "p02"), (other, "p03")):
        session = reassign(station, wrong[0].id, target).session
    merge(same, study)
    assert current(study) == as_p02(wrong)
    merge(other, study)
    assert "reassigned one session differently" in validate(study).problems[0].message
    cli("reject", session, study=study)
    assert current(study) == as_p02(wrong)


def test_two_people_with_one_id_are_parted_and_stay_so(study, tmp_path):
    ours = record(study, slots=helps(1))
    other = make_study(tmp_path / "other")
    enrolment = enrol(other, "p01", "release", {"age": 40}).enrolments[0].enrolment
    theirs = record(other, slots=helps(2, 3))
    merge(other, study)
    with pytest.raises(DataError, match="--enrolment"):
        rename(study, "p01", "p02")
    cli("participant", "rename", "p01", "p02", "--enrolment", enrolment, study=study)
    kept = {("p01", "default", 1): ours[0].files[0].sha256}
    assert current(study) == kept | as_p02(theirs)
    assert [each.attributes for each in participants(study)] == [{}, {"age": 40}]

    theirs += record(other, slots=helps(4))
    change_consent(other, "p01", "record")
    merge(other, study)
    assert {"participant rename p01 p02" in p.message for p in validate(study).problems} == {True}
    rename(study, "p01", "p02")
    assert current(study) == kept | as_p02(theirs)
    assert [each.consent for each in participants(study)] == ["release", "record"]


def test_an_interrupted_renaming_is_finished_by_running_it_again(study, tmp_path):
    takes = record(study, slots=helps(1))
    for copy in interrupted_copies(study, tmp_path, lambda copy: rename(copy, "p01", "p02")):
        rename(copy, "p01", "p02")
        assert current(copy) == as_p02(takes)
        assert [each.id for each in participants(copy)] == ["p02"]
    with pytest.raises(UsageError, match="was renamed p02"):
        require_consent(copy, "p01")


def test_one_person_enrolled_on_two_stations_is_joined(study, tmp_path):
    enrol(other := make_study(tmp_path / "other"), "p01", "record")
    record(study, slots=helps(1))
    record(other, slots=helps(2))
    merge(other, study)
    repair = ("participant", "repair", "p01", "--same-person")
    assert "different consents" in cli(*repair, study=study, status=2).stderr
    cli(*repair, "--consent", "release", study=study)
    merge(other, study)
    assert (len(current(study)), require_consent(study, "p01").consent) == (2, "release")


@pytest.mark.parametrize(
    ("change", "name"), [(shutil.move, "p07"), (shutil.move, "P01"), (shutil.copytree, "p01 (2)")]
)
def test_a_renamed_or_doubled_folder_gets_its_name_back(study, wrong, change, name):
    before = current(study)
    change(study.recordings / "p01", study.recordings / name)
    (problem,) = validate(study).problems
    assert "holds the records of p01" in problem.message
    cli("participant", "repair", name, study=study)
    assert (current(study), [each.id for each in participants(study)]) == (before, ["p01", "p02"])


def test_files_copied_into_another_persons_folder_are_returned(study, wrong):
    before = current(study)
    shutil.copytree(study.recordings / "p01", study.recordings / "p02", dirs_exist_ok=True)
    assert "participant repair p02" in validate(study).problems[0].message
    cli("participant", "repair", "p02", study=study)
    assert (current(study), audio_of(study, "p02")) == (before, set())


@pytest.mark.parametrize("pattern", ["enrolment-*", "consent-2-*", "*.json"])
def test_damaged_records_are_renewed_and_no_older_consent_revives(study, wrong, pattern):
    before = current(study)
    change_consent(study, "p01", "record")
    for path in (study.recordings / "p01").glob(pattern):
        path.write_text("{")
    assert "--consent" in cli("participant", "repair", "p01", study=study, status=1).stderr
    cli("participant", "repair", "p01", "--consent", "record", study=study)
    assert (current(study), require_consent(study, "p01").consent) == (before, "record")


def test_a_take_is_rejected_and_restored_by_id_or_path(study, wrong):
    assert "back on the schedule" in cli("reject", study.root / wrong[0].path, study=study).stdout
    assert len(current(study)) == 2
    cli("restore", wrong[0].head.session, study=study)
    assert len(current(study)) == 3
    (clipped,) = record(study, slots=helps(4), reasons=("clipping",))
    assert "failed a check (clipping)" in cli("restore", clipped.id, study=study, status=1).stderr
    cli("reject", f"{clipped.head.session}.9", study=study, status=2)


STEPS = st.tuples(
    st.sampled_from(["record", "reassign", "reassign", "back up", "merge"]),
    st.sampled_from(["p01", "p02"]),
    st.sampled_from(["near", "far"]),
    st.integers(0, 9),
)


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=4, max_size=12))
def test_any_run_of_moves_and_merges_keeps_each_take_exactly_once(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("moves")
    study = make_study(folder / "study", ["help"], 3, seconds=0.25, extra=CONDITIONS)
    for id in ("p01", "p02"):
        enrol(study, id, "release")
    made, backups = [], []
    for at, (action, id, condition, pick) in enumerate(steps):
        takes = [take for _, index in read_indexes(study) for take in index.takes]
        if action == "record" or not takes:
            with SessionStore(study, id, simulated=False) as store:
                for slot in helps(1, 2, condition=condition):
                    made.append(
                        store.save(slot, audio(tone(100, seed=len(made))), Verdict())
                        .files[0]
                        .sha256
                    )
        elif action == "back up":
            backups.append(copy_of(study, folder / str(at)))
        elif action == "merge" and backups:
            merge(backups[pick % len(backups)], study)
        elif (take := takes[pick % len(takes)]).head.participant != id or (
            take.record.condition != condition
        ):
            before = {(r.participant, *r.slot): r for r in validate(study).rows}
            reassign(study, take.id, id, condition)
            after = {(r.participant, *r.slot): r for r in validate(study).rows}
            others = {slot: r for slot, r in before.items() if r.session != take.head.session}
            assert others.items() <= after.items()
        found = validate(study)
        assert (found.problems, sorted(each.sha256 for each in found.stored)) == (
            [],
            sorted(made),
        )


@pytest.mark.parametrize("route", [["p02"], ["p03", "p02"], ["p03", "p01", "p02"]])
def test_a_review_from_a_station_that_missed_the_move_follows_it(study, wrong, tmp_path, route):
    enrol(study, "p03", "record")
    review(study, [wrong[0]], "reject")
    other, session = copy_of(study, tmp_path / "other"), wrong[0].head.session
    review(other, [wrong[2]], "reject")
    for target in route:
        session = reassign(study, session, target).session
    review(study, find_takes(study, f"{session}.1"), "restore")
    assert current(study) == as_p02(wrong)
    merge(other, study)
    merge(study, other)
    for station in (study, other):
        assert "has reviewed it as it was" in validate(station).problems[0].message
        assert reassign(station, wrong[0].id).moved.reviews == 1
        assert current(station) == as_p02(wrong[:2])
    review(study, find_takes(study, f"{session}.3"), "restore")
    merge(other, study)
    assert current(study) == as_p02(wrong)


def test_a_review_outlasts_the_same_move_on_another_station(study, wrong, tmp_path):
    other = copy_of(study, tmp_path / "other")
    review(study, [wrong[2]], "reject")
    for station in (study, other):
        reassign(station, wrong[0].id, "p02")
    merge(other, study)
    assert current(study) == as_p02(wrong[:2])


def test_a_take_keeps_its_id_and_is_found_by_every_one_that_it_has_had(study, wrong):
    second = reassign(study, wrong[0].id, "p02").session
    rename(study, "p02", "p03")
    third = read_index(study, "p03").sessions[0].session
    assert [row.id for row in validate(study).rows] == [take.id for take in wrong]
    for number, session in enumerate((wrong[0].head.session, second, third), 1):
        (done,) = cli_json("reject", f"{session}.{number}", study=study)
        assert done["take"] == wrong[number - 1].id
    assert current(study) == {}


def test_a_rename_reads_each_journal_a_few_times_however_many_there_are(study, monkeypatch):
    for _ in range(30):
        record(study, slots=helps(1))
    reads, read = Counter(), take_index.read_journal
    monkeypatch.setattr(
        take_index, "read_journal", lambda path: (reads.update([path]), read(path))[1]
    )
    assert rename(study, "p01", "p02") == 30
    assert max(reads.values()) <= 3


@pytest.mark.parametrize("wrong", ["p02", "p03"])
def test_of_two_reassignments_the_one_that_was_kept_can_move_again(study, tmp_path, wrong):
    for id in ("p02", "p03"):
        enrol(study, id, "release")
    session = record(study)[0].head.session
    other = copy_of(study, tmp_path / "other")
    moved = {"p02": reassign(study, session, "p02"), "p03": reassign(other, session, "p03")}
    merge(other, study)
    review(study, find_takes(study, moved.pop(wrong).session), "reject")
    assert rename(study, min(moved), "p04") == 15
    found = validate(study)
    assert (found.problems, [row.participant for row in found.rows]) == ([], ["p04"] * 15)
