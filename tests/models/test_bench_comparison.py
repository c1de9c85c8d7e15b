import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from lipcmd_collect.models.benchmark.comparison import compare, holm, sign_flip_test
from lipcmd_collect.models.benchmark.latex import render_latex
from lipcmd_collect.models.benchmark.results import BenchResult, averaged
from lipcmd_collect.models.benchmark.tables import ResultTables
from lipcmd_collect.models.scores import Prediction
from tests.dataset.test_schemes import PROTOCOL, rows_of

ROWS = rows_of(*(f"p_{n}" for n in range(8)))
HARD_NAME = r"[50% of $x_1^2 & {#} ~ <b>--\input|.py:Net"


def result(model, right, rows=ROWS, seed=0):
    answers = [Prediction(row, row.word if right(row) else "") for row in rows]
    return BenchResult(model, "gradient", "paper", 0, 1, 0, answers, seed)


@given(st.lists(st.integers(-30, 30), max_size=8))
def test_p_is_the_share_of_all_signs_that_give_as_large_a_sum(differences):
    sums = [abs(np.dot(signs, differences)) for signs in product((1, -1), repeat=len(differences))]
    assert sign_flip_test(differences) == pytest.approx(np.mean(sums >= sums[0] + np.zeros(1)))


def test_a_model_that_suits_one_person_is_not_called_better():
    (pair,) = compare([result("a", lambda row: row.participant != "p_0"), result("b", bool)])
    assert (pair.better.model, pair.difference) == ("b", 1 / 8)
    assert (pair.unit, pair.wins, pair.ties, pair.losses, pair.p) == ("participant", 1, 7, 0, 1)


def test_a_small_gain_for_everyone_is_found_and_seeds_add_no_people():
    (mean,) = averaged([result("b", bool, seed=seed) for seed in range(3)])
    (pair,) = compare([result("a", lambda row: row.repetition != 20), mean])
    assert (pair.wins, pair.p) == (8, 2 / 2**8)


def test_one_persons_takes_get_mcnemars_exact_test():
    rows = rows_of("p01")
    one = result("a", lambda row: row not in rows[:3], rows)
    (pair,) = compare([one, result("b", lambda row: row not in rows[3:15], rows)])
    assert (pair.unit, pair.wins, pair.losses) == ("take", 12, 3)
    assert pair.p == pytest.approx(binomtest(3, 15).pvalue)


def test_holms_correction_keeps_the_order_of_the_tests():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def latex():
    results = [result(HARD_NAME, bool), result("compact", lambda row: row.repetition > 9)]
    facts = {"dataset": "my_lips", "scheme": "paper", "simulated": True, "shuffled_labels": False}
    return render_latex(
        facts | {"notes": ["A note\non two lines"]}, ResultTables(results, PROTOCOL)
    )


def test_latex_keeps_users_text_as_text_and_labels_simulated_takes():
    text = latex()
    assert r"50\% of \$x\_1\textasciicircum{}2 \& \{\#\}" in text
    assert r"\input" not in text
    assert text.count("The takes are simulated.") == text.count(r"\begin{table}") == 4
    assert r"Compact & 60.0 & 56.4--63.5 \\" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_latex_compiles_and_fits_the_page(tmp_path):
    (tmp_path / "bench.tex").write_text(latex(), "utf-8")
    paper = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{bench}\end{document}"
    )
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    if "booktabs.sty' not found" in done.stdout:
        pytest.skip("needs booktabs")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
