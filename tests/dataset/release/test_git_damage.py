"""Releases that go through real Git, set up as Git for Windows is."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import bagit
import pytest

from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.validate import validate_release
from lipcmd_collect.dataset.scan import scan
from tests.support.processes import cli
from tests.support.sound_card import require_program
from tests.support.studies import files_in, record


@pytest.fixture
def git(tmp_path):
    require_program("git", "git")
    settings = tmp_path / "gitconfig"
    settings.write_text("[core]\nautocrlf = true\n[user]\nname = a\nemail = a@example.org\n")
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": str(settings), "GIT_CONFIG_NOSYSTEM": "1"}
    return lambda *words, cwd=tmp_path: subprocess.run(
        ["git", *words], cwd=cwd, env=env, check=True, capture_output=True
    )


@pytest.fixture
def release(study):
    record(study)
    return publish(scan(study), schemes=["sizes"]).release


def cloned(git, folder, tmp_path):
    shutil.copytree(folder, origin := tmp_path / "origin")
    for words in (["init"], ["add", "."], ["commit", "-m", "Publish"]):
        git(*words, cwd=origin)
    git("clone", "origin", "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("part", ["", "data"])
def test_a_release_or_its_data_comes_through_git_unchanged(git, release, tmp_path, part):
    clone = cloned(git, release / part, tmp_path)
    assert files_in(release / part).items() <= files_in(clone).items()
    assert validate_release(clone).problems == []
    if not part:
        bagit.Bag(str(clone)).validate()


def test_a_copy_that_lost_its_hidden_files_is_told_so(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert ["hidden" in each.message for each in validate_release(copy).problems] == [True, True]


def test_converted_line_ends_are_one_problem_whose_remedy_works(git, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[2] / "stored/format-1.zip") as archive:
        archive.extractall(tmp_path / "old")
    clone = cloned(git, tmp_path / "old/releases/mini-v1", tmp_path)
    said = cli("validate", clone, status=1).stdout
    assert "line ends" in said and "1 problem." in said and "copy it again" not in said
    git(*re.search("`git (.*) URL`", said)[1].split(), "origin", "again")
    assert validate_release(tmp_path / "again").problems == []
    (tmp_path / "again/data/.gitattributes").write_text("* -text")  # The publisher's own cure.
    assert validate_release(tmp_path / "again").problems == []
    with (clone / "data/README.md").open("ab") as card:
        card.write(b"And an edit.\r\n")
    assert [each.path for each in validate_release(clone).problems] == [".", "data/README.md"]


@pytest.mark.parametrize("part", ["", "data"])
def test_pointers_that_git_lfs_left_are_one_problem(release, part):
    for path in release.rglob("*.wav"):
        path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    folder = (release / part).rename(release.with_name("moved"))
    (problem,) = validate_release(folder).problems
    assert "15 files" in problem.message and "git lfs pull" in problem.message
