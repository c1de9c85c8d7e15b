"""A paired test between two models that were scored on the same takes.

One person's takes rise and fall together, so the unit is the participant. Counting takes, as
McNemar's test does, would call a model better because it suits one person.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations
from typing import Literal, NamedTuple

import numpy as np

from lipcmd_collect.models.benchmark.results import BenchResult
from lipcmd_collect.names import counted

_LEVEL = 0.05


class Comparison(NamedTuple):
    better: BenchResult  # Or as good.
    other: BenchResult
    unit: Literal["participant", "take"]  # Takes only if they are all one person's.
    wins: int  # Units in which `better` named more takes rightly.
    losses: int
    ties: int
    p: float
    p_holm: float  # Allowing for every pair that was tested.

    @property
    def difference(self) -> float:
        return self.better.score.accuracy - self.other.score.accuracy

    @property
    def method(self) -> str:
        units = self.wins + self.losses + self.ties
        if self.unit == "take":
            return (
                f"Exact paired test over {counted(units, 'take')} of one participant. "
                "It says nothing about other people."
            )
        least = 2 ** (1 - units)
        few = f" With so few, p cannot fall below {least:g}." if least > _LEVEL else ""
        return f"Exact paired test over {counted(units, 'participant')}.{few}"

    def record(self) -> dict[str, str | float]:
        return {
            **{name: getattr(self.better, name) for name in ("fold", "shots", "model", "features")},
            "other_model": self.other.model,
            "other_features": self.other.features,
            "difference": self.difference,
            **{name: getattr(self, name) for name in self._fields[2:]},
        }


def compare(results: Sequence[BenchResult]) -> list[Comparison]:
    """Every pair, those with the best model first."""
    ranked = sorted(results, key=lambda result: -result.score.accuracy)
    pairs = [_compare(*pair) for pair in combinations(ranked, 2)]
    adjusted = holm([pair.p for pair in pairs])
    return [pair._replace(p_holm=p) for pair, p in zip(pairs, adjusted, strict=True)]


def _compare(better: BenchResult, other: BenchResult) -> Comparison:
    by_person = len({row.participant for row, _ in better.answers}) > 1
    # Seeds are averaged within a unit: more of them are not more people. This keeps integers.
    scale = math.lcm(len(better.answers), len(other.answers))
    gains: Counter[str] = Counter()
    for sign, result in ((1, better), (-1, other)):
        weight = sign * scale // len(result.answers)
        for row, word in result.answers:
            gains[row.participant if by_person else row.id] += weight * (word == row.word)
    signs, p = Counter(np.sign(list(gains.values())).tolist()), sign_flip_test(gains.values())
    unit: Literal["participant", "take"] = "participant" if by_person else "take"
    return Comparison(better, other, unit, signs[1], signs[-1], signs[0], p, p)


def sign_flip_test(differences: Iterable[int]) -> float:
    """How often random signs give a sum as far from 0. For takes, it is McNemar's exact test."""
    differences = [each for each in differences if each]
    chances = np.ones(1)  # Of each total of the sizes that get a plus.
    for size in sorted(map(abs, differences)):
        grown = np.concatenate([chances, np.zeros(size)])
        grown[size:] += chances
        chances = grown / 2
    sums = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return min(1.0, float(chances[abs(sums) >= abs(sum(differences))].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    order = sorted(range(len(p_values)), key=p_values.__getitem__)
    raised = accumulate((p_values[at] * (len(order) - n) for n, at in enumerate(order)), max)
    return [min(1.0, p) for _, p in sorted(zip(order, raised, strict=True))]


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
