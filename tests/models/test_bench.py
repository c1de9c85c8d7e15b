import json
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from lipcmd_collect import open_dataset
from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.benchmark.classifiers import Vectoriser, components_for
from lipcmd_collect.models.benchmark.model_list import default_models, models_listed
from lipcmd_collect.models.benchmark.report import run_with_report
from lipcmd_collect.models.benchmark.results import POOLED, averaged, pooled
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.paths import require_out_folder
from lipcmd_collect.models.registry import CLASSIFIERS
from lipcmd_collect.models.scores import Score
from lipcmd_collect.progress import no_progress
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.participants.enrolment import enrol
from tests.support.browser import chromium
from tests.support.chart_labels import HARD_WORDS, SCREENS, label_faults
from tests.support.processes import cli, cli_json
from tests.support.studies import copy_of, files_in, make_study, read_csv, record

CHANCE = 1 / 8
QUICK = [*CLASSIFIERS, "compact"]


def test_the_quick_models_beat_chance_and_fall_to_it_with_shuffled_labels(dataset):
    true = list(Benchmark(dataset, dataset.folds()).run(QUICK))
    # A word's takes are right or wrong together, so one shuffle may get three words right by luck.
    shuffles = Benchmark(dataset, dataset.folds(), shuffle_labels=True, seeds=range(3))
    control = list(averaged(list(shuffles.run(QUICK))))
    assert len(true) == len(control) == 11
    for result in true:
        assert result.score.interval[0] > 2 * CHANCE, result.summary()
    for result in control:
        assert result.score.accuracy < 2 * CHANCE, result.summary()
    assert np.mean([each.score.accuracy for each in control]) == pytest.approx(CHANCE, abs=0.06)


def test_bench_prints_a_line_for_each_result_and_writes_the_papers_tables(spoken):
    lines = cli_json("bench", "--models", "RF, resnet18", "--epochs", 12, "--seed", 5, study=spoken)
    assert [(line["model"], line["features"]) for line in lines] == [
        ("rf", "frequency"),
        ("rf", "time-frequency"),
        ("resnet18", "gradient"),
    ]
    assert all(3 * CHANCE < line["accuracy"] <= 1 for line in lines), lines
    page = Path(lines[0]["report"])
    report = json.loads(page.with_suffix(".json").read_bytes())
    assert (report["dataset"], report["seed"], report["simulated"]) == ("mini", 5, True)
    result = report["results"][-1]
    assert {name: group["takes"] for name, group in result["word_groups"].items()} == {
        "1 syllable": 48,
        "2 syllables": 24,
        "3 syllables": 24,
        "Confusable words": 24,
        "All words": 96,
    }
    assert [each["takes"] for each in result["participants"].values()] == [48, 48]
    right = sum(named.get(word, 0) for word, named in result["confusion"].items())
    assert right / 96 == lines[-1]["accuracy"]
    html = page.read_text("utf-8")
    assert "These takes are simulated" in html
    assert "&lt;b&gt;你好" in html
    assert "<b>你好" not in html


def test_new_users_get_a_curve_over_shots(dataset, tmp_path):
    bench = Benchmark(dataset, dataset.folds("participants"), shots=[1, 99])
    results = run_with_report(bench, ["knn"], "participants", tmp_path)
    results = [each for each in results if each.fold != POOLED]
    curve = [each for each in pooled(results) if each.features == "time-frequency"]
    assert [(each.shots, each.score.takes) for each in curve] == [(0, 96), (1, 96), (4, 96)]
    assert curve[-1].score.accuracy > curve[0].score.accuracy
    assert (tmp_path / "bench.html").read_text("utf-8").count('<figure class="curve">') == 2


