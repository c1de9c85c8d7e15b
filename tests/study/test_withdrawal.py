import errno
import hashlib
import os
import subprocess

import pytest

from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, DiskError, UsageError
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.corrections.rename import rename
from lipcmd_collect.study.participants.enrolment import enrol, participants
from lipcmd_collect.study.provenance import Provenance, register_output
from lipcmd_collect.study.pruning import TableFilter
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.interrupt import interrupted_copies
from tests.support.processes import COMMAND, cli, cli_json
from tests.support.studies import audio_of, copy_of, files_in, make_study, merge, read_csv, record

SECRET = "Faroese"


@pytest.fixture
def study(tmp_path):
    """p01, and p02 who will withdraw."""
    made = make_study(tmp_path / "study", ["help"], seconds=0.3)
    enrol(made, "p01", "release", covers=("voice",))
    enrol(made, "p02", "release", {"language": SECRET}, covers=("voice",))
    record(made, "p01")
    record(made, "p02")
    return made


def made_from(study, *people):
    takes = (take.id for id in people for take in read_index(study, id).takes)
    return Provenance.of(study, people, takes)


def derive(study, name, kind, people):
    register_output(study, path := study.root / name, kind, made_from(study, *people))
    write_durably(path, b"" if kind == "model" or "p02" not in people else SECRET.encode())
    return path


def traces(study, takes):
    """The files that hold p02's attribute, their audio, or its digest."""
    signs = [SECRET.encode(), *(take[-200:] for take in takes)]
    signs += (hashlib.sha256(take).hexdigest().encode() for take in takes)
    return [name for name, data in files_in(study.root).items() if any(s in data for s in signs)]


def test_nothing_of_the_person_is_left_and_nobody_elses_split_moves(study):
    publish(validate(study), keep_audible=True)
    record(second := make_study(study.root, ["play"], seconds=0.3, name="second"), "p02")
    publish(validate(second), keep_audible=True)
    takes = audio_of(study, "p02")
    write_durably(study.releases / ".history/partial/data/1.wav", min(takes))
    derive(study, "reports/all.html", "report", ["p01", "p02"])
    others = derive(study, "reports/p01.html", "report", ["p01"])
    model = derive(study, "models/net.pt", "model", ["p02"])
    (study.root / "reports/mine.txt").touch()
    sides = [study.manifests / f"{side}.csv" for side in ("train", "test")]
    theirs = [[row for row in read_csv(side) if row["participant"] == "p01"] for side in sides]

    (done,) = cli_json("participant", "withdraw", "p02", "--yes", study=study)
    assert (done["takes"], done["releases"]) == (10, ["mini-v1", "second-v1"])
    assert (done["models"], done["unsure"]) == (
        [str(model)],
        [str(study.root / "reports/mine.txt")],
    )
    assert traces(study, takes) == []
    assert (others.exists(), model.exists(), list(study.releases.glob("*-v1"))) == (True, True, [])
    assert [read_csv(side) for side in sides] == theirs
    assert publish(validate(study)).release.name == "mini-v2"
    assert [read_csv(side) for side in sides] == theirs
    with pytest.raises(UsageError, match="already taken"):
        enrol(study, "p02", "release", covers=("voice",))


def test_without_a_terminal_or_yes_it_says_what_it_would_erase_and_stops(study):
    before = files_in(study.root)
    assert "5 takes of mini" in cli("participant", "withdraw", "p02", study=study, status=2).stderr
    assert files_in(study.root) == before


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("typed", "erased"), [(b"y\n", False), (b"p02\n", True)])
def test_at_a_terminal_it_asks_for_the_id(study, typed, erased):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    command = [*COMMAND, "participant", "withdraw", "p02", "--study", study.root]
    subprocess.run(command, stdin=terminal, capture_output=True, timeout=100)
    os.close(keyboard)
    os.close(terminal)
    assert (not audio_of(study, "p02")) == erased


def test_an_interrupted_withdrawal_is_finished_by_running_it_again(study, tmp_path):
    publish(validate(study), keep_audible=True)
    takes = audio_of(study, "p02")
    for copy in interrupted_copies(study, tmp_path, lambda copy: withdraw(copy, "p02"), every=3):
        found = validate(copy)
        assert found.withdrawn == ["p02"] or (len(found.rows), found.problems) == (10, [])
        assert withdraw(copy, "p02").plan.outputs.releases == ["mini-v1"]
        assert traces(copy, takes) == []


