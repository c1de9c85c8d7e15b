import errno
import hashlib
import shutil
import time
from contextlib import contextmanager

import bagit
import numpy as np
import pytest
import soundfile
from scipy import signal

from lipcmd_collect import doppler_map
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release import build, history
from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, DiskError
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import change_consent, enrol
from lipcmd_collect.study.provenance import Provenance, releases_holding
from lipcmd_collect.study.store import SessionStore
from tests.support.processes import cli, cli_json
from tests.support.scanner import Scanner
from tests.support.studies import (
    audio,
    cover_voices,
    edit_protocol,
    files_in,
    make_study,
    read_csv,
    record,
    tone,
)


def released(study, **options):
    if options.get("keep_audible"):
        cover_voices(study)
    return publish(validate(study), **options).release


def tables(release):
    return read_csv(release / "data/train.csv") + read_csv(release / "data/test.csv")


def test_split_publishes_a_valid_bag_whose_tables_match_its_files(study):
    cli_json("simulate", "--participants", 2, study=study)
    result = cli_json("split", study=study)[-1]
    release = study.releases / "mini-v1"
    assert (result["release"], result["train"], result["test"]) == (str(release), 24, 6)
    bagit.Bag(str(release)).validate()
    for row in tables(release):
        assert (
            hashlib.sha256((release / "data" / row["path"]).read_bytes()).hexdigest()
            == row["sha256"]
        )
    manifest, train, test = (
        read_csv(study.manifests / f"{n}.csv") for n in ("manifest", "train", "test")
    )
    assert sorted(train + test, key=manifest.index) == manifest
    assert len({(row["participant"], row["word"]) for row in test}) == 6
    assert {(row["simulated"], row["frames"]) for row in manifest} == {("true", "44100")}


def test_the_same_data_gives_the_same_bytes_anywhere_at_any_time(study, tmp_path):
    record(study)
    copy = Study(shutil.copytree(study.root, tmp_path / "copy"), study.name)
    options = ("split", "--scheme", "sizes", "--licence", "CC0-1.0")
    cli(*options, study=study, env={"PYTHONHASHSEED": "1"})
    time.sleep(1)  # gzip counts whole seconds.
    cli(*options, study=copy, env={"PYTHONHASHSEED": "2"})
    assert files_in(study.releases / "mini-v1") == files_in(copy.releases / "mini-v1")


def test_a_release_is_never_repeated_changed_or_renumbered(study):
    record(study)
    first = released(study)
    before = files_in(first)
    assert not publish(validate(study)).new
    record(study, slots=study.protocol.slots[:1], redo=True)
    second = released(study)
    assert (second.name, files_in(first)) == ("mini-v2", before)
    assert [row["repetition"] for row in tables(first)] == [
        row["repetition"] for row in tables(second)
    ]
    shutil.rmtree(second)
    assert released(study, keep_audible=True).name == "mini-v3"