def test_every_number_of_shots_is_scored_on_the_takes_that_are_no_shots(spoken):
    arguments = ("bench", "--models", "knn", "--scheme", "participants+all", "--json")
    for shots, expected in {
        (): {(0, 160)},
        ("--shots", "1,2"): {(0, 128), (1, 128), (2, 128)},
    }.items():
        done = cli(*arguments, *shots, study=spoken)
        lines = map(json.loads, done.stdout.splitlines())
        assert {(r["shots"], r["takes"]) for r in lines if r["fold"] == POOLED} == expected
        assert ("32 takes are shots" in done.stderr) == bool(shots)
        assert "Reading the study's current takes: mini, 160 simulated takes" in done.stderr


def test_conditions_pool_without_the_training_one_and_say_where_shots_fall_short(tmp_path):
    conditions = "[conditions.near]\n[conditions.far]\nrepetitions = 6\n[conditions.side]\n"
    study = make_study(tmp_path, ["yes", "no"], 10, extra=conditions)
    enrol(study, "p01", "release")
    record(study)
    cli("split", "--scheme", "conditions", study=study)
    arguments = ("bench", study.releases / "mini-v1", "--models", "knn", "--scheme", "conditions")
    done = cli(*arguments, "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(r["fold"], r["shots"], r["takes"]) for r in lines} == {
        *(("near", 0, 4), ("far", 0, 12), ("side", 0, 12), ("side", 4, 12)),
        *((POOLED, 0, 24), (POOLED, 4, 24)),
    }
    assert {r["source"] for r in lines} == {"release"}
    assert "Reading the release: mini-v1" in done.stderr
    for said in (done.stderr, Path(lines[0]["report"]).read_text("utf-8")):
        assert "not 6 shots of every word to adapt with: far has 0, side has 4." in said
        assert "earlier version" not in said
    table = study.releases / "mini-v1/data/schemes/conditions.csv"
    table.write_text(table.read_text().replace(",test,", ",shot-1,"))
    assert "written by an earlier version" in cli(*arguments).stderr


def test_seeds_repeat_the_training_and_never_multiply_the_takes(spoken):
    lines = cli_json("bench", "--models", "dt", "--scheme", "3-fold", "--seeds", 3, study=spoken)
    *runs, mean = (r for r in lines if (r["fold"], r["features"]) == (POOLED, "frequency"))
    accuracies = [run["accuracy"] for run in runs]
    assert [run["seed"] for run in runs] == mean["seeds"] == [0, 1, 2]
    assert (mean["seed"], mean["takes"]) == (None, 160)
    assert mean["accuracy"] == pytest.approx(np.mean(accuracies))
    assert 0 < mean["sd"] == pytest.approx(np.std(accuracies, ddof=1))
    alone = cli_json("bench", "--models", "dt", "--scheme", "kfold-3", "--seed", 2, study=spoken)
    assert alone[-2]["accuracy"] == accuracies[2]


def test_a_bare_bench_chooses_its_models_and_says_how_long_it_takes(spoken):
    done = cli("bench", "--dry-run", "--device", "cpu", "--epochs", 99999, "--json", study=spoken)
    line = json.loads(done.stdout)
    assert line["models"] == QUICK
    assert re.search(r"It should take about [\d,]+ (minutes|hours)", done.stderr)
    assert [path.name for path in Path(line["folds"]).parent.iterdir()] == ["bench-folds.csv"]
    tested = [row["id"] for row in read_csv(Path(line["folds"])) if row["fold_paper"] == "test"]
    assert tested == [row.id for row in open_dataset(spoken.root).test.rows]


def test_all_is_every_model_that_can_read_the_signals():
    echo, video = (Protocol(words=["a", "b"], signals=[each]) for each in ("audio", "video"))
    of_echo, of_video = (set(models_listed("all", each)) for each in (echo, video))
    assert {"rf", "lipreader", "compact"} <= of_echo == set(default_models(echo, gpu=True))
    assert "vivit" in of_video and not of_echo & of_video
    assert default_models(video, gpu=False) == ["compact-video"]
    with pytest.raises(UsageError, match="rf needs audio"):
        models_listed("rf", video)


