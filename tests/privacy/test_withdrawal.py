import errno
import os
import shutil
import stat
import subprocess
from pathlib import Path
from signal import SIGCONT, SIGSTOP

import pytest

from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.participant import withdraw
from lipcmd_collect.errors import DiskError
from tests.support.processes import COMMAND, as_a_user, cli
from tests.support.studies import files_in

WITHDRAW = ("participant", "withdraw", "p01", "--yes")
TRAIN = ("train", "--model", "compact", "--epochs", 1)


def link_back(path, disk):
    disk.mkdir(exist_ok=True)
    path.symlink_to(moved := Path(shutil.move(path, disk)))
    return moved


@pytest.mark.parametrize(
    "moved",
    [
        "recordings/p01/mini",
        "recordings/p01/mini/s*[0-9a-f]/",
        "recordings/p01/mini/*/00001*.wav",
        "releases/mini-v1",
        "releases/mini-v1/data/train",
        "releases",
        "features/*/features.npy",
    ],
)
def test_what_was_moved_and_linked_back_is_erased_where_it_is(pair, tmp_path, moved):
    pair.split()
    pair.run("features")
    link_back(min(pair.root.glob(moved)), disk := tmp_path / "disk")
    (disk / "unrelated.txt").touch()
    pair.run(*WITHDRAW)
    assert [name for name in files_in(disk) if ".history" not in name] == ["unrelated.txt"]
    assert [path.name[:10] for path in (pair.root / "recordings/p01").iterdir()] == ["withdrawal"]


def test_a_disk_that_is_not_connected_leaves_it_unfinished(pair, tmp_path):
    pair.split()
    link_back(pair.root / "recordings/p01/mini", disk := tmp_path / "disk")
    away = disk.rename(tmp_path / "away")
    assert "not finished" in pair.run(*WITHDRAW, status=1)
    assert not (pair.root / "releases/mini-v1").exists()
    away.rename(disk)
    pair.run(*WITHDRAW)
    assert files_in(disk) == {}


def test_a_link_of_the_labs_own_is_listed_and_not_followed(pair):
    (pair.root / "recordings/p01/originals").symlink_to(originals := pair.files("everyone"))
    assert pair.json(*WITHDRAW)["unsure"] == [str(originals)]
    assert len(files_in(originals)) == 10


def test_it_finds_what_was_made_of_a_session_before_it_was_reassigned(pair):
    pair.run("participant", "add", "p03", "--consent", "release")
    features = Path(pair.json("features", "--participant", "p02")["path"])
    base = pair.json(*TRAIN, "--participant", "p02")["path"]
    tuned = pair.json("finetune", "--epochs", 1)["path"]
    pair.run("reassign", pair.session("p02"), "--participant", "p03")
    done = pair.json("participant", "withdraw", "p03", "--yes")
    assert (sorted(done["models"]), files_in(features)) == ([base, tuned], {})
    copied = shutil.copytree(base, pair.root.parent / "copied")
    for model in ((), ("--model", copied)):
        assert "is recalled" in pair.run("finetune", "--epochs", 1, *model, status=1)


def test_a_bench_that_is_still_running_keeps_nothing(pair):
    command = [*COMMAND, "bench", "--models", "dt,compact", "--epochs", "40", "--json"]
    with subprocess.Popen([*command, "--study", pair.root], stdout=subprocess.PIPE) as bench:
        bench.stdout.readline()
        bench.send_signal(SIGSTOP)
        pair.run(*WITHDRAW)
        bench.send_signal(SIGCONT)
        bench.communicate()
    assert (bench.returncode, files_in(pair.root / "reports")) == (1, {})


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("station", ["this", "another"])
def test_their_recordings_are_erased_under_a_second_id_too(pair, station, mixed):
    folder = pair.files("p01")
    for name in ("yes_1.wav", "no_1.wav") if mixed else ():
        shutil.copy(pair.files("p03") / name, folder)
    importer = pair if station == "this" else pair.copy("other")
    importer.bring("p03", folder)
    theirs = {path.read_bytes() for path in pair.root.glob("recordings/p01/mini/*/*.wav")}
    said = pair.run(*WITHDRAW)
    if importer is not pair:
        pair.merge(importer)
        shutil.rmtree(pair.root / "recordings/p01/mini")
        assert "came in again as p03" in pair.run("split", status=1)
        said = pair.run(*WITHDRAW)
    assert theirs.isdisjoint(files_in(pair.root).values())
    assert f"{8 if mixed else 10} takes of p03" in said
    assert len(pair.split()) == 10 + 2 * mixed
    pair.run(*WITHDRAW)
    assert (pair.root / "releases/mini-v1").exists()


