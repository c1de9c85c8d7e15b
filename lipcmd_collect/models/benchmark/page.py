"""The benchmark's page. Each column of a table holds scores on the same takes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.report.charts import Axis
from lipcmd_collect.dataset.report.labels import word_labels
from lipcmd_collect.dataset.report.templates import load_template
from lipcmd_collect.dataset.schemes import PAPER
from lipcmd_collect.models import scores
from lipcmd_collect.models.benchmark.results import POOLED, BenchResult
from lipcmd_collect.models.registry import CLASSIFIERS, TITLES
from lipcmd_collect.models.selection import words_in

ScoreTable = dict[str, dict[str, scores.Score]]  # By model, then by column.

_MAX_CONFUSIONS = 8


def render_page(dataset: Dataset, facts: Mapping[str, Any], results: Sequence[BenchResult]) -> str:
    # Pooled if there is such a result, or else the last fold: the largest of the training sizes.
    *other_folds, fold = dict.fromkeys(result.fold for result in results)
    main = [result for result in results if result.fold == fold]
    plain = {_title(result.model, result.features): result for result in main if not result.shots}
    by_fold: dict[int, ScoreTable] = defaultdict(lambda: defaultdict(dict))
    by_shots: ScoreTable = defaultdict(dict)
    for result in sorted(results, key=lambda each: each.shots):
        if other_folds and result.fold != POOLED:
            by_fold[result.shots][_title(result.model, result.features)][result.fold] = result.score
        if result.fold == fold and len(main) > len(plain):
            by_shots[_title(result.model, result.features)][str(result.shots)] = result.score
    protocol, words = dataset.protocol, words_in(dataset.rows)
    labels = word_labels([*protocol.labels, *words])
    return load_template(Path(__file__).with_name("report.html")).render(
        facts=facts,
        fold=fold if fold not in (POOLED, PAPER) else None,
        unfinished=[_title(**each) for each in facts["unfinished"]],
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
        places={word: place for place, word in enumerate(words)},
        labels={word: labels[word] for word in words},
        confusions={title: _confusion(each) for title, each in plain.items()},
        best=max(plain, key=lambda title: plain[title].score.accuracy),
        best_of_columns=_best_of_columns,
        axis=Axis.covering(0, 100, 5),
    )


def _best_of_columns(table: ScoreTable) -> dict[str, float]:
    best: dict[str, float] = {}
    for row in table.values():
        for column, score in row.items():
            best[column] = max(score.accuracy, best.get(column, 0))
    return best


def _title(model: str, features: str) -> str:
    return f"{TITLES[model]}, {features}" if model in CLASSIFIERS else TITLES[model]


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
