import os
import shutil

import bagit
import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.validate import validate_release
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.errors import DataError
from tests.support.processes import cli, cli_json
from tests.support.studies import files_in, record


@pytest.fixture
def release(study, tmp_path):
    record(study, slots=study.protocol.slots[1:])
    made = publish(scan(study), schemes=["sizes"]).release
    return shutil.copytree(made, tmp_path / "downloads" / "renamed")


def take(number):
    return f"data/train/000/{number:06}.wav"


def problems(release):
    return {problem.path: problem.message for problem in validate_release(release).problems}


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8", newline="")


def test_a_copy_validates_with_no_study_and_answers_as_a_study_does(study, release):
    for litter in (".DS_Store", "data/train/000/._000001.wav", "data/Thumbs.db", "data/__MACOSX/a"):
        (release / litter).parent.mkdir(exist_ok=True)
        (release / litter).write_bytes(b"litter")
    (own,) = cli_json("validate", study=study)
    assert cli_json("validate", "mini-v1", study=study)[0]["ok"]
    shutil.rmtree(study.root)
    for folder in (release, release / "data"):
        (report,) = cli_json("validate", folder)
        assert report.keys() == own.keys()
        assert [report[key] for key in ("ok", "takes", "missing", "problems")] == [True, 14, 1, []]


def test_every_problem_is_named_in_one_run(release):
    (release / take(1)).unlink()
    (release / take(2)).write_bytes((release / take(2)).read_bytes()[:1000])
    shutil.copy(release / take(4), release / take(3))
    (release / "data/extra.txt").write_text("mine")
    edit(release / "data/README.md", "Do not", "Do")
    (release / "bag-info.txt").unlink()
    expected = {
        "bag-info.txt": "missing",
        "data/README.md": "SHA-256",
        "data/extra.txt": "does not list",
        take(1): "missing",
        take(2): "478 frames",
        take(3): "SHA-256",
    }
    (report,) = cli_json("validate", release, status=1)
    found = {each["path"]: each["message"] for each in report["problems"]}
    assert (report["ok"], list(found)) == (False, list(expected))
    assert all(said in found[path] for path, said in expected.items())
    assert "6 problems" in cli("validate", release, status=1).stdout


@pytest.mark.parametrize("damage", [None, b"", b"\xff\x00junk"], ids=["lost", "empty", "junk"])
def test_damage_to_any_one_file_is_found(release, damage):
    for name, whole in files_in(release).items():
        (release / name).unlink() if damage is None else (release / name).write_bytes(damage)
        assert list(problems(release)) == [name]
        (release / name).write_bytes(whole)


def test_no_path_is_followed_out_of_the_bag(release):
    """Each file outside has the very bytes that are listed, so following would pass."""
    outside = (release / take(1)).rename(release.parent / "outside.wav")
    edit(release / "manifest-sha256.txt", take(1), "data/../../outside.wav")
    edit(
        release / "manifest-sha256.txt",
        take(2),
        str(shutil.copy(release / take(2), release.parent)),
    )
    found = problems(release)
    assert "outside the release" in found["data/../../outside.wav"]
    assert "outside the release" in found[str(release.parent / "000002.wav")]
    edit(release / "data/train.csv", take(1).removeprefix("data/"), f"../../{outside.name}")
    with pytest.raises(DataError, match="no take"):
        open_dataset(release)
    assert "no take" in problems((release / "data").rename(release.parent / "alone"))["train.csv"]


@pytest.mark.skipif(os.name == "nt", reason="Links and pipes need a Unix system.")
def test_links_and_pipes_are_named_and_never_opened(release):
    for name in (take(1), "data/test"):
        (release / name).symlink_to((release / name).rename(release.parent / name[-4:]))
    (release / take(2)).unlink()
    os.mkfifo(release / take(2))
    found = problems(release)
    assert all("not a plain file" in found[name] for name in (take(1), take(2), "data/test"))
    assert "missing" in found["data/test/000/000001.wav"]


def test_tables_that_were_edited_and_bagged_again_are_found(release):
    edit(release / "data/train.csv", ",help,0,", ",help,1,")
    edit(release / "data/test.csv", ",help,0,default,4,", ",help,0,default,1,")
    bagit.Bag(str(release)).save(manifests=True)
    found = problems(release)
    assert "label" in found.pop(take(1))
    assert found == {"data/test/000/000001.wav": "It is in test.csv, against the split rule."}


def test_a_data_folder_shared_alone_has_its_takes_checked(release):
    alone = (release / "data").rename(release.parent / "hub-copy")
    assert (problems(alone), len(open_dataset(alone))) == ({}, 14)
    (alone / "test/000/000001.wav").unlink()
    assert list(problems(alone)) == ["test/000/000001.wav"]


def test_what_is_no_release_is_refused(study):
    for path in (study.root, study.root / "nothing", study.protocol_path):
        assert "is not a release" in cli("validate", path, status=2).stderr
