"""The benchmark's page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.report.charts import Axis
from lipcmd_collect.dataset.report.labels import word_labels
from lipcmd_collect.dataset.report.templates import load_template
from lipcmd_collect.dataset.schemes import PAPER
from lipcmd_collect.models import scores
from lipcmd_collect.models.benchmark.comparison import p_text
from lipcmd_collect.models.benchmark.results import POOLED, BenchResult
from lipcmd_collect.models.benchmark.tables import ResultTables, best_of_columns

_MAX_CONFUSIONS = 8


def render_page(dataset: Dataset, facts: Mapping[str, Any], tables: ResultTables) -> str:
    plain = tables.plain
    best = max(plain, key=lambda title: plain[title].score.accuracy)
    seen = {row.word for row in dataset.rows}
    seen.update(word for each in plain.values() for _, word in each.answers)
    words = [word for word in dataset.words if word in seen]
    labels = word_labels([*dataset.words, *words])
    return load_template(Path(__file__).with_name("report.html")).render(
        facts=facts,
        tables=tables,
        fold=tables.fold if tables.fold not in (POOLED, PAPER) else None,
        unfinished=[tables.title_of(**each) for each in facts["unfinished"]],
        takes=plain[best].score.takes,
        places={word: place for place, word in enumerate(words)},
        labels={word: labels[word] for word in words},
        confusions={title: _confusion(each) for title, each in plain.items()},
        best=best,
        best_of_columns=best_of_columns,
        p_text=p_text,
        axis=Axis.covering(0, 100, 5),
    )


def _confusion(result: BenchResult) -> dict[str, Any]:
    cells: list[dict[str, Any]] = [
        {"word": word, "named": named, "count": count, "share": count / sum(counts.values())}
        for word, counts in scores.confusion(result.answers).items()
        for named, count in counts.items()
        if named
    ]
    wrong = [cell for cell in cells if cell["word"] != cell["named"]]
    return {
        "cells": cells,
        "worst": sorted(wrong, key=lambda cell: -cell["count"])[:_MAX_CONFUSIONS],
    }
