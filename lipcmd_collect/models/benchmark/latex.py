"""The benchmark's tables, to `\\input` into a paper."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lipcmd_collect.dataset.schemes import PAPER
from lipcmd_collect.models.benchmark.comparison import p_text
from lipcmd_collect.models.benchmark.results import POOLED
from lipcmd_collect.models.benchmark.tables import ResultTables, ScoreTable, best_of_columns
from lipcmd_collect.names import counted, printable

_LINE_CHARACTERS = 80  # Of a table's row, on a page of the class `article`.
_SCORE_CHARACTERS = len("100.0")
_ESCAPES = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        **{char: f"{{{char}}}" for char in "[]*`"},  # Else an argument of `\\`, or a ligature.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\n": " ",
    }
)


def escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_ESCAPES))


def render_latex(facts: Mapping[str, Any], tables: ResultTables) -> str:
    about = f"{facts['dataset']}, scheme {facts['scheme']}."
    about += " The takes are simulated." if facts["simulated"] else ""
    about += " The training labels were shuffled." if facts["shuffled_labels"] else ""
    by = {
        "kind of word": tables.word_groups,
        "participant": tables.participants,
        **{
            f"fold, with {counted(shots, 'shot')}" if shots else "fold": table
            for shots, table in tables.by_fold.items()
        },
        "number of shots": tables.by_shots,
        "training seed": tables.by_seed,
    }
    comments = (f"% {escape(note)}" for note in facts["notes"])
    parts = ["\n".join(["% Needs \\usepackage{booktabs}.", *comments]), _summary(tables, about)]
    written: list[ScoreTable] = []
    for name, table in by.items():
        if len(best_of_columns(table)) > 1 and table not in written:  # Else it adds nothing.
            written.append(table)
            parts += _scores(table, f"Accuracy (%) by {name} on {about}")
    if tables.against_best:
        parts.append(_comparisons(tables, about))
    return "\n\n".join(parts) + "\n"


def _summary(tables: ResultTables, about: str) -> str:
    rows = []
    for title, result in tables.plain.items():
        low, high = result.score.interval
        spread = "" if result.sd is None else rf" $\pm$ {100 * result.sd:.1f}"
        accuracy = f"{100 * result.score.accuracy:.1f}{spread}"
        rows.append([escape(title), accuracy, f"{100 * low:.1f}--{100 * high:.1f}"])
    takes = counted(next(iter(tables.plain.values())).score.takes, "test take")
    seeds = " Mean and standard deviation over training seeds." if tables.by_seed else ""
    fold = "" if tables.fold in (POOLED, PAPER) else f" The fold is {tables.fold}."
    caption = f"Accuracy (%) on {takes} of {about}{fold}{seeds}"
    return _table(caption, ["Model", "Accuracy", "95% interval"], rows)


def _scores(table: ScoreTable, caption: str) -> Iterator[str]:
    best = best_of_columns(table)
    width = max(_SCORE_CHARACTERS, *map(len, best)) + 2
    fitting = max(1, (_LINE_CHARACTERS - max(map(len, table))) // width)
    count = math.ceil(len(best) / math.ceil(len(best) / fitting))  # In parts of one size.
    for start in range(0, len(best), count):
        columns, rows = list(best)[start : start + count], []
        for title, row in table.items():
            rows.append(cells := [escape(title)])
            for column in columns:
                text = f"{100 * row[column].accuracy:.1f}" if column in row else ""
                bold = text and len(table) > 1 and row[column].accuracy == best[column]
                cells.append(rf"\textbf{{{text}}}" if bold else text)
        yield _table(f"{caption} Continued." if start else caption, ["Model", *columns], rows)


def _comparisons(tables: ResultTables, about: str) -> str:
    first, *_ = pairs = tables.against_best
    rows = [
        [
            escape(tables.title(pair.other)),
            f"{100 * pair.difference:.1f}",
            f"{pair.wins} / {pair.ties} / {pair.losses}",
            *(escape(p_text(p)) for p in (pair.p, pair.p_holm)),
        ]
        for pair in pairs
    ]
    caption = f"{tables.title(first.better)} against each other model on {about} {first.method}"
    return _table(caption, ["Against", "Points", "Wins / ties / losses", "p", "p (Holm)"], rows)


def _table(caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The rows are LaTeX already."""
    head, *body = (" & ".join(row) + r" \\" for row in [list(map(escape, headings)), *rows])
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escape(caption)}}}\smallskip",
            rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    )
