"""The benchmark: each model on each fold of a scheme, before and after a few shots."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, product

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.benchmark.results import BenchResult
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import (
    CLASSIFIERS,
    VECTORS,
    Features,
    Network,
    NetworkSpec,
    Vector,
    spec_of,
)
from lipcmd_collect.models.scores import predictions
from lipcmd_collect.models.selection import shuffled, words_in
from lipcmd_collect.models.training.folds import usable_fold, with_validation
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.names import counted, short_list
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
    seeds: Sequence[int] = ()  # With none, that of `options`.
    user_networks: Mapping[str, NetworkSpec] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # What a reader of the results must know.
    _caches: dict[Features, FeatureCache] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        # Every number of shots is scored on the same takes, so all lose those of the largest.
        self.folds = [fold.with_shots(max(self.shots, default=0)) for fold in self.folds]
        self.seeds = self.seeds or [self.options.seed]

    @property
    def rows(self) -> list[Row]:
        """Each take that some fold uses."""
        parts = (part for f in self.folds for part in (f.train, f.validation, f.test, f.shots))
        return list({row.id: row for part in parts for row in part}.values())

    def run(self, models: Sequence[str]) -> Iterator[BenchResult]:
        """The quick models first."""
        runs = list(product(self.seeds, self.by_training()))
        if classifiers := [name for name in models if name in CLASSIFIERS]:
            for vector, (seed, folds) in product(VECTORS, runs):
                yield from self._classify(classifiers, vector, folds, seed)
        for name, (seed, folds) in product(models, runs):
            if name not in CLASSIFIERS:
                yield from self._learn(name, folds, seed)

    def unfinished(
        self, models: Sequence[str], results: Sequence[BenchResult]
    ) -> list[tuple[str, Features]]:
        """Each model, with what it reads, that still lacks a fold, a seed or a number of shots."""
        wanted = len(self.seeds) * sum(1 + len(self.shot_counts(fold)) for fold in self.folds)
        have = Counter((each.model, each.features) for each in results)
        return [
            (name, features)
            for name in models
            for features in (VECTORS if name in CLASSIFIERS else [self._features(name)])
            if have[name, features] < wanted
        ]

    def by_training(self) -> Iterator[list[Fold]]:
        """Folds that share their training takes need one model."""
        return (list(folds) for _, folds in groupby(self.folds, lambda fold: id(fold.train)))

    def shot_counts(self, fold: Fold) -> list[int]:
        """Those asked for, cut down to the most takes of a word that the fold has."""
        most = max(_shots_by_word(fold), default=0)
        return sorted({min(wanted, most) for wanted in self.shots} - {0})

    def shortfall(self) -> str | None:
        """Which folds have fewer shots than were asked for."""
        wanted, short = max(self.shots, default=0), []
        for fold in (fold for fold in self.folds if not fold.is_reference):
            least, most = min(counts := _shots_by_word(fold)), max(counts)
            if least < wanted:
                short.append(f"{fold.name} has {least}" + (f" to {most}" if most > least else ""))
        asked = f"There are not {counted(wanted, 'shot')} of every word to adapt with"
        return f"{asked}: {short_list(short)} Each fold uses what it has." if short else None

    def network(self, name: str) -> Network:
        return self.user_networks.get(name, name)

    def errors_of(self, name: str) -> AbstractContextManager[None]:
        """Train within it, so that a fault in a user's network is reported as that."""
        from lipcmd_collect.models.benchmark.user_network import user_errors

        return user_errors(name, "in training") if name in self.user_networks else nullcontext()

    def _classify(
        self, names: list[str], vector: Vector, folds: list[Fold], seed: int
    ) -> Iterator[BenchResult]:
        from lipcmd_collect.models.benchmark.classifiers import Vectoriser, fit_classifier

        train = self._labelled(folds[0].train, seed)
        words_in(train)
        cache = self._cache(vector)
        with self.progress(f"Fitting the {vector} vectors", 1):
            vectors = Vectoriser(cache, vector, train, seed)

        def fit(name: str, shots: list[Row]) -> Predictor:
            """A classifier cannot be fine-tuned, so it is fitted again with the shots added."""
            with self.progress(f"Fitting {name}", 1):
                return fit_classifier(name, vectors, train + shots, seed)

        for name in names:
            yield from self._score(name, vector, folds, seed, partial(fit, name))

    def _learn(self, name: str, folds: list[Fold], seed: int) -> Iterator[BenchResult]:
        from lipcmd_collect.models.training.distributed import single_process
        from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer

        group, model = single_process(self.device, "bench"), self.network(name)
        cache, options = self._cache(self._features(name)), replace(self.options, seed=seed)
        first = usable_fold(folds[0], cache, tested=False)
        first = with_validation(model, first, self.dataset.protocol)
        train, validation = (self._labelled(rows, seed) for rows in (first.train, first.validation))
        words = words_in([*train, *(row for fold in folds for row in fold.shots)])
        classifier = Classifier(model, words, cache, group, options)

        def fit(shots: list[Row]) -> Predictor:
            tuned, callbacks = classifier, Callbacks(self.progress)
            with self.errors_of(name):
                if not shots:
                    recipe = options.recipe(model, len(train))
                    Trainer(classifier, recipe, train, validation).run(callbacks)
                elif shots := cache.usable(shots):
                    tuned = copy(classifier)
                    tuned.learner = deepcopy(classifier.learner)
                    recipe = options.for_shots().recipe(model, len(shots), fine_tuning=True)
                    Trainer(tuned, recipe, shots).run(callbacks)
            return tuned.predict

        return self._score(name, self._features(name), folds, seed, fit)

    def _score(
        self,
        name: str,
        features: Features,
        folds: list[Fold],
        seed: int,
        fit: Callable[[list[Row]], Predictor],
    ) -> Iterator[BenchResult]:
        """`fit` trains when it is given no takes, and after that adapts to those it is given."""
        started = time.perf_counter()
        trained = fit([])
        for fold in folds:
            # A take that a model cannot read stays in its test, or models would not be comparable.
            readable = self._cache(features).usable(fold.test)
            for shots in (0, *self.shot_counts(fold)):
                predict = fit(self._labelled(fold.first_shots(shots), seed)) if shots else trained
                words = predict(readable) if readable else []
                named = {row.id: word for row, word in zip(readable, words, strict=True)}
                answers = predictions(fold.test, (named.get(row.id, "") for row in fold.test))
                found = (len(fold.train), time.perf_counter() - started, answers)
                yield BenchResult(name, features, fold.name, shots, *found, seed, fold.is_reference)
                started = time.perf_counter()

    def _features(self, network: str) -> Features:
        return spec_of(self.network(network)).features

    def _labelled(self, rows: list[Row], seed: int) -> list[Row]:
        return shuffled(rows, seed) if self.shuffle_labels else rows

    def _cache(self, features: Features) -> FeatureCache:
        features = "gradient" if features == "time-frequency" else features
        if features not in self._caches:
            cache = self._caches[features] = FeatureCache(
                self.dataset, self.rows, features, self.progress, self.options.input_size
            )
            note = (
                f"No face is seen in {counted(cache.left_out, 'take')}. A model of video alone "
                "learns from none of them, and gets those that are test takes wrong."
            )
            if cache.left_out and note not in self.notes:
                self.notes.append(note)
        return self._caches[features]


def _shots_by_word(fold: Fold) -> list[int]:
    """How many it has of each word by each person that it tests."""
    counts = Counter((row.participant, row.word) for row in fold.shots)
    return [*counts.values(), *(counts[row.participant, row.word] for row in fold.test)]
