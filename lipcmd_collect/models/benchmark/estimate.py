"""How long a benchmark will take, from timing each model on a few of its takes."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.models.benchmark import classifiers
from lipcmd_collect.models.benchmark.runner import Benchmark
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import CLASSIFIERS, VECTORS, Vector, spec_of
from lipcmd_collect.models.selection import words_in
from lipcmd_collect.names import counted
from lipcmd_collect.progress import no_progress

_CLASSIFIER_TAKES = 512
_NETWORK_TAKES = 32
_MAX_STEPS = 30
_TIMED_SECONDS = 1.0  # For each network, after its first step.
_PCA_OVERHEAD = 200  # Reading a take costs as much as projecting it on so many components.
_PREDICTION_COST = 1 / 3  # Of a take, against learning from it.


class _TimedError(Exception):
    """Enough steps have been timed."""


def estimate_seconds(bench: Benchmark, models: Sequence[str]) -> float:
    timer, seconds = _Timer(bench), 0.0
    with bench.progress("Timing the models", len(models)) as advance:
        if names := [name for name in models if name in CLASSIFIERS]:
            seconds += sum(timer.classifiers(names, vector) for vector in VECTORS)
            advance(len(names))
        for name in (name for name in models if name not in CLASSIFIERS):
            seconds += timer.network(name)
            advance(1)
    return seconds * len(bench.seeds) + sum(timer.feature_seconds.values())


def duration_text(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    if seconds < 90 * 60:
        return f"about {counted(round(seconds / 60), 'minute')}"
    return f"about {counted(round(seconds / 3600), 'hour')}"


class _Timer:
    def __init__(self, bench: Benchmark) -> None:
        self._bench, self._train = bench, max((fold.train for fold in bench.folds), key=len)
        self._words = words_in(self._train)
        self.feature_seconds: dict[str, float] = {}  # For all the takes.

    def classifiers(self, names: Sequence[str], vector: Vector) -> float:
        words = set(self._words[: _CLASSIFIER_TAKES // 4])  # A word needs a few takes.
        rows = _spread([row for row in self._train if row.word in words], _CLASSIFIER_TAKES)
        cache = self._cache(rows, "gradient" if vector == "time-frequency" else vector)
        sample, started = (len(rows), len(words)), time.perf_counter()
        vectors = classifiers.Vectoriser(cache, vector, rows, 0)
        vectors[rows]
        rate = (time.perf_counter() - started) / _work("vectors", vector, *sample)
        seconds = rate * sum(
            _work("vectors", vector, len(folds[0].train), 0) for folds in self._bench.by_training()
        )
        sizes = [len(fold.train) + shots for fold, shots in self._fits()]
        for name in names:
            started = time.perf_counter()
            classifiers.fit_classifier(name, vectors, rows, 0)(rows[::4])
            rate = (time.perf_counter() - started) / _work(name, vector, *sample)
            seconds += rate * sum(_work(name, vector, takes, len(self._words)) for takes in sizes)
        return seconds

    def network(self, name: str) -> float:
        from lipcmd_collect.models.training.distributed import single_process
        from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer

        bench, model, options = self._bench, self._bench.network(name), self._bench.options
        rows = _spread(self._train, _NETWORK_TAKES)
        cache = self._cache(rows, spec_of(model).features)
        recipe = options.recipe(model, len(self._train))
        batch = list(islice(cycle(cache.usable(rows)), recipe.batch_size))
        steps: list[float] = []  # Seconds. Each is a whole epoch, so a GPU is waited for.

        def stop_when_timed() -> bool:
            if sum(steps[1:]) > _TIMED_SECONDS:
                raise _TimedError
            return False

        callbacks = Callbacks(
            epoch_ended=lambda _, epoch: steps.append(len(batch) / epoch.samples_a_second),
            wants_to_stop=stop_when_timed,
        )
        group = single_process(bench.device, "bench")
        with suppress(_TimedError), bench.errors_of(name):
            classifier = Classifier(model, self._words, cache, group, options)
            trial = replace(recipe, takes=len(batch), epochs=_MAX_STEPS)
            Trainer(classifier, trial, batch).run(callbacks)
        takes = _PREDICTION_COST * sum(
            len(fold.test) * (1 + len(bench.shot_counts(fold))) for fold in bench.folds
        )
        for fold, shots in self._fits():
            if shots:
                recipe = options.for_shots().recipe(model, shots, fine_tuning=True)
            else:
                recipe = options.recipe(model, len(fold.train))
                takes += _PREDICTION_COST * recipe.epochs * len(fold.validation)
            takes += recipe.steps * recipe.batch_size
        return takes * statistics.median(steps[1:]) / len(batch)

    def _fits(self) -> Iterator[tuple[Fold, int]]:
        """Each training, with 0, and each adaptation, with how many takes it learns from."""
        for folds in self._bench.by_training():
            yield folds[0], 0
            for fold in folds:
                yield from ((fold, len(fold.first_shots(n))) for n in self._bench.shot_counts(fold))

    def _cache(self, rows: Sequence[Row], features: str) -> FeatureCache:
        bench, started = self._bench, time.perf_counter()
        cache = FeatureCache(bench.dataset, rows, features, no_progress, bench.options.input_size)
        seconds = (time.perf_counter() - started) * len(bench.rows) / len(rows)
        self.feature_seconds.setdefault(features, seconds)
        return cache


def _spread(rows: Sequence[Row], most: int) -> list[Row]:
    return list(rows[:: math.ceil(len(rows) / most)])


def _work(name: str, vector: Vector, takes: int, words: int) -> float:
    """What the time of a fit is proportional to."""
    size = classifiers.components_for(takes) if vector == "time-frequency" else 1
    return (
        takes
        * {
            "vectors": size + _PCA_OVERHEAD,
            "dt": math.log(takes) * size,
            "rf": math.log(takes) * math.sqrt(size),
            "knn": size,
            "lr": size * words,
            "svm": size * words,
        }[name]
    )