def stopped_after(count, dataset, folder):
    """What is shown of knn on two folds, with and without a shot, if Ctrl-C follows `count`."""
    bench = Benchmark(dataset, dataset.folds("participants"), shots=[1])
    shown = []

    def show(result):
        shown.append(result)
        if len(shown) == count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_with_report(bench, ["knn"], "participants", folder, show)
    return shown


@pytest.mark.parametrize(("count", "finished"), [(1, 0), (3, 0), (5, 1), (7, 1)])
def test_after_ctrl_c_only_finished_models_are_pooled(dataset, tmp_path, count, finished):
    shown = stopped_after(count, dataset, tmp_path)
    report = json.loads((tmp_path / "bench.json").read_bytes())
    for results in ([each.summary() for each in shown], report["results"]):
        totals = [(r["features"], r["shots"], r["takes"]) for r in results if r["fold"] == POOLED]
        assert totals == [("frequency", 0, 96), ("frequency", 1, 96)] * finished
        assert len(results) == count + len(totals)
    left = ["frequency", "time-frequency"][finished:]
    assert report["unfinished"] == [{"model": "knn", "features": each} for each in left]


async def test_after_ctrl_c_each_column_of_the_page_is_on_the_same_takes(dataset, tmp_path):
    stopped_after(7, dataset, tmp_path)
    async with chromium() as browser:
        page = await browser.open((tmp_path / "bench.html").as_uri())
        assert "Not finished: kNN, time-frequency." in await page.locator("body").inner_text()
        tables = await page.locator(".scores").evaluate_all(
            "all => all.map(t => [...t.rows].slice(1).map(r => [...r.cells].map(c => c.title)))"
        )
    assert [len(rows) for rows in tables] == [1, 2, 2, 1, 1]  # Only those by fold have both.
    for column in (column for rows in tables for column in zip(*rows, strict=True)):
        assert len({title.split()[-1] for title in column if title}) <= 1


def test_after_ctrl_c_the_terminal_pools_the_finished_and_names_the_rest(spoken, processes):
    arguments = ["--models", "knn,compact", "--scheme", "participants", "--shots", 0]
    process = processes.start("bench", *arguments, "--epochs", 1000, study=spoken)
    for _ in range(5):  # The heading, and knn's two vectors on two folds.
        assert process.stdout.readline()
    process.send_signal(signal.SIGINT)
    rest, said = process.stdout.read(), process.stderr.read()
    assert [line.split()[:3] for line in rest.splitlines()] == [
        ["knn", "frequency", POOLED],
        ["knn", "time-frequency", POOLED],
    ]
    assert "Not finished: compact (baseband)." in said
    assert "bench.html" in said
    assert process.wait() == 130


@pytest.mark.parametrize("more", [0, 45])
async def test_in_a_browser_labels_differ_and_neither_clip_nor_collide(tmp_path, more):
    study = make_study(
        tmp_path / "study",
        [*HARD_WORDS, *map("word {}".format, range(more))],
        2,
        extra="[split]\ntest_fraction = 0.5",
    )
    for number in range(3):
        enrol(study, name := f"{'participant-' * 3}{number}", "release")
        record(study, name)
    dataset = open_dataset(study.root)
    bench = Benchmark(dataset, dataset.folds("participants"), shots=[1])
    run_with_report(bench, ["knn"], "participants", tmp_path)
    async with chromium() as browser:
        for screen, scheme in zip(SCREENS, ("dark", "light", "dark"), strict=True):
            page = await browser.open(
                (tmp_path / "bench.html").as_uri(), screen, color_scheme=scheme
            )
            assert await label_faults(page) == []
            ground = await page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (int(ground[4:].split(",")[0]) < 50) == (scheme == "dark")
        seen = await page.locator("body").inner_text()
        assert all(word in seen for word in study.protocol.labels)