def test_a_failed_release_leaves_nothing(study, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    record(study)
    with monkeypatch.context() as patch, pytest.raises(DiskError, match="no space"):
        patch.setattr(Bag, "seal", full)
        released(study)
    assert not list(study.releases.rglob("*.wav"))
    assert released(study).name == "mini-v1"


def test_only_those_who_agreed_are_released(study):
    enrol(study, "p02", "record")
    record(study)
    record(study, "p02")
    release = released(study)
    assert {row["participant"] for row in tables(release)} == {"p01"}
    assert not any(
        b"p02" in data for name, data in files_in(release).items() if not name.endswith(".wav")
    )
    assert {row["participant"] for row in read_csv(study.manifests / "test.csv")} == {"p01", "p02"}
    change_consent(study, "p01", "record")
    with pytest.raises(DataError, match="Nobody"):
        released(study)
    assert released(study, release=False) is None


def test_the_audible_band_is_removed_and_the_doppler_map_is_kept(study):
    buzz = signal.sawtooth(2 * np.pi * 131 * np.arange(44100) / 44100)
    voice = 0.3 * signal.sosfilt(signal.butter(6, 6000, fs=44100, output="sos"), buzz)
    spoken = (tone(44100) + tone(44100, frequency_hz=20017, level=0.01) + voice).astype(np.float32)
    with SessionStore(study, "p01", simulated=False) as store:
        original = store.save(study.protocol.slots[0], audio(spoken), Verdict())
    record(study, slots=study.protocol.slots[1:])
    release = released(study)
    samples, rate = soundfile.read(release / "data" / tables(release)[0]["path"])
    hz, power = signal.welch(samples, rate, nperseg=4096)
    assert 10 * np.log10(2 * power[hz < 14000].sum() * hz[1]) < -85
    # With silence around it and no window, so that a click at either edge counts in full.
    power = np.abs(np.fft.rfft(samples, 2 * len(samples))) ** 2
    assert 10 * np.log10(2 * power[: 2 * 14000].sum() / len(samples) ** 2) < -85
    before = doppler_map(spoken, rate)
    assert np.abs(doppler_map(samples, rate) - before).max() < 1e-3 * before.max()
    assert tables(released(study, keep_audible=True))[0]["sha256"] == original.files[0].sha256


def test_flagged_takes_are_counted_and_can_be_dropped(study):
    record(study, slots=study.protocol.slots[:2], flags=("ends_late",))
    record(study, slots=study.protocol.slots[2:-1])
    kept = cli_json("split", study=study)[-1]
    dropped = cli_json("split", "--drop-flagged", study=study)[-1]
    assert (kept["flagged"], kept["missing"], kept["train"] + kept["test"]) == (2, 1, 14)
    assert dropped["train"] + dropped["test"] == 12
    assert [row["word"] for row in read_csv(study.manifests / "missing.csv")] == ["good bye"]


def test_a_split_with_an_empty_side_is_refused(study):
    record(study, slots=study.protocol.slots[:1])
    with pytest.raises(DataError, match="1 training and 0 test"):
        released(study)


def test_no_cell_can_start_a_formula(study):
    words = ["=1+1", "+x", "-ing", "@a", "'tis", 'a,"b"']
    record(study := make_study(study.root, words))
    rows = tables(released(study)) + read_csv(study.manifests / "manifest.csv")
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    assert all(row["word"].removeprefix("'") == words[int(row["label"])] for row in rows)


def test_whatever_a_release_would_hold_makes_a_new_one(study):
    record(study)
    released(study)
    (metadata := study.root / "publishing/mini.toml").parent.mkdir()
    for number, text in enumerate(('licence = "MIT"', 'title = "Lips"', 'schemes = ["sizes"]'), 2):
        metadata.write_text(text)
        assert released(study).name == released(study).name == f"mini-v{number}"
    metadata.write_text('schemes = ["sizes"]  # Comments are not published.')
    assert released(study).name == "mini-v4"
    assert released(edit_protocol(study, "0.05", "0.5")).name == "mini-v5"


def test_someone_who_did_not_agree_leaves_no_trace(study):
    enrol(study, "p02", "release")
    record(study)
    record(study, "p02")
    first = released(study, schemes=["participants"])
    enrol(study, "p00", "record", {"hand": "left"})
    record(study, "p00", flags=("voice",), figures={"tone_dbfs": -33.0})
    again = publish(scan(study), schemes=["participants"])
    assert (again.release, again.new, again.withheld) == (first, False, ("p00",))
    assert "fold_p00" in read_csv(study.manifests / "schemes/participants.csv")[0]


def test_a_deleted_release_keeps_its_number_only_for_the_same_bytes(study, monkeypatch):
    record(study)
    released(study, keep_audible=True)
    before = files_in(second := released(study))
    shutil.rmtree(second)
    assert released(study) == second
    assert files_in(second) == before
    shutil.rmtree(second)
    monkeypatch.setattr("lipcmd_collect.signals.acoustic.highpass.FADE_SECONDS", 0.004)
    assert released(study).name == "mini-v3"
    assert not second.exists()


def test_releases_are_known_without_their_records_or_their_folders(study):
    record(study)
    first, second = released(study), released(study, keep_audible=True)
    shutil.rmtree(first)
    history.record_path(study, second.name).unlink()
    assert not publish(scan(study), keep_audible=True).new
    (second / "data/release.json").write_text("damaged")
    for _ in ("with the register", "without it"):
        assert releases_holding(study, Provenance.of(study, ["p01"], [])) == ["mini-v1", "mini-v2"]
        assert releases_holding(study, Provenance.of(study, ["p0"], [])) == []
        shutil.rmtree(study.root / "manifests/.derived", ignore_errors=True)
    assert released(study, keep_audible=True).name == "mini-v3"


def narrow(study):
    change_consent(study, "p02", "record")


def withdraw(study):
    """It leaves its tombstone, and must then wait to erase the releases."""
    done = cli("participant", "withdraw", "p02", "--yes", study=study, status=1)
    assert "being made" in done.stderr


@pytest.mark.parametrize("change", [narrow, withdraw])
@pytest.mark.parametrize("moment", ["while building", "just before the rename"])
def test_a_consent_that_ends_during_a_split_stops_the_release(study, monkeypatch, change, moment):
    @contextmanager
    def progress(title, _):
        yield lambda _: None
        if (title, moment) == ("Publishing", "while building"):
            change(study)

    enrol(study, "p02", "release")
    record(study)
    record(study, "p02")
    with monkeypatch.context() as patch, pytest.raises(DataError, match="consent of p02 changed"):
        write = build.write_durably
        patch.setattr(build, "write_durably", lambda *given: (write(*given), change(study)))
        publish(scan(study), progress=progress)
    assert not list(study.releases.iterdir())
    release = released(study)
    assert release.name == "mini-v1"
    assert "p02" not in (release / "data/README.md").read_text("utf-8")


def test_a_session_that_is_reassigned_during_a_split_stops_the_release(study):
    @contextmanager
    def progress(title, _):
        yield lambda _: None
        if title == "Publishing":
            reassign(study, takes[0].head.session, "p02")

    enrol(study, "p02", "record")
    takes = record(study)
    with pytest.raises(DataError, match="reassigned during the split"):
        publish(scan(study), progress=progress)
    assert not list(study.releases.iterdir())


def test_what_a_killed_split_left_is_deleted_and_one_split_runs_at_a_time(study):
    record(study)
    left = study.release_history / "partial/data/train/000/999999.wav"
    with study.release_lock():
        assert "being made" in cli("split", study=study, status=1).stderr
    left.parent.mkdir(parents=True)
    left.write_bytes(b"audio")
    assert not list(released(study).rglob(left.name)) and not left.exists()


@pytest.mark.parametrize("options", [(), ("--no-release",), ("--keep-audible",)])
@pytest.mark.parametrize("damaged", [0, 1], ids=["replaced", "current"])
def test_any_damaged_file_stops_a_split_even_if_nothing_has_changed(study, options, damaged):
    takes = record(study)
    record(study, slots=study.protocol.slots[:1], redo=True)
    cover_voices(study)
    released(study)
    before = files_in(study.releases)
    path = study.root / takes[damaged].path
    path.write_bytes(path.read_bytes()[:-2] + b"\x7f\x7f")
    (report,) = cli_json("split", *options, study=study, status=1)
    assert [problem["path"] for problem in report["problems"]] == [takes[damaged].path]
    assert files_in(study.releases) == before


def is_unmoved_release(path):
    return path.endswith("partial")


def test_a_split_waits_for_a_scanner(study, monkeypatch):
    record(study)
    scanner = Scanner(monkeypatch, 20, is_unmoved_release)
    bagit.Bag(str(released(study))).validate()
    assert scanner.refusals


@pytest.mark.parametrize("then", ["nothing", "damage", "a consent ends", "a withdrawal"])
def test_a_release_that_cannot_be_moved_is_kept_and_used_only_if_it_still_holds(
    study, monkeypatch, then
):
    enrol(study, "p02", "release")
    record(study)
    record(study, "p02")
    with monkeypatch.context() as patch:
        Scanner(patch, 1e6, is_unmoved_release)
        for _ in range(2):
            with pytest.raises(DiskError, match="mini-v1 is built and kept"):
                released(study)
    kept = files_in(partial := study.release_history / "partial")
    assert not list(study.releases.glob("mini*")) and not history.release_records(study)
    if then == "nothing":
        monkeypatch.setattr(build.ReleaseContents, "fill", None)
    elif then == "damage":
        next(partial.rglob("*.wav")).write_bytes(b"quarantined")
    elif then == "a consent ends":
        narrow(study)
    else:
        cli("participant", "withdraw", "p02", "--yes", study=study)
        assert not partial.exists()
    release = released(study)
    assert release.name == "mini-v1" and not partial.exists()
    if then in ("nothing", "damage"):
        assert files_in(release) == kept
    else:
        assert {row["participant"] for row in tables(release)} == {"p01"}