def test_what_they_agree_to_anew_stays(pair):
    pair.run(*WITHDRAW)
    pair.bring("p03", pair.files("p01"), "--new-consent")
    pair.run(*WITHDRAW)
    assert len(pair.split()) == 20


def test_copies_are_listed_and_the_steps_that_end_an_upload_are_given(pair):
    pair.split()
    release = pair.root / "releases/mini-v1"
    copies = [
        shutil.copytree(release / "data", pair.root / "releases/upload"),
        shutil.copytree(release, pair.root / "to share/one").parent,
        shutil.make_archive(pair.root / "mine_v1", "zip", release),
        shutil.make_archive(pair.root / "releases/mine_v1", "gztar", release),
    ]
    assert "hf repos delete" in pair.run("participant", "consent", "p01", "record")
    assert sorted(pair.json(*WITHDRAW)["unsure"]) == sorted(map(str, copies))
    assert "hf repos delete" in pair.run(*WITHDRAW)


def test_read_only_folders_do_not_stop_it(pair):
    pair.split()
    for top in ("recordings/p01", "releases/mini-v1"):
        for path in (*(pair.root / top).rglob("*"), pair.root / top):
            path.chmod(stat.S_IRUSR | stat.S_IXUSR * path.is_dir())
    cli(*WITHDRAW, "--study", pair.root, prefix=as_a_user())
    assert not list(pair.root.glob("re*/[pm]*1/**/*.wav"))


def test_all_else_is_erased_before_what_is_left_is_reported(pair, monkeypatch, capsys):
    pair.split()
    held, unlink = min(pair.root.glob("recordings/p01/mini/*/*.wav")), os.unlink

    def unless_held(path, **options):
        if Path(path).name == held.name:
            raise PermissionError(errno.EACCES, "In use", path)
        unlink(path, **options)

    with monkeypatch.context() as patch, pytest.raises(DiskError, match="p01/mini: in use"):
        patch.setattr(os, "unlink", unless_held)
        withdraw(CommonOptions(pair.root), "p01", yes=True)
    assert "mini-v1" in capsys.readouterr().out
    assert list(pair.root.glob("re*/[pm]*1/**/*.wav")) == [held]
    pair.run(*WITHDRAW)
    assert not held.exists()


def test_a_review_outlives_the_folder_that_its_session_has_left(pair):
    other, (take, *_) = pair.copy("other"), pair.manifest()
    other.run("reject", take["path"])
    pair.run("participant", "add", "p03", "--consent", "release")
    pair.run("reassign", take["session"], "--participant", "p03")
    pair.merge(other)
    pair.run(*WITHDRAW)
    assert len(pair.split()) == 19


@pytest.mark.parametrize("move", ["rename", "reassign"])
def test_a_labs_own_files_move_with_the_takes(pair, move):
    take = pair.root / pair.manifest()[0]["path"]
    added = [
        take.with_suffix(".TextGrid"),
        take.parent.with_suffix(".eaf"),
        take.parent / "video/a.mp4",
    ]
    if move == "rename":
        added += [take.parents[1] / "notes.txt", take.parents[2] / "forms/signed.pdf"]
    for path in added:
        path.parent.mkdir(exist_ok=True)
        path.write_text(path.suffix)
    if move == "rename":
        pair.run("participant", "rename", "p01", "p03")
    else:
        pair.run("participant", "add", "p03", "--consent", "release")
        pair.run("reassign", take.parent.name, "--participant", "p03")
    moved = files_in(pair.root / "recordings/p03")
    assert {path.suffix.encode() for path in added} <= set(moved.values())
    assert (
        pair.manifest()[10]["path"]
        .replace(".wav", ".TextGrid")
        .endswith(next(name for name in moved if name.endswith(".TextGrid")))
    )
