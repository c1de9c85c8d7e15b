"""The benchmark's report: one JSON file, and one HTML file that needs nothing else."""

import io
import json
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from lipcmd_collect import __version__
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.models import scores
from lipcmd_collect.models.benchmark.results import POOLED, BenchResult, pooled
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.paths import keep_sides, registered, require_consent
from lipcmd_collect.models.registry import CLASSIFIERS, TITLES
from lipcmd_collect.models.selection import words_in

FORMAT = 1  # Of the JSON file.
JSON_FILE = "bench.json"
PAGE_FILE = "bench.html"

ScoreTable = dict[str, dict[str, scores.Score]]  # By model, then by column.

_MAX_CONFUSIONS = 8


def facts_of(bench: Benchmark, scheme: str) -> dict[str, Any]:
    """What must be equal for two results to be compared."""
    dataset = bench.dataset
    return {
        "dataset": dataset.name,
        "release": None if dataset.root == dataset.study_root else dataset.name,
        "scheme": scheme,
        "seed": bench.options.seed,
        "simulated": dataset.simulated,
        "shuffled_labels": bench.shuffle_labels,
        "chance": 1 / len({row.word for row in dataset.rows}),
    }


def run_with_report(
    bench: Benchmark, models: Sequence[str], scheme: str, folder: Path
) -> Generator[BenchResult, None, None]:
    """Each result as it comes, then the pooled ones. Those so far outlive a Ctrl-C or a failure."""
    results = []
    keep_sides(bench.dataset)
    try:
        for result in bench.run(models):
            require_consent(bench.dataset)
            results.append(result)
            yield result
    finally:
        if results:
            _write_report(folder, bench, scheme, results)
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
    yield from pooled(results)


def _write_report(
    folder: Path, bench: Benchmark, scheme: str, results: Sequence[BenchResult]
) -> None:
    dataset, options = bench.dataset, bench.options
    results = [*results, *pooled(results)]
    facts = facts_of(bench, scheme) | {
        "tool_version": __version__,
        "split_seed": dataset.protocol.split.seed,
        "epochs": options.epochs,
        "batch_size": options.batch_size,
        "learning_rate": options.learning_rate,
        "words": dataset.words,
    }
    records = [result.record(dataset.protocol) for result in results]
    whole = {"format": FORMAT, **facts, "results": records}
    with registered(dataset, "report", paths := (folder / JSON_FILE, folder / PAGE_FILE)):
        write_durably(paths[0], json.dumps(whole, ensure_ascii=False, indent=1).encode())
        write_durably(paths[1], _page(bench, facts, results).encode())


def _page(bench: Benchmark, facts: Mapping[str, Any], results: Sequence[BenchResult]) -> str:
    # Pooled if there is such a result, or else the last fold: the largest of the training sizes.
    *other_folds, fold = dict.fromkeys(result.fold for result in results)
    main = [result for result in results if result.fold == fold]
    plain = {_title(result): result for result in main if not result.shots}
    by_fold: dict[int, ScoreTable] = defaultdict(lambda: defaultdict(dict))
    by_shots: ScoreTable = defaultdict(dict)
    for result in sorted(results, key=lambda each: each.shots):
        if other_folds and result.fold != POOLED:
            by_fold[result.shots][_title(result)][result.fold] = result.score
        if result.fold == fold and len(main) > len(plain):
            by_shots[_title(result)][str(result.shots)] = result.score
    rows, protocol = bench.dataset.rows, bench.dataset.protocol
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string((files(__package__) / "report.html").read_text("utf-8")).render(
        facts=facts,
        fold=fold if other_folds and fold != POOLED else None,
        takes=main[0].score.takes,
        word_groups={
            title: scores.by_word_group(each.answers, protocol) for title, each in plain.items()
        },
        participants={
            title: scores.by(each.answers, lambda row: row.participant)
            for title, each in plain.items()
        },
        by_fold=by_fold,
        by_shots=by_shots,
        places={word: place for place, word in enumerate(words_in(rows))},
        confusions={title: _confusion(each) for title, each in plain.items()},
        best=max(plain, key=lambda title: plain[title].score.accuracy),
        best_of_columns=_best_of_columns,
        curve=_curve,
    )


def _best_of_columns(table: ScoreTable) -> dict[str, float]:
    best: dict[str, float] = {}
    for row in table.values():
        for column, score in row.items():
            best[column] = max(score.accuracy, best.get(column, 0))
    return best


def _title(result: BenchResult) -> str:
    title = TITLES[result.model]
    return f"{title}, {result.features}" if result.model in CLASSIFIERS else title


def _confusion(result: BenchResult) -> dict[str, Any]:
    cells: list[dict[str, Any]] = [
        {"word": word, "named": named, "count": count, "share": count / sum(counts.values())}
        for word, counts in scores.confusion(result.answers).items()
        for named, count in counts.items()
    ]
    wrong = [cell for cell in cells if cell["word"] != cell["named"]]
    return {
        "cells": cells,
        "worst": sorted(wrong, key=lambda cell: -cell["count"])[:_MAX_CONFUSIONS],
    }


def _curve(table: ScoreTable, axis: str, chance: float, joined: bool) -> str:
    """An SVG picture. Its only texts are ours, and names that hold letters and digits alone."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    steps = list(_best_of_columns(table))
    figure = Figure(figsize=(9, max(3.4, 0.22 * len(table))), layout="constrained")
    axes = figure.subplots()
    for at, (title, row) in enumerate(table.items()):
        # Side by side, so that equal scores do not hide each other.
        places = [steps.index(step) + 0.3 * ((at + 0.5) / len(table) - 0.5) for step in row]
        style = "osD^"[at // 10 % 4] + ("-" if joined else "")
        axes.plot(
            places, [score.accuracy for score in row.values()], style, markersize=5, label=title
        )
    axes.axhline(chance, color="grey", linestyle=":", label="chance")
    axes.set_xticks(range(len(steps)), steps, rotation=90 if len(steps) > 8 else 0)
    axes.set(xlabel=axis, ylabel="accuracy", ylim=(0, 1.03), xlim=(-0.5, len(steps) - 0.5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
    return text.getvalue()[text.getvalue().index("<svg") :]
