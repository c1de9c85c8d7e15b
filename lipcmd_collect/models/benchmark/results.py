"""What the benchmark found, as records."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from lipcmd_collect.models import scores
from lipcmd_collect.models.scores import Prediction, Score
from lipcmd_collect.protocol.model import Protocol

POOLED = "(all)"  # No participant, condition or session can have this name.


class BenchResult(NamedTuple):
    model: str
    features: str
    fold: str
    shots: int  # Takes a word from the fold's held-out side that the model was adapted with.
    train: int | None  # How many takes it first learned from.
    seconds: float
    answers: list[Prediction]
    seed: int | None = None  # None for a mean, and where a table of predictions gives none.
    is_reference: bool = False  # Of the training condition.
    by_seed: tuple[tuple[int | None, Score], ...] = ()  # Of a mean, which has every seed's answers.

    @property
    def score(self) -> Score:
        return Score.of(self.answers)

    @property
    def sd(self) -> float | None:
        """Of the accuracy, over seeds."""
        accuracies = [score.accuracy for _, score in self.by_seed]
        return statistics.stdev(accuracies) if accuracies else None

    def summary(self) -> dict[str, object]:
        facts = self._asdict() | {"seconds": round(self.seconds, 2)}
        del facts["answers"], facts["by_seed"]
        mean = {"seeds": [seed for seed, _ in self.by_seed], "sd": self.sd} if self.by_seed else {}
        return facts | self.score.record() | mean

    def groups(self, protocol: Protocol) -> dict[str, dict[str, Score]]:
        return {
            "word_groups": scores.by_word_group(self.answers, protocol),
            "participants": scores.by(self.answers, lambda row: row.participant),
            "conditions": scores.by(self.answers, lambda row: row.condition),
        }

    def record(self, protocol: Protocol) -> dict[str, object]:
        return {
            **self.summary(),
            **{
                name: {key: each.record() for key, each in table.items()}
                for name, table in self.groups(protocol).items()
            },
            "confusion": scores.confusion(self.answers),
        }


def pooled(results: Sequence[BenchResult]) -> Iterator[BenchResult]:
    """Each model's answers over all folds but a training condition's, if they test different takes.

    A fold with fewer shots than the others counts with the most that it has.
    """
    for run in _grouped(results, "model", "features", "seed"):
        if len({each.fold for each in run}) < 2:
            continue
        held_out = sorted((each for each in run if not each.is_reference), key=attrgetter("shots"))
        for shots in dict.fromkeys(each.shots for each in held_out):
            folds = {each.fold: each for each in held_out if each.shots <= shots}.values()
            answers = [answer for each in folds for answer in each.answers]
            if len({row.id for row, _ in answers}) == len(answers):
                seconds = sum(each.seconds for each in folds)
                yield held_out[0]._replace(
                    fold=POOLED, shots=shots, train=None, seconds=seconds, answers=answers
                )


def averaged(results: Sequence[BenchResult]) -> Iterator[BenchResult]:
    """The mean over seeds, or the result itself where there was one seed."""
    for runs in _grouped(results, "model", "features", "fold", "shots"):
        if len(runs) == 1:
            yield runs[0]
        else:
            yield runs[0]._replace(
                seed=None,
                seconds=sum(each.seconds for each in runs),
                answers=[answer for each in runs for answer in each.answers],
                by_seed=tuple((each.seed, each.score) for each in runs),
            )


def _grouped(results: Sequence[BenchResult], *fields: str) -> list[list[BenchResult]]:
    groups, key = defaultdict(list), attrgetter(*fields)
    for result in results:
        groups[key(result)].append(result)
    return list(groups.values())
