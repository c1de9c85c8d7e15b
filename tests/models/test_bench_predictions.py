import json
from pathlib import Path

import pytest

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.table_output import encode_table
from lipcmd_collect.models.benchmark.prediction_table import read_predictions
from tests.support.processes import cli, cli_json
from tests.support.studies import copy_of, files_in, read_csv


@pytest.fixture
def score(dataset, tmp_path):
    """Scores rows as a table. Gives how many are right, and what was said about them."""

    def score(rows, columns=("id", "prediction"), scheme="paper"):
        (path := tmp_path / "mine.csv").write_bytes(encode_table(columns, rows))
        folds, said = dataset.folds(scheme), []
        results = read_predictions(path, dataset, folds, {f.name: [] for f in folds}, said.append)
        return sum(each.score.correct for each in results), "".join(said)

    return score


@pytest.fixture
def right(dataset):
    return [(row.id, row.word) for row in dataset.test.rows]


def test_benchs_own_predictions_score_as_they_did(spoken, tmp_path):
    options = ("--scheme", "participants+all", "--shots", "2")
    first = cli_json("bench", "--models", "dt", "--seeds", "4,7", *options, study=spoken)
    table = Path(first[0]["report"]).with_name("bench-predictions.csv")
    assert len(read_csv(table)) == 128 * 2 * 2 * 2  # Vectors, seeds and numbers of shots.
    again = cli_json("bench", "--predictions", table, *options, "--out", tmp_path, study=spoken)
    keys = ("features", "fold", "shots", "seed", "accuracy", "takes")
    assert {tuple(map(r.get, keys)) for r in again} == {tuple(map(r.get, keys)) for r in first}
    assert [float(row["accuracy"]) for row in read_csv(tmp_path / "bench.csv")] == [
        line["accuracy"] for line in again
    ]
    pairs = json.loads((tmp_path / "bench.json").read_bytes())["comparisons"]
    assert [(pair["shots"], pair["unit"]) for pair in pairs] == [
        (0, "participant"),
        (2, "participant"),
    ]
    assert len(read_csv(tmp_path / "bench-comparisons.csv")) == 2


def test_takes_may_go_by_path_and_words_by_label_or_in_another_case(score, dataset, right):
    rows = dataset.test.rows
    assert score(right, ("id", "word")) == (96, "")
    assert score([(r.path, r.word.upper()) for r in rows], ("Path", "Predicted")) == (96, "")
    assert score([(r.id, r.label) for r in rows], ("id", "predicted_label")) == (96, "")


def test_paths_and_folds_may_be_written_as_another_program_has_them(score, dataset):
    rows = dataset.test.rows
    for start in ("./", "/home/me/my study/", "C:\\study\\"):
        assert score([(start + r.path, r.word) for r in rows], ("path", "prediction")) == (96, "")
    by_column = [(r.id, r.word, f"fold_{r.participant}") for r in rows]
    assert score(by_column, ("id", "prediction", "fold"), "participants") == (96, "")


def test_rows_that_cannot_change_the_score_are_named_and_passed_over(score, dataset, right):
    learned = dataset.train.rows[0].id
    rows = [(right[0][0], ""), *right[1:], right[1], (learned, "up"), ("nobody.1", "up")]
    correct, said = score(rows)
    assert correct == 95
    assert f'counted as wrong (1): "{right[0][0]}" on line 2' in said
    assert f'counted once (1): "{right[1][0]}" on line 98' in said
    assert f'Not tested in these folds, so not scored (1): "{learned}" on line 99' in said
    assert 'Not a take of this dataset, so not scored (1): "nobody.1" on line 100' in said


def test_every_fault_of_a_table_is_named_at_once(score, right):
    with pytest.raises(DataError) as raised:
        score([(right[1][0], "musik"), *right[2:], (right[2][0], "november")])
    assert f"with no prediction (1): {right[0][0]}" in raised.value.cause
    assert f'"musik" for "{right[1][0]}" on line 2 (Did you mean "music"?)' in raised.value.cause
    assert f'another word (1): "{right[2][0]}" on line 97' in raised.value.cause


def test_what_could_be_misread_is_refused(score, right):
    with pytest.raises(DataError, match='no column "prediction"'):  # A copy of test.csv.
        score([(*row, "sim01") for row in right], ("id", "word", "participant"))
    with pytest.raises(DataError, match='no column "fold"'):
        score(right, scheme="sizes")
    with pytest.raises(DataError, match=r"no prediction \(48\)"):  # Scored in another's fold.
        score([(*row, "sim01") for row in right], ("id", "prediction", "fold"), "participants")
    with pytest.raises(DataError, match="with words in it"):
        score([(id, "") for id, _ in right])


def test_a_withdrawal_erases_every_file_of_the_report(spoken, right, tmp_path):
    study, out = copy_of(spoken, tmp_path / "study"), tmp_path / "out"
    (table := tmp_path / "mine.csv").write_bytes(encode_table(("id", "prediction"), right))
    cli("bench", "--predictions", table, "--out", out, study=study)
    assert len(files_in(out)) == 8
    cli("participant", "withdraw", "sim02", "--yes", study=study)
    assert files_in(out) == {}


def test_neither_of_two_equal_models_is_said_to_score_highest(spoken, right, tmp_path):
    rows = [(*row, model) for model in "ab" for row in right]
    (table := tmp_path / "mine.csv").write_bytes(encode_table(("id", "prediction", "model"), rows))
    said = cli("bench", "--predictions", table, "--out", tmp_path / "out", study=spoken).stderr
    assert "shares the best score" in said and "highest" not in said
