import shutil

import numpy as np
import pytest
import soundfile

from lipcmd_collect.dataset.status import status
from lipcmd_collect.dataset.validate import set_aside, validate
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.records import UNPROMPTED
from tests.support.processes import cli, cli_json
from tests.support.studies import (
    as_after_a_crash,
    copy_of,
    edit_protocol,
    journal_of,
    make_study,
    merge,
    record,
)


def test_every_problem_is_named_in_one_run_and_can_be_set_aside(study):
    takes = record(study)
    paths = [study.root / take.path for take in takes]
    paths[0].unlink()
    paths[1].write_bytes(paths[1].read_bytes()[:1000])
    paths[2].write_bytes(paths[3].read_bytes())
    paths[4].write_text("not audio")
    soundfile.write(paths[5], np.zeros((44100, 2)), 48000, "PCM_16")
    (report,) = cli_json("validate", study=study, status=1)
    assert (report["ok"], report["takes"]) == (False, 15)
    expected = {0: "missing", 1: "478 frames", 2: "SHA-256", 4: "not a PCM WAV", 5: "2 channels"}
    assert [problem["path"] for problem in report["problems"]] == [takes[n].path for n in expected]
    assert all(
        said in p["message"] for said, p in zip(expected.values(), report["problems"], strict=True)
    )
    cli("split", study=study, status=1)
    assert not any(study.releases.iterdir())
    (report,) = cli_json("validate", "--set-aside", study=study)
    assert (report["ok"], report["takes"], report["missing"]) == (True, 10, 5)


def test_damaged_cut_lost_and_copied_journals_are_problems_with_a_way_on(study):
    journals = [as_after_a_crash(journal_of(study, record(study)[0])) for _ in range(5)]
    lines = journals[0].read_bytes().splitlines(keepends=True)
    journals[0].write_bytes(b"".join([*lines[:3], b"garbage\n", *lines[4:]]))
    journals[1].write_bytes(b"".join(journals[1].read_bytes().splitlines(keepends=True)[:4]))
    journals[2].unlink()
    journals[3].write_bytes(b"x" + journals[3].read_bytes())
    shutil.copy(journals[4], journals[4].with_stem("z copy"))
    found = validate(study)
    said = " ".join(problem.message for problem in found.problems)
    assert len(found.problems) == 5
    assert all(
        part in said
        for part in ("Line 4", "12 takes here", "15 takes here", "first line", "renamed copy")
    )
    set_aside(found)
    assert (validate(study).problems, len(validate(study).rows)) == ([], 15)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"word":"help"', '"word":"play"', "Line 2"),
        ('"repetition":1', '"repetition":4', "Line 2"),
        ('"status":"accepted"', '"status":"rejected"', "Line 2"),
        ('"simulated":false', '"simulated":true', "first line"),
    ],
)
def test_a_record_that_was_changed_but_still_parses_is_a_problem(study, old, new, said):
    journal = journal_of(study, record(study)[0])
    journal.write_bytes(journal.read_bytes().replace(old.encode(), new.encode(), 1))
    assert said in validate(study).problems[0].message


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("x\n")])
def test_a_closed_sessions_journal_is_mended_with_no_take_lost(study, harm):
    harm(journal_of(study, record(study)[0]))
    found = validate(study)
    assert "backup copy is intact" in found.problems[0].message
    set_aside(found)
    assert (validate(study).problems, len(validate(study).rows)) == ([], 15)


def test_slots_recorded_on_two_stations_are_reported_but_a_redo_is_not(study, tmp_path):
    slots, other = study.protocol.slots, copy_of(study, tmp_path / "other")
    record(study, slots=slots[:3])
    record(study, slots=slots[:1], redo=True)
    assert validate(study).notices == []
    record(other, slots=slots[1:5])
    for station in (study, other):
        record(station, slots=[slots[0]._replace(repetition=UNPROMPTED)])
    merge(other, study)
    merge(study, other)
    found = validate(study)
    assert (found.problems, len(found.rows)) == ([], 5)
    assert "2 slots recorded on two stations: help #2, help #3." in found.notices[0]
    assert found.rows == validate(other).rows


def test_an_unprompted_take_with_no_movement_neither_fills_a_slot_nor_opens_one(study):
    slot = study.protocol.slots[0]._replace(repetition=UNPROMPTED)
    takes = record(study, slots=[slot], flags=("no_movement",))
    assert (validate(study).notices, status(study)[0].still) == ([], 0)
    review(study, takes, "restore")
    assert validate(study).rows == []


def test_tables_that_are_out_of_date_are_reported(study):
    take = record(study)[0]
    cli("split", "--no-release", study=study)
    assert validate(study).notices == []
    record(study, slots=[take.record.slot], redo=True)
    assert "Out of date: manifests/mini/manifest.csv" in validate(study).notices[0]


def test_litter_and_a_spare_wav_from_a_crash_are_ignored(study):
    take = record(study)[0]
    wav = study.root / take.path
    for path in [*study.recordings.rglob("*"), study.protocol_path]:
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
        path.with_name(".DS_Store").write_bytes(b"\0")
        path.with_name("Thumbs.db").write_bytes(b"\0")
    shutil.copy(wav, wav.with_name("00016_help_01.wav"))
    assert (validate(study).problems, len(validate(study).rows)) == ([], 15)


def test_a_study_in_progress_validates_and_says_what_is_missing(study):
    record(study, slots=study.protocol.slots[:-1], flags=("voice",))
    assert "p01 lacks 1 slot: good bye #5" in cli("validate", study=study).stdout
    (entry,) = status(study)
    assert (entry.filled, entry.missing, entry.flagged) == (14, 1, 14)


def test_a_protocol_changed_under_its_takes_is_a_problem(study):
    record(study)
    (problem,) = validate(edit_protocol(study, '"help"', '"yelp"')).problems
    assert (problem.path, 'was "help"' in problem.message) == ("protocols/mini.toml", True)


def test_two_people_with_one_id_are_a_problem(study, tmp_path):
    enrol(other := make_study(tmp_path / "other"), "p01", "record")
    shutil.copytree(other.recordings, study.recordings, dirs_exist_ok=True)
    assert "share the id p01" in validate(study).problems[0].message


def test_simulated_takes_leave_the_manifest_with_the_first_real_one_and_can_be_discarded(study):
    record(study, simulated=True)
    cli("simulate", "--participants", 2, study=study)
    assert [row.simulated for row in validate(study).rows] == [True] * 45
    (real,) = record(study, slots=study.protocol.slots[:1])
    assert [row.path for row in validate(study).rows] == [real.path]
    assert cli_json("simulate", "--discard", study=study) == [{"discarded": 45}]
    assert list(study.recordings.rglob("*.wav")) == [study.root / real.path]
    assert [path.name for path in study.recordings.iterdir()] == ["p01"]


def test_discarding_a_rehearsal_leaves_real_rows_and_the_labs_own_tables(study):
    cli("simulate", "--participants", 1, study=study)
    cli("manifest", study=study)
    (own := study.manifests / "ours.csv").write_text("participant,room\np01,4\nsim01,5\n")
    cli("simulate", "--discard", study=study)
    assert own.read_text() == "participant,room\np01,4\n"
    assert "sim01" not in (study.manifests / "manifest.csv").read_text()
