"""The benchmark's results as CSV, a row for each figure."""

from collections.abc import Mapping, Sequence
from typing import Any

from lipcmd_collect.files.table_output import Cell, encode_table
from lipcmd_collect.models.benchmark.comparison import Comparison
from lipcmd_collect.models.benchmark.results import POOLED, BenchResult
from lipcmd_collect.models.scores import Score
from lipcmd_collect.protocol.model import Protocol

_KEY = ("model", "features", "seed", "fold", "shots")
_SCORE = ("accuracy", "low", "high", "correct", "takes")
_TAKE = ("id", "participant", "condition", "word")
_FACTS = ("dataset", "scheme", "simulated", "shuffled_labels")
_COMPARISON = (
    *("fold", "shots", "model", "features", "other_model", "other_features", "difference"),
    *Comparison._fields[2:],
)


def results_csv(results: Sequence[BenchResult], facts: Mapping[str, Any]) -> bytes:
    about = [facts[name] for name in _FACTS]
    rows = (
        (*_key(each), *_score(each.score), _or_empty(each.sd), _or_empty(each.train), *about)
        for each in results
    )
    return encode_table((*_KEY, *_SCORE, "sd", "train", *_FACTS), rows)


def groups_csv(results: Sequence[BenchResult], protocol: Protocol, simulated: bool) -> bytes:
    rows = (
        (*_key(each), by, group, *_score(score), simulated)
        for each in results
        for by, table in each.groups(protocol).items()
        for group, score in table.items()
    )
    return encode_table((*_KEY, "by", "group", *_SCORE, "simulated"), rows)


def predictions_csv(results: Sequence[BenchResult]) -> bytes:
    """`bench --predictions` reads it."""
    rows = (
        (
            *_key(each),
            *(getattr(row, name) for name in _TAKE),
            word,
            word == row.word,
            row.simulated,
        )
        for each in results
        if each.fold != POOLED and not each.by_seed
        for row, word in each.answers
    )
    return encode_table((*_KEY, *_TAKE, "prediction", "correct", "simulated"), rows)


def comparisons_csv(comparisons: Sequence[Comparison], simulated: bool) -> bytes:
    records = (each.record() for each in comparisons)
    rows = ((*(record[name] for name in _COMPARISON), simulated) for record in records)
    return encode_table((*_COMPARISON, "simulated"), rows)


def _key(result: BenchResult) -> tuple[Cell, ...]:
    seed = "mean" if result.by_seed else _or_empty(result.seed)
    return result.model, result.features, seed, result.fold, result.shots


def _score(score: Score) -> tuple[Cell, ...]:
    return score.accuracy, *score.interval, *score


def _or_empty(value: float | None) -> Cell:
    return "" if value is None else value