def test_a_merge_cannot_bring_them_back(study, tmp_path):
    old, takes = copy_of(study, tmp_path / "old"), audio_of(study, "p02")
    withdraw(study, "p02")
    merge(old, study)
    merge(study, old)
    for station in (study, old):
        found = validate(station)
        assert {row.participant for row in found.rows} == {"p01"}
        assert "participant withdraw p02" in found.problems[0].message
        withdraw(station, "p02")
        assert (traces(station, takes), validate(station).problems) == ([], [])


def test_it_reaches_what_was_recorded_and_released_under_another_id(study, tmp_path):
    enrol(study, "p03", "release", covers=("voice",))
    session = record(study, "p03")[0].head.session
    withdraw(study, "p02")
    enrol(study, "p04", "release", {"language": SECRET}, covers=("voice",))
    publish(validate(study), keep_audible=True)
    derive(study, "reports/p03.html", "report", ["p02", "p03"])
    old, takes = copy_of(study, tmp_path / "old"), audio_of(study, "p03")
    reassign(study, session, "p04")
    rename(study, "p04", "p05")
    station = copy_of(old, tmp_path / "station")
    merge(study, station)
    for each in (study, study, station):
        merge(old, each)
        assert withdraw(each, "p05").plan.outputs.releases == ["mini-v1"]
        assert (traces(each, takes), validate(each).problems) == ([], [])


def test_a_tombstone_never_erases_another_person_who_shares_the_id(study, tmp_path):
    enrol(other := make_study(tmp_path / "other"), "p02", "release")
    withdraw(other, "p02")
    merge(other, study)
    ours = participants(study)[1].enrolments[0].enrolment
    with pytest.raises(DataError, match="share the id p02"):
        withdraw(study, "p02")
    rename(study, "p02", "p03", ours)
    found = validate(study)
    assert (found.problems, found.withdrawn, len(found.rows)) == ([], ["p02"], 10)


def test_a_damaged_enrolment_does_not_hold_a_withdrawal_back(study):
    takes = audio_of(study, "p02")
    for path in (study.recordings / "p02").glob("*.json"):
        path.write_bytes(path.read_bytes()[:-5])
    withdraw(study, "p02")
    assert (traces(study, takes), validate(study).problems) == ([], [])


def test_it_waits_for_their_session_to_end(study):
    with (
        SessionStore(study, "p02", simulated=False),
        pytest.raises(DataError, match="End that session"),
    ):
        withdraw(study, "p02")


def test_a_folder_of_the_users_choosing_is_listed_and_not_erased(study, tmp_path):
    register_output(study, tmp_path, "features", made_from(study, "p02"))
    assert withdraw(study, "p02").plan.outputs.unsure == [tmp_path]
    assert audio_of(study, "p01")


def test_their_fold_leaves_the_schemes_tables_under_any_id(study):
    publish(validate(study), schemes=["participants"], release=False)
    rename(study, "p02", "p03")
    withdraw(study, "p03")
    table = study.manifests / "schemes/participants.csv"
    assert "p02" not in table.read_text()
    assert sorted(row["fold_p01"][:4] for row in read_csv(table)) == ["shot"] * 4 + ["test"]


def test_an_empty_table_does_not_stop_the_search_for_their_copies(study):
    write_durably(study.manifests / "notes.csv", b"")
    assert TableFilter(paths={"recordings/p01/mini/s001/1.wav"}).tables(study) == {}


def test_a_protocol_named_like_a_record_is_erased_and_a_packed_release_is_listed(study):
    record(make_study(study.root, ["play"], seconds=0.3, name="renaming-task"), "p02")
    publish(validate(study))
    (packed := study.releases / "mini-v1.zip").touch()
    assert withdraw(study, "p02").plan.outputs.unsure == [packed]
    assert audio_of(study, "p02") == set()


@pytest.mark.parametrize("name", ["help.PCM", "help.ogg", "help.3gp"])
def test_a_folder_of_any_files_that_import_reads_is_listed(study, name):
    write_durably(study.root / "sources" / name, b"theirs")
    assert withdraw(study, "p02").plan.outputs.unsure == [study.root.resolve() / "sources"]


def test_a_full_disk_never_lets_a_withdrawal_seem_done(study, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DiskError, match="withdrawal of p02 is not finished"):
        withdraw(study, "p02")
