"""From what a user asked for to a benchmark that is ready to run. Mistakes are found here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.schemes import (
    CONDITION_TESTS,
    folds_of,
    holds_out,
    tests_on_all,
    without_a_fold,
)
from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.benchmark.model_list import network_for_input
from lipcmd_collect.models.benchmark.prediction_table import read_predictions
from lipcmd_collect.models.benchmark.results import POOLED, BenchResult
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.inputs.kinds import ModelInput
from lipcmd_collect.models.registry import NETWORKS, TITLES
from lipcmd_collect.models.selection import differs_from_release, folds_named, words_in
from lipcmd_collect.names import short_list

_PAPERS_SHOTS = 6


def default_shots(scheme: str) -> list[int]:
    """None where they would be taken out of a test that is meant to be of all takes."""
    return [] if tests_on_all(scheme) else [_PAPERS_SHOTS]


def plan_folds(
    dataset: Dataset, scheme: str, names: Sequence[str], shots: Sequence[int]
) -> Benchmark:
    """With notes on where the folds are not what their names suggest."""
    every = folds_of(dataset.rows, dataset.protocol, scheme, k_fold=True)
    bench = Benchmark(dataset, folds := folds_named(every, names), shots=shots)
    if untested := without_a_fold(dataset.rows, scheme, every):
        bench.notes.append(f"No test take yet, and so no fold, for: {short_list(untested)}")
    if differs_from_release(dataset, scheme, every):
        bench.notes.append(
            f"This release's schemes/{scheme}.csv was written by an earlier version, and has other "
            "test takes or shots. Do not compare these figures with those from that table."
        )
    bench.notes += [
        f"The models learn in the condition {fold.name}, so {POOLED} leaves it out."
        for fold in folds
        if fold.is_reference and len(folds) > 1
    ]
    if taken := sum(len(a.test) - len(b.test) for a, b in zip(folds, bench.folds, strict=True)):
        bench.notes.append(
            f"{taken:,} takes are shots, and are left out of the test with any number of shots, "
            "0 included. Without --shots, every take is tested."
        )
    if holds_out(scheme) and (short := bench.shortfall()):
        if scheme.startswith("conditions") and not tests_on_all(scheme):
            short += (
                f" A condition keeps {CONDITION_TESTS} takes of each word for its test: "
                "record more, or take shots out of the test with +all."
            )
        bench.notes.append(short)
    return bench


def with_user_networks(
    bench: Benchmark, models: Sequence[str], typed_input: str | None
) -> Benchmark:
    if not (own := [name for name in models if name not in TITLES]):
        if typed_input:
            raise UsageError(
                "--input is for a model of your own: a built-in one has its input.",
                "Add --models FILE.py:NAME, or leave --input out.",
            )
        return bench
    from lipcmd_collect.models.benchmark.user_network import load_network

    protocol, words = bench.dataset.protocol, len(words_in(bench.dataset.rows))
    like = network_for_input(typed_input, protocol)
    reads = ModelInput(NETWORKS[like].features, protocol, bench.options.input_size)
    notes = [
        f"{Path(name).name} has the input, augmentation and recipe of {like}: "
        f"{reads.kind}, of shape {reads.shape}."
        for name in own
    ]
    networks = {name: load_network(name, like, reads, words) for name in own}
    return replace(bench, user_networks=networks, notes=bench.notes + notes)


def given_results(
    bench: Benchmark, tables: Sequence[Path], warn: Callable[[str], None]
) -> list[BenchResult]:
    if tables and bench.shuffle_labels:
        raise UsageError(
            "--shuffle-labels cannot change predictions that are already made.", "Leave one out."
        )
    shots = {fold.name: bench.shot_counts(fold) for fold in bench.folds}
    return [
        result
        for path in dict.fromkeys(tables)
        for result in read_predictions(path, bench.dataset, bench.folds, shots, warn)
    ]
