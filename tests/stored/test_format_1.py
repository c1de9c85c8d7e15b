"""Simulated studies of format 1, with releases and a model. Later versions must open them whole.

The first has a rejected take, a redo, a note, a review, a changed consent, a reassigned session and
a withdrawal. The archives are never made again.
"""

import json
import zipfile
from pathlib import Path

import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli, cli_json
from tests.support.stored import stored_study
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
    assert [note.text for take in index.takes for note in take.notes] == ["coughed"]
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


@pytest.fixture
def trained(tmp_path):
    """Released and trained on; then p03's session became p04's, and p02 was renamed p05."""
    return stored_study("format-1-model", tmp_path)


def test_a_study_with_corrections_keeps_its_split_and_its_takes_their_first_ids(trained):
    then = {side: read_csv(trained.manifests / f"{side}.csv") for side in ("train", "test")}
    assert cli_json("validate", study=trained)[0]["problems"] == []
    cli("split", "--no-release", study=trained)
    published = {row.session for row in open_dataset(trained.releases / "mini-v1").rows}
    for side, rows in then.items():
        now = read_csv(trained.manifests / f"{side}.csv")
        assert [{key: row[key] for key in rows[0]} for row in now] == rows
        assert {row["id"].partition(".")[0] for row in now} == published


def test_its_model_gives_the_answers_that_it_gave_then_and_can_be_fine_tuned(trained):
    then = [
        json.loads(line) for line in (trained.root / "recognized.jsonl").read_text().splitlines()
    ]
    now = cli_json("recognize", *(line["path"] for line in then), cwd=trained.root)
    assert [line["word"] for line in now] == [line["word"] for line in then]
    assert [line["probability"] for line in now] == pytest.approx(
        [line["probability"] for line in then], abs=1e-4
    )
    (tuned,) = cli_json("finetune", "--participant", "p01", "--epochs", 1, study=trained)
    assert tuned["before"] == 1


@pytest.mark.parametrize("person", ["p04", "p05"])
def test_a_withdrawal_finds_what_was_made_under_an_earlier_name(trained, person):
    (done,) = cli_json("participant", "withdraw", person, "--yes", study=trained)
    assert (done["releases"], done["models"]) == (
        ["mini-v1"],
        [str(trained.root / "models/mini-compact-1")],
    )
    assert list(trained.root.glob("features/*/*")) == []
