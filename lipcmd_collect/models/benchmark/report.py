"""The benchmark's report: JSON, CSV, LaTeX, and one HTML file that needs nothing else."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from lipcmd_collect import __version__
from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.schemes import encode_scheme
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.models.benchmark import csv_tables
from lipcmd_collect.models.benchmark.latex import render_latex
from lipcmd_collect.models.benchmark.page import render_page
from lipcmd_collect.models.benchmark.results import BenchResult, averaged, pooled
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.benchmark.tables import ResultTables
from lipcmd_collect.models.paths import keep_sides, registered, require_consent

FORMAT = 1  # Of the JSON file.
JSON_FILE = "bench.json"
PAGE_FILE = "bench.html"
FOLDS_FILE = "bench-folds.csv"


def facts_of(bench: Benchmark, scheme: str) -> dict[str, Any]:
    """What must be equal for two results to be compared."""
    dataset = bench.dataset
    return {
        "dataset": dataset.name,
        "source": "study" if dataset.root == dataset.study_root else "release",
        "release": None if dataset.root == dataset.study_root else dataset.name,
        "scheme": scheme,
        "seed": bench.seeds[0],
        "simulated": dataset.simulated,
        "shuffled_labels": bench.shuffle_labels,
        "chance": 1 / len({row.word for row in dataset.rows}),
    }


def run_with_report(
    bench: Benchmark,
    models: Sequence[str],
    scheme: str,
    folder: Path,
    on_result: Callable[[BenchResult], None] = lambda _: None,
    given: Sequence[BenchResult] = (),
    on_tables: Callable[[ResultTables], None] = lambda _: None,
) -> list[BenchResult]:
    """Each result as it comes, then the pooled ones and the means over seeds.

    Those so far outlive a Ctrl-C or a failure. `given` are results from a table of predictions.
    """
    results: list[BenchResult] = []
    keep_sides(bench.dataset)
    try:
        for result in chain(given, bench.run(models)):
            require_consent(bench.dataset)
            results.append(result)
            on_result(result)
    finally:
        unfinished = bench.unfinished(models, results)
        # Pooled over fewer folds, a model would be scored on other takes than the rest.
        finished = [each for each in results if (each.model, each.features) not in unfinished]
        totals = list(pooled(finished))
        means = [each for each in averaged(finished + totals) if each.by_seed]
        if results:
            tables = ResultTables(results + totals, bench.dataset.protocol)
            _write_report(folder, bench, scheme, results + totals + means, tables, unfinished)
            for total in totals + means:
                on_result(total)
            on_tables(tables)
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
    return results + totals + means


def write_folds(bench: Benchmark, folder: Path) -> None:
    """For someone who trains elsewhere, so the takes' sides are kept from now on."""
    keep_sides(bench.dataset)
    _write(bench.dataset, folder, {FOLDS_FILE: _folds_csv(bench)})


def _write_report(
    folder: Path,
    bench: Benchmark,
    scheme: str,
    results: Sequence[BenchResult],
    tables: ResultTables,
    unfinished: Sequence[tuple[str, str]],
) -> None:
    dataset, options = bench.dataset, bench.options
    facts = facts_of(bench, scheme) | {
        "tool_version": __version__,
        "split_seed": dataset.protocol.split.seed,
        "seeds": list(bench.seeds),
        "epochs": options.epochs,
        "batch_size": options.batch_size,
        "learning_rate": options.learning_rate,
        "input_size": options.input_size and "x".join(map(str, options.input_size)),
        "randaugment": options.randaugment,
        "arcface": options.arcface,
        "pretrained": options.pretrained and options.pretrained.name,
        "words": dataset.words,
        "notes": bench.notes,
        "unfinished": [{"model": model, "features": features} for model, features in unfinished],
    }
    whole = {
        "format": FORMAT,
        **facts,
        "results": [result.record(dataset.protocol) for result in results],
        "comparisons": [pair.record() for pair in tables.comparisons],
    }
    files = {
        JSON_FILE: json.dumps(whole, ensure_ascii=False, indent=1).encode(),
        PAGE_FILE: render_page(dataset, facts, tables).encode(),
        "bench.tex": render_latex(facts, tables).encode(),
        "bench.csv": csv_tables.results_csv(results, facts),
        "bench-groups.csv": csv_tables.groups_csv(results, dataset.protocol, dataset.simulated),
        "bench-predictions.csv": csv_tables.predictions_csv(results),
        "bench-comparisons.csv": csv_tables.comparisons_csv(tables.comparisons, dataset.simulated),
        FOLDS_FILE: _folds_csv(bench),
    }
    _write(dataset, folder, files)


def _folds_csv(bench: Benchmark) -> bytes:
    return encode_scheme(bench.dataset.rows, bench.folds, with_ids=True)


def _write(dataset: Dataset, folder: Path, files: Mapping[str, bytes]) -> None:
    with registered(dataset, "report", [folder / name for name in files]):
        for name, data in files.items():
            write_durably(folder / name, data)