def test_each_few_shot_set_fine_tunes_its_own_copy_of_the_trained_network(dataset):
    fold = dataset.folds("participants")[0]
    # With half of the words left to the shots, the network cannot be right on all without them.
    fold = replace(fold, train=[row for row in fold.train if row.label < 4])

    def answers(*shots):
        bench = Benchmark(dataset, [fold], shots=shots)
        return {each.shots: each.answers for each in bench.run(["compact"])}

    both = answers(1, 2)
    assert both[2] == answers(2)[2]
    assert Score.of(both[2]).accuracy > Score.of(both[0]).accuracy


def test_training_sizes_share_their_test_takes_and_are_never_pooled(dataset):
    results = list(Benchmark(dataset, dataset.folds("sizes")).run(["lr"]))
    curve = [each for each in results if each.features == "time-frequency"]
    assert [each.train for each in curve] == [16, 32, 48, 64]
    assert curve[-1].score.accuracy > curve[0].score.accuracy
    assert not list(pooled(results))


@pytest.mark.parametrize(("kind", "features"), [("frequency",) * 2, ("time-frequency", "gradient")])
def test_vectors_are_fitted_on_the_training_takes_only(dataset, kind, features):
    train = dataset.train.rows
    alone, among = (
        Vectoriser(FeatureCache(dataset, rows, features, no_progress), kind, train, 0)[train]
        for rows in (train, dataset.rows)
    )
    np.testing.assert_allclose(among, alone, atol=1e-5)
    np.testing.assert_allclose(among.mean(axis=0), 0, atol=1e-4)


def test_pca_keeps_at_most_1500_components():
    assert [components_for(takes) for takes in (4, 64, 24_000, 240_000)] == [3, 16, 1500, 1500]


@given(st.integers(1, 10_000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_intervals_are_wilsons(counts):
    expected = binomtest(*counts).proportion_ci(method="wilson")
    assert Score(*counts).interval == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bench", "--models", "resnet"], 'Did you mean "resnet18"?'),
        (["bench", "--shots", "few"], "not a list of counts"),
        (["bench", "--seeds", "0"], "1 to 100 runs"),
        (["bench", "--scheme", "1-fold"], "two folds or more"),
        (["bench", "--models", "rf", "--input", "baseband"], "a model of your own"),
        (["bench", "--models", "rf,mine.py"], "as in mine.py:Net"),
        (["train", "--model", "rf"], "bench --models rf"),
        (["train", "--model", "mine.py:Net"], "bench --models FILE.py:NAME"),
        (["train", "compact"], "A model is named by an option"),
        (["train", "--scheme", "participants"], "Give --fold. Choose from: sim01, sim02."),
        (["train", "--learning-rate", "nan"], "above 0"),
        (["features", "--participant", "sim2"], 'Did you mean "sim02"?'),
    ],
)
def test_a_wrong_call_says_what_would_be_right(spoken, arguments, message):
    assert message in cli(*arguments, study=spoken, status=2).stderr


def test_nothing_is_written_into_a_release_or_among_the_recordings(spoken, tmp_path):
    study = copy_of(spoken, tmp_path / "study")
    release = Path(cli_json("split", study=study)[-1]["release"])
    data = shutil.copytree(release / "data", tmp_path / "copied")
    for command in (["bench"], ["features"], ["train", "--model", "compact"]):
        assert (
            "inside the release"
            in cli(*command, "--out", release / "new", study=study, status=2).stderr
        )
    for folder in (release / "data", data, study.recordings / "sim01"):
        with pytest.raises(UsageError, match="another folder"):
            require_out_folder(folder / "new")
    assert not (release / "new").exists()


def test_a_dry_run_leaves_the_folds_of_a_report_alone(spoken, tmp_path):
    said = cli("bench", "--models", "knn", "--shots", "3", "--out", tmp_path, study=spoken).stderr
    assert "--shots is not used" in said
    before = files_in(tmp_path)
    again = cli(
        "bench", "--scheme", "3-fold", "--dry-run", "--out", tmp_path, study=spoken, status=2
    )
    assert "holds a report" in again.stderr and files_in(tmp_path) == before
