"""A simulated study of format 2, with both signals, a release and a model. It is never made again.

p01 has a rejected take and a second session. p03's session became p04's, and p03 then withdrew.
p05 did not agree to a release.
"""

import json

import numpy as np
import pytest

from lipcmd_collect import open_dataset
from tests.support.processes import cli_json
from tests.support.stored import stored_study
from tests.support.studies import read_csv

MODEL = "models/mini-compact-fused-1"


@pytest.fixture
def stored(tmp_path):
    return stored_study("format-2", tmp_path)


def test_it_validates_and_gives_the_people_and_tables_that_it_gave_then(stored):
    tables = [stored.manifests / f"{name}.csv" for name in ("manifest", "train", "test")]
    then = list(map(read_csv, tables))
    assert list(map(len, then)) == [16, 8, 8]
    for table in tables:
        table.unlink()
    assert cli_json("validate", study=stored)[0]["problems"] == []
    cli_json("split", "--no-release", study=stored)
    for table, rows in zip(tables, then, strict=True):
        assert [{key: row[key] for key in rows[0]} for row in read_csv(table)] == rows
    people = cli_json("participant", "list", study=stored)
    assert [(each["consent"], each["covers"]) for each in people] == [
        *[("release", ["video"])] * 2,
        (None, []),
        ("release", ["video"]),
        ("record", ["video"]),
    ]


def test_its_release_checks_and_holds_the_studys_sound_and_mouths(stored):
    release = stored.releases / "mini-v1"
    assert cli_json("validate", release)[0]["ok"]
    published, study = open_dataset(release), open_dataset(stored.root)
    originals = {row.id: row for row in study.rows}
    assert len(published) == 12
    for row in published.rows:
        assert row.word == (original := originals[row.id]).word
        assert published.load(row).shape == (44100,)
        crops = published.mouth_crops(row).astype(float)
        assert crops.shape[1:] == (96, 96)
        assert np.abs(crops - study.mouth_crops(original)).mean() < 1


def test_its_model_gives_the_answers_that_it_gave_then_and_can_be_fine_tuned(stored):
    lines = (stored.root / "recognized.jsonl").read_text().splitlines()
    then = list(map(json.loads, lines))
    now = cli_json("recognize", *(line["path"] for line in then), cwd=stored.root)
    for old, new in zip(then, now, strict=True):
        assert (new["word"], new["signals"]) == (old["word"], ["audio", "video"])
        assert new["probability"] == pytest.approx(old["probability"], abs=0.01)  # Of new crops.
    (tuned,) = cli_json("finetune", "--participant", "p01", "--epochs", 1, study=stored)
    assert tuned["before"] == 1


def test_recording_goes_on_in_it(stored):
    cli_json("reject", open_dataset(stored.root).rows[-1].id, study=stored)
    assert cli_json("status", study=stored)[-1]["missing"] == 1
    options = ("--participant", "p05", "--headless", "--audio", "simulated", "--speed", 5)
    cli_json("collect", *options, "--camera", "simulated", study=stored)
    assert cli_json("status", study=stored)[-1]["missing"] == 0


def test_a_withdrawal_finds_its_release_and_its_model(stored):
    (done,) = cli_json("participant", "withdraw", "p04", "--yes", study=stored)
    assert (done["releases"], done["models"]) == (["mini-v1"], [str(stored.root / MODEL)])
    assert list(stored.root.glob("recordings/p04/**/*mp4*")) == []
