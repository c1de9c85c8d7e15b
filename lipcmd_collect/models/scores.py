"""The paper's tables, from what a model said of each test take."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.protocol.model import Protocol

_Z = 1.959964  # Of a 95% interval.


class Prediction(NamedTuple):
    row: Row
    word: str  # Empty if the model named none.


class Score(NamedTuple):
    correct: float  # Whole, unless it is a mean over seeds.
    takes: int

    @classmethod
    def of(cls, answers: Sequence[Prediction]) -> "Score":
        """A take that was answered once for each seed is still one take."""
        correct, takes = sum(w == row.word for row, w in answers), len({r.id for r, _ in answers})
        return cls(correct if takes == len(answers) else correct * takes / len(answers), takes)

    @property
    def accuracy(self) -> float:
        return self.correct / self.takes

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which holds for few takes and near 0 or 1."""
        takes, wrong = self.takes, self.takes - self.correct
        centre = (self.correct + _Z**2 / 2) / (takes + _Z**2)
        reach = _Z / (takes + _Z**2) * math.sqrt(self.correct * wrong / takes + _Z**2 / 4)
        return (centre - reach if self.correct else 0.0), (centre + reach if wrong else 1.0)

    def record(self) -> dict[str, object]:
        return {"accuracy": self.accuracy, "interval": self.interval, **self._asdict()}

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.accuracy:.1%} ({low:.1%} to {high:.1%})"


class Outcomes(NamedTuple):
    """How many takes a model named rightly or wrongly, and how many it refused to name."""

    right: int
    wrong: int
    refused: int

    @classmethod
    def of(cls, answers: Sequence[Prediction], still_words: Collection[str] = ()) -> "Outcomes":
        """For a take of rest, no word is the right answer."""
        right = sum(word == ("" if row.word in still_words else row.word) for row, word in answers)
        wrong = sum(word not in ("", row.word) for row, word in answers)
        return cls(right, wrong, len(answers) - right - wrong)

    def __str__(self) -> str:
        return f"{self.right:,} named rightly, {self.wrong:,} wrongly, {self.refused:,} refused"


def predictions(rows: Sequence[Row], words: Iterable[str]) -> list[Prediction]:
    return [Prediction(*pair) for pair in zip(rows, words, strict=True)]


def by_word_group(answers: Sequence[Prediction], protocol: Protocol) -> dict[str, Score]:
    chosen = {
        name: [each for each in answers if each.row.word in words]
        for name, words in protocol.word_groups.items()
    }
    return {name: Score.of(some) for name, some in chosen.items() if some}


def by(answers: Sequence[Prediction], key: Callable[[Row], str]) -> dict[str, Score]:
    groups = defaultdict(list)
    for answer in answers:
        groups[key(answer.row)].append(answer)
    return {name: Score.of(groups[name]) for name in sorted(groups)}


def confusion(answers: Sequence[Prediction]) -> dict[str, dict[str, int]]:
    """For each word that was mouthed, how often each word was named. Zeros are left out."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row, word in answers:
        counts[row.word][word] += 1
    return {word: dict(named.most_common()) for word, named in counts.items()}
