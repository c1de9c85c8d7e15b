"""The benchmark's report: one JSON file, and one HTML file that needs nothing else."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lipcmd_collect import __version__
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.models.benchmark.page import render_page
from lipcmd_collect.models.benchmark.results import BenchResult, pooled
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.paths import keep_sides, registered, require_consent

FORMAT = 1  # Of the JSON file.
JSON_FILE = "bench.json"
PAGE_FILE = "bench.html"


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
    bench: Benchmark,
    models: Sequence[str],
    scheme: str,
    folder: Path,
    on_result: Callable[[BenchResult], None] = lambda _: None,
) -> list[BenchResult]:
    """Each result as it comes, then the pooled ones. Those so far outlive a Ctrl-C or a failure."""
    results: list[BenchResult] = []
    keep_sides(bench.dataset)
    try:
        for result in bench.run(models):
            require_consent(bench.dataset)
            results.append(result)
            on_result(result)
    finally:
        unfinished = bench.unfinished(models, results)
        # Pooled over fewer folds, a model would be scored on other takes than the rest.
        totals = list(pooled([r for r in results if (r.model, r.features) not in unfinished]))
        if results:
            _write_report(folder, bench, scheme, results + totals, unfinished)
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
        for total in totals:
            on_result(total)
    return results + totals


def _write_report(
    folder: Path,
    bench: Benchmark,
    scheme: str,
    results: Sequence[BenchResult],
    unfinished: Sequence[tuple[str, str]],
) -> None:
    dataset, options = bench.dataset, bench.options
    facts = facts_of(bench, scheme) | {
        "tool_version": __version__,
        "split_seed": dataset.protocol.split.seed,
        "epochs": options.epochs,
        "batch_size": options.batch_size,
        "learning_rate": options.learning_rate,
        "words": dataset.words,
        "unfinished": [{"model": model, "features": features} for model, features in unfinished],
    }
    records = [result.record(dataset.protocol) for result in results]
    whole = {"format": FORMAT, **facts, "results": records}
    page = render_page(dataset, facts, results)
    with registered(dataset, "report", paths := (folder / JSON_FILE, folder / PAGE_FILE)):
        write_durably(paths[0], json.dumps(whole, ensure_ascii=False, indent=1).encode())
        write_durably(paths[1], page.encode())
