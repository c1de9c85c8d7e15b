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
from lipcmd_collect.models.benchmark.results import BenchResult
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import CLASSIFIERS, NETWORKS, VECTORS, Features, Vector
from lipcmd_collect.models.scores import predictions
from lipcmd_collect.models.selection import shuffled, words_in
from lipcmd_collect.models.training.folds import usable_fold, with_validation
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import ProgressCallback, no_progress

Predictor = Callable[[Sequence[Row]], list[str]]  # Names the word in each take.


@dataclass
class Benchmark:
    dataset: Dataset
    folds: Sequence[Fold]
    options: TrainOptions = field(default_factory=TrainOptions)
    shots: Sequence[int] = ()
    shuffle_labels: bool = False
    device: str = "auto"
    progress: ProgressCallback = no_progress
    _caches: dict[Features, FeatureCache] = field(default_factory=dict, init=False)

    def run(self, models: Sequence[str]) -> Iterator[BenchResult]:
        """The quick models first."""
        if classifiers := [name for name in models if name in CLASSIFIERS]:
            for vector in VECTORS:
                for folds in self._by_training():
                    yield from self._classify(classifiers, vector, folds)
        for name in models:
            if name in NETWORKS:
                for folds in self._by_training():
                    yield from self._learn(name, folds)

    def unfinished(
        self, models: Sequence[str], results: Sequence[BenchResult]
    ) -> list[tuple[str, Features]]:
        """Each model, with what it reads, that still lacks a fold or a number of shots."""
        wanted = sum(1 + len(self._shots(fold)) for fold in self.folds)
        have = Counter((each.model, each.features) for each in results)
        return [
            (name, features)
            for name in models
            for features in (VECTORS if name in CLASSIFIERS else [NETWORKS[name].features])
            if have[name, features] < wanted
        ]

    def _classify(
        self, names: list[str], vector: Vector, folds: list[Fold]
    ) -> Iterator[BenchResult]:
        from lipcmd_collect.models.benchmark.classifiers import Vectoriser, fit_classifier

        train, seed = self._labelled(folds[0].train), self.options.seed
        words_in(train)
        cache = self._cache(vector)
        with self.progress(f"Fitting the {vector} vectors", 1):
            vectors = Vectoriser(cache, vector, train, seed)

        def fit(name: str, shots: list[Row]) -> Predictor:
            """A classifier cannot be fine-tuned, so it is fitted again with the shots added."""
            with self.progress(f"Fitting {name}", 1):
                return fit_classifier(name, vectors, train + shots, seed)

        for name in names:
            yield from self._score(name, vector, folds, partial(fit, name))

    def _learn(self, name: str, folds: list[Fold]) -> Iterator[BenchResult]:
        from lipcmd_collect.models.training.distributed import single_process
        from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer

        group, features = single_process(self.device, "bench"), NETWORKS[name].features
        folds = [usable_fold(fold, self._cache(features)) for fold in folds]
        first = with_validation(name, folds[0], self.dataset.protocol)
        train, validation = map(self._labelled, (first.train, first.validation))
        words = words_in([*train, *(row for fold in folds for row in fold.shots)])
        classifier = Classifier(name, words, self._cache(features), group, self.options)

        def fit(shots: list[Row]) -> Predictor:
            callbacks = Callbacks(self.progress)
            if not shots:
                Trainer(classifier, self.options.recipe(name, len(train)), train, validation).run(
                    callbacks
                )
                return classifier.predict
            tuned = copy(classifier)
            tuned.learner = deepcopy(classifier.learner)
            recipe = self.options.for_shots().recipe(name, len(shots), fine_tuning=True)
            Trainer(tuned, recipe, shots).run(callbacks)
            return tuned.predict

        return self._score(name, features, folds, fit)

    def _score(
        self,
        name: str,
        features: Features,
        folds: list[Fold],
        fit: Callable[[list[Row]], Predictor],
    ) -> Iterator[BenchResult]:
        """`fit` trains when it is given no takes, and after that adapts to those it is given."""
        started = time.perf_counter()
        trained = fit([])
        for fold in folds:
            for shots, rows in [(0, []), *self._shots(fold)]:
                answers = predictions(fold.test, (fit(rows) if rows else trained)(fold.test))
                seconds = time.perf_counter() - started
                yield BenchResult(
                    name, features, fold.name, shots, len(fold.train), seconds, answers
                )
                started = time.perf_counter()

    def _by_training(self) -> Iterator[list[Fold]]:
        """Folds that share their training takes need one model."""
        return (list(folds) for _, folds in groupby(self.folds, lambda fold: id(fold.train)))

    def _shots(self, fold: Fold) -> list[tuple[int, list[Row]]]:
        """Each few-shot set, under the number of takes a word that it really has."""
        most = max(Counter(row.sort_key[:-1] for row in fold.shots).values(), default=0)
        counts = sorted({min(wanted, most) for wanted in self.shots} - {0})
        return [(shots, self._labelled(fold.first_shots(shots))) for shots in counts]

    def _labelled(self, rows: list[Row]) -> list[Row]:
        return shuffled(rows, self.options.seed) if self.shuffle_labels else rows

    def _cache(self, features: Features) -> FeatureCache:
        features = "gradient" if features == "time-frequency" else features
        if features not in self._caches:
            parts = (part for f in self.folds for part in (f.train, f.validation, f.test, f.shots))
            rows = [row for part in parts for row in part]
            self._caches[features] = FeatureCache(
                self.dataset, rows, features, self.progress, self.options.input_size
            )
        return self._caches[features]
