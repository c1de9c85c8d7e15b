"""Other systems' ways, played on this one: no Windows or macOS is tried here."""

import errno
import os
import shutil
import stat
import sys
from types import SimpleNamespace

import pytest

from lipcmd_collect import errors
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.participant import rename, withdraw
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DiskError
from lipcmd_collect.files import disk
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import SessionStore
from tests.support.scanner import Scanner
from tests.support.studies import audio, journal_of, record, tone


def pretend(monkeypatch, platform):
    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform=platform))


@pytest.mark.skipif(os.name == "nt", reason="needs folders that can be opened")
def test_on_macos_a_take_has_left_the_drives_cache_before_it_is_acknowledged(study, monkeypatch):
    flushed = []
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda fd, _: flushed.append(os.fstat(fd).st_ino))
    with SessionStore(study, "p01", simulated=False) as store:
        store.save(study.protocol.slots[0], audio(tone(100)), Verdict())
        with monkeypatch.context() as patch:
            pretend(patch, "darwin")
            patch.setitem(sys.modules, "fcntl", fcntl)
            take = store.save(study.protocol.slots[1], audio(tone(100)), Verdict())
    in_order = (study.root / take.path, store.folder, journal_of(study, take))
    assert flushed == [path.stat().st_ino for path in in_order]


def test_on_windows_a_new_file_is_synced_under_its_own_name(tmp_path, monkeypatch):
    pretend(monkeypatch, "win32")
    named = []
    monkeypatch.setattr(os, "fsync", lambda _: named.append((tmp_path / "new").exists()))
    disk.write_durably(tmp_path / "new", b"1")
    assert named == [False, True]


def test_a_folder_that_is_held_open_for_a_moment_is_still_erased(tmp_path, monkeypatch):
    def held_once(path, **_):
        monkeypatch.setattr(shutil, "rmtree", remove)
        raise PermissionError

    pretend(monkeypatch, "win32")
    remove = shutil.rmtree
    monkeypatch.setattr(shutil, "rmtree", held_once)
    (tmp_path / "held").mkdir()
    disk.erase(tmp_path / "held")
    assert list(tmp_path.iterdir()) == []


def test_a_share_that_cannot_sync_a_folder_can_hold_a_study(tmp_path, monkeypatch):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync)
    disk.write_durably(tmp_path / "folder/new", b"1")
    assert (tmp_path / "folder/new").read_bytes() == b"1"


def test_a_full_disk_never_seems_to_have_enough(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=600_000))
    with pytest.raises(DiskError, match="0 MB free, and this needs 1 MB"):
        disk.require_room(tmp_path, 700_000, "this")


def test_a_study_lives_its_whole_life_under_a_scanner_that_holds_every_file(study, monkeypatch):
    scanner = Scanner(monkeypatch, 3, lambda path: not path.endswith(".lock"))
    for id in ("p02", "p03"):
        enrol(study, id, "release")
    session = record(study)[0].head.session
    record(study, "p03")
    reassign(study, session, "p02")
    rename(CommonOptions(study.root), "p02", "p04")
    publish(validate(study))
    withdraw(CommonOptions(study.root), "p03", yes=True)
    found = validate(study)
    assert ({row.participant for row in found.rows}, found.problems) == ({"p04"}, [])
    assert publish(found).release.name == "mini-v2"
    assert scanner.refusals and not list(study.root.rglob("*.part"))


def test_only_what_may_pass_is_waited_for(tmp_path, monkeypatch):
    scanner = Scanner(monkeypatch, 1e6)
    with pytest.raises(FileNotFoundError):
        disk.replace(tmp_path / "missing", tmp_path / "new")
    assert scanner.now < 0.1
    with pytest.raises(DiskError, match="new: access is denied"):
        disk.write_durably(tmp_path / "new", b"1")


def test_a_path_that_windows_finds_too_long_is_not_called_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform="win32"))
    for folders, cause in ((1, "no such file"), (30, "too long")):
        with pytest.raises(DiskError, match=cause):
            disk.append_durably(tmp_path / ("recordings/" * folders) / "journal", 0, b"1")
