"""A simulated study of format 1, with its release. Every later version must open it whole.

It has a rejected take, a redo, a note, a review, a changed consent, a reassigned session and a
withdrawal. The archive is never made again.
"""

import zipfile
from pathlib import Path

import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli_json
from tests.support.studies import read_csv


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("format-1.zip")) as archive:
        archive.extractall(tmp_path)
    return Study(tmp_path, "mini")


def test_it_validates_and_gives_the_tables_that_it_gave_then(stored):
    tables = [stored.manifests / f"{name}.csv" for name in ("manifest", "train", "test")]
    then = list(map(read_csv, tables))
    for table in tables:
        table.unlink()
    assert cli_json("validate", study=stored)[0]["takes"] == 5
    cli_json("split", "--no-release", study=stored)
    for table, rows in zip(tables, then, strict=True):
        assert [{key: row[key] for key in rows[0]} for row in read_csv(table)] == rows


def test_its_people_and_journals_are_whole(stored):
    people = {p["participant"]: p["consent"] for p in cli_json("participant", "list", study=stored)}
    assert people == {"p01": "release", "p02": "record", "p03": None}
    index = read_index(stored, "p01")
    assert [note.text for note in index.notes] == ["coughed"]
    assert [take.record.reasons for take in index.takes if not take.usable] == [("gap",)]
    assert [take.review.action for take in index.takes if take.review] == ["restore"]


def test_its_release_checks_and_loads(stored):
    release = stored.releases / "mini-v1"
    assert cli_json("validate", release)[0]["ok"]
    dataset = open_dataset(release)
    loaded = sorted((dataset.words[label], len(samples)) for samples, label in dataset)
    assert loaded == [("no", 22050)] * 2 + [("你好", 22050)] * 2


def test_recording_goes_on_in_it(stored):
    options = ("--participant", "p02", "--headless", "--audio", "simulated", "--speed", 50)
    cli_json("collect", *options, study=stored)
    assert cli_json("status", study=stored)[0]["missing"] == 0
