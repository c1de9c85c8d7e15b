"""The benchmark: each model on each fold of a scheme, before and after a few shots."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.benchmark.results import Result
from lipcmd_collect.models.inputs.cache import Matrix
from lipcmd_collect.models.registry import CLASSIFIERS, NETWORKS, VECTORS, Features, Vector
from lipcmd_collect.models.scores import answered
from lipcmd_collect.models.selection import shuffled, words_in
from lipcmd_collect.models.training.recipe import Wishes
from lipcmd_collect.progress import Meter, unmetered

Predictor = Callable[[Sequence[Row]], list[str]]  # Names the word in each take.


@dataclass
class Bench:
    dataset: Dataset
    folds: Sequence[Fold]
    wishes: Wishes = field(default_factory=Wishes)
    shots: Sequence[int] = ()
    shuffle_labels: bool = False
    device: str = "auto"
    meter: Meter = unmetered
    _matrices: dict[Features, Matrix] = field(default_factory=dict, init=False)

    def run(self, models: Sequence[str]) -> Iterator[Result]:
        """The quick models first."""
        if classifiers := [name for name in models if name in CLASSIFIERS]:
            for vector in VECTORS:
                for folds in self._by_training():
                    yield from self._classify(classifiers, vector, folds)
        for name in models:
            if name in NETWORKS:
                for folds in self._by_training():
                    yield from self._learn(name, folds)

    def _classify(self, names: list[str], vector: Vector, folds: list[Fold]) -> Iterator[Result]:
        from lipcmd_collect.models.benchmark.classifiers import Vectors, fitted

        train, seed = self._labelled(folds[0].train), self.wishes.seed
        words_in(train)
        matrix = self._matrix(vector)
        with self.meter(f"Fitting the {vector} vectors", 1):
            vectors = Vectors(matrix, vector, train, seed)

        def fit(name: str, shots: list[Row]) -> Predictor:
            """A classifier cannot be fine-tuned, so it is fitted again with the shots added."""
            with self.meter(f"Fitting {name}", 1):
                return fitted(name, vectors, train + shots, seed)

        for name in names:
            yield from self._score(name, vector, folds, partial(fit, name))

    def _learn(self, name: str, folds: list[Fold]) -> Iterator[Result]:
        from lipcmd_collect.models.training.distributed import alone
        from lipcmd_collect.models.training.loop import Reader, Training, Watch

        team, features = alone(self.device, "bench"), NETWORKS[name].features
        train, validation = map(self._labelled, (folds[0].train, folds[0].validation))
        words = words_in([*train, *(row for fold in folds for row in fold.shots)])
        reader = Reader(name, words, self._matrix(features), team, self.wishes.seed)

        def fit(shots: list[Row]) -> Predictor:
            watch = Watch(self.meter)
            if not shots:
                Training(reader, self.wishes.recipe(name, len(train)), train, validation).run(watch)
                return reader.predict
            tuned = copy(reader)
            tuned.learner = deepcopy(reader.learner)
            recipe = Wishes(self.wishes.seed).recipe(name, len(shots), fine_tuning=True)
            Training(tuned, recipe, shots).run(watch)
            return tuned.predict

        return self._score(name, features, folds, fit)

    def _score(
        self,
        name: str,
        features: Features,
        folds: list[Fold],
        fit: Callable[[list[Row]], Predictor],
    ) -> Iterator[Result]:
        """`fit` trains when it is given no takes, and after that adapts to those it is given."""
        started = time.perf_counter()
        trained = fit([])
        for fold in folds:
            for shots, rows in [(0, []), *self._shots(fold)]:
                answers = answered(fold.test, (fit(rows) if rows else trained)(fold.test))
                seconds = time.perf_counter() - started
                yield Result(name, features, fold.name, shots, len(fold.train), seconds, answers)
                started = time.perf_counter()

    def _by_training(self) -> Iterator[list[Fold]]:
        """Folds that share their training takes need one model."""
        return (list(folds) for _, folds in groupby(self.folds, lambda fold: id(fold.train)))

    def _shots(self, fold: Fold) -> list[tuple[int, list[Row]]]:
        """Each few-shot set, under the number of takes a word that it really has."""
        most = max(Counter(row.place[:-1] for row in fold.shots).values(), default=0)
        counts = sorted({min(wanted, most) for wanted in self.shots} - {0})
        return [(shots, self._labelled(fold.first_shots(shots))) for shots in counts]

    def _labelled(self, rows: list[Row]) -> list[Row]:
        return shuffled(rows, self.wishes.seed) if self.shuffle_labels else rows

    def _matrix(self, features: Features) -> Matrix:
        features = "gradient" if features == "time-frequency" else features
        if features not in self._matrices:
            parts = (part for f in self.folds for part in (f.train, f.validation, f.test, f.shots))
            rows = [row for part in parts for row in part]
            self._matrices[features] = Matrix(self.dataset, rows, features, self.meter)
        return self._matrices[features]
