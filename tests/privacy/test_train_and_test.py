import json
import shutil
from pathlib import Path

import pytest
import soundfile

from tests.support.lab import RATE, Lab
from tests.support.processes import cli, cli_json
from tests.support.studies import read_csv

TRAIN = ("train", "--model", "compact", "--epochs", 1)
FINETUNE = ("finetune", "--epochs", 1)


def sides(rows):
    return {row["sha256"]: row["side"] for row in rows}


def copy_as(source, target):
    """The same samples in other bytes."""
    with soundfile.SoundFile(target, "w", RATE, 1, "PCM_16") as file:
        file.comment = "A copy."
        file.write(soundfile.read(source, dtype="int16")[0])


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_one_copy_of_the_same_samples_counts(lab, suffix):
    folder = lab.files("p01")
    for n in range(2, 6):
        (folder / f"yes_{n}.wav").unlink()
        copy_as(folder / "yes_1.wav", folder / f"yes_{n}.{suffix}")
    assert lab.bring("p01", folder)["flags"] == {"duplicate": 4}
    assert len(lab.manifest()) == len(sides(rows := lab.split())) == len(rows) == 6
    assert "4 duplicates" in lab.run("validate")


@pytest.mark.parametrize("decision", ["reject", "restore"])
@pytest.mark.parametrize(("person", "name"), [("p01", "no_1"), ("p02", "yes_1")])
def test_copies_that_disagree_count_only_once_someone_decides(lab, person, name, decision):
    folders = {id: lab.files(id) for id in ("p01", "p02")}
    copy_as(folders["p01"] / "yes_1.wav", folders[person] / f"{name}.wav")
    for id, folder in folders.items():
        lab.bring(id, folder)
    assert len(lab.split()) == len(lab.manifest()) == 18
    (right,) = lab.root.glob("recordings/p01/mini/*/*_yes_01.wav")
    (wrong,) = lab.root.glob(f"recordings/{person}/mini/*/*_{name[:-1]}01.wav")
    lab.run(decision, wrong if decision == "reject" else right)
    assert len(lab.split("--drop-flagged")) == 19
    assert right in [lab.root / row["path"] for row in lab.manifest()]


def test_a_release_with_a_copy_is_not_valid_and_no_fold_tests_on_it(pair, tmp_path):
    from lipcmd_collect import open_dataset

    pair.split()
    data = shutil.copytree(pair.root / "releases/mini-v1/data", tmp_path / "shared")
    learned, tested = (read_csv(data / f"{side}.csv")[0] for side in ("train", "test"))
    shutil.copy(data / learned["path"], data / tested["path"])
    table = data / "test.csv"
    table.write_text(table.read_text().replace(tested["sha256"], learned["sha256"]))
    assert f"duplicate of {learned['path']}" in cli("validate", data, status=1).stdout
    dataset = open_dataset(data)
    assert (len(dataset.test), len(dataset.folds()[0].test)) == (4, 3)


@pytest.mark.parametrize("move", ["rename", "reassign", "on another station"])
def test_a_published_take_keeps_its_side(pair, move):
    other = pair.copy("other")
    before = sides(pair.split())
    if move == "reassign":
        pair.run("participant", "add", "p03", "--consent", "release")
        pair.run("reassign", pair.session("p01"), "--participant", "p03")
        pair.run("participant", "withdraw", "p01", "--yes")
    else:
        (pair if move == "rename" else other).run("participant", "rename", "p01", "p03")
        if move != "rename":
            pair.merge(other)
            pair.run("participant", "rename", "p01", "p03")
    assert sides(rows := pair.split()) == before
    assert {row["kept_side"] for row in rows if row["participant"] == "p03"} == {
        "",
        "train",
        "test",
    }
    assert cli_json("validate", pair.root / "releases/mini-v2")[0]["ok"]
    assert not pair.json("split")["new"]
    features = read_csv(Path(pair.json("features")["path"]) / "takes.csv")
    assert {r["id"]: r["split"] for r in features} == {r["id"]: r["side"] for r in rows}


def test_the_rule_places_a_take_that_nothing_has_used(pair):
    pair.run("participant", "rename", "p01", "p03")
    assert not any("kept_side" in row for row in pair.split())


def test_a_release_that_stored_no_sides_still_keeps_them(pair):
    before = sides(pair.split())
    for journal in pair.root.glob("recordings/*/mini/review-*.jsonl"):
        journal.unlink()
    shutil.rmtree(pair.root / "manifests/.derived", ignore_errors=True)
    pair.run("participant", "rename", "p01", "p03")
    assert sides(pair.split()) == before


def test_a_renamed_person_is_not_new_to_a_model_and_no_learned_take_scores_it(pair):
    pair.run(*TRAIN)
    pair.run("participant", "rename", "p01", "p03")
    tuned = pair.json(*FINETUNE, "--participant", "p03")
    assert (tuned["new_to_base"], tuned["takes"]) == (False, 2)


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_model_knows_its_takes_where_the_study_has_lost_their_sides(pair, stored_format):
    record = Path(pair.json(*TRAIN)["path"]) / "run.json"
    if stored_format == 1:
        seen = {"format": 1, "seen": [["p01", "default"]], "takes": [], "fingerprints": []}
        record.write_text(json.dumps(json.loads(record.read_text()) | seen))
    pair.run("participant", "rename", "p01", "p03")
    for journal in pair.root.glob("recordings/*/mini/review-*.jsonl"):
        if '"sides"' in journal.read_text():
            journal.unlink()
    # The rule now makes tests of two takes, one of which was a training take.
    assert pair.json(*FINETUNE, "--participant", "p03")["takes"] == 1


def test_an_uneven_split_and_a_condition_with_no_test_take_are_named(tmp_path):
    lab = Lab(tmp_path / "lab")
    lab.protocol.write_text(lab.protocol.read_text() + "[conditions.near]\n[conditions.far]\n")
    lab.bring("p01", lab.files("near"), "--condition", "near")
    assert "is uneven" not in lab.run("split", "--no-release")
    lab.bring("p01", lab.files("far"), "--condition", "far")
    lab.run("split", "--no-release")
    tests = read_csv(lab.root / "manifests/mini/test.csv")
    lab.run("reject", *(row["path"] for row in tests if row["condition"] == "far"))
    said = lab.run("split")
    assert "uneven: 11% of the takes" in said
    assert "no test take of 1 condition: far." in said


def test_a_protocol_never_gets_the_model_of_one_whose_name_it_begins(pair):
    own = pair.json(*TRAIN)["path"]
    shutil.copy(pair.protocol, pair.protocol.with_stem("mini-conditions"))
    other = ("--study", pair.root, "--protocol", "mini-conditions")
    pattern = ("--pattern", "{word}_{repetition}.wav", "--participant", "p01")
    cli("import", pair.files("other"), *pattern, "--consent", "release", *other)
    cli(*TRAIN, *other)
    assert pair.json(*FINETUNE)["base"] == own
    assert f"Model: {own}" in pair.run("recognize", pair.root / pair.manifest()[0]["path"])
