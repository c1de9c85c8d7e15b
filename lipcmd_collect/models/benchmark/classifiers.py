"""The paper's classical baselines: two vectors, five classifiers. All fit training takes only."""

import math
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.models.benchmark.forest import EntropyForest
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.registry import Vector
from lipcmd_collect.signals.acoustic.units import Samples

MAX_COMPONENTS = 1500
_MIN_COMPONENTS = 16
# With as many components as takes, most would describe one take's noise. The paper keeps 1 in 16.
_TAKES_PER_COMPONENT = 8
# Of gradient matrices: the paper's training set, and 2 GB. More hardly move the axes.
_MAX_FITTED_MATRICES = 24_000
_BATCH_MATRICES = 1024
_NEIGHBOURS = 5
_TREES = {"dt": 1, "rf": 100}
MAX_GINI_WORDS = 64  # Up to here, as for the paper's 50, the trees are scikit-learn's.


class Vectoriser:
    """Turns takes into vectors whose mean square length, over the training takes, is 1."""

    def __init__(self, cache: FeatureCache, kind: Vector, train: Sequence[Row], seed: int) -> None:
        matrices = math.prod(cache.shape[:-2])  # Of a take.
        self._cache, self._batch = cache, _BATCH_MATRICES // matrices
        if len(train) > (most := _MAX_FITTED_MATRICES // matrices):
            chosen = np.random.default_rng(seed).choice(len(train), most, replace=False)
            train = [train[at] for at in chosen]
        values = np.empty((len(train), math.prod(cache.shape)), np.float32)
        for start in range(0, len(train), self._batch):
            values[start : start + self._batch] = self._flat(train[start : start + self._batch])
        if kind == "frequency":
            self._fitted, total = StandardScaler().fit(values), values.shape[1]
        else:
            self._fitted = PCA(
                components_for(len(train)),
                copy=False,
                svd_solver="randomized",
                iterated_power=2,
                random_state=seed,
            ).fit(values)
            total = self._fitted.explained_variance_.sum()
        self._length = np.float32(np.sqrt(total) or 1)
        self._vectors: dict[str, Samples] = {}  # By id, as every classifier asks for the same.

    def __getitem__(self, rows: Sequence[Row]) -> Samples:
        new = [row for row in rows if row.id not in self._vectors]
        for start in range(0, len(new), self._batch):
            batch = new[start : start + self._batch]
            vectors = self._fitted.transform(self._flat(batch)) / self._length
            self._vectors.update(zip((row.id for row in batch), vectors, strict=True))
        return np.stack([self._vectors[row.id] for row in rows])

    def _flat(self, rows: Sequence[Row]) -> Samples:
        return self._cache[rows].reshape(len(rows), -1).astype(np.float32)


def components_for(takes: int) -> int:
    return min(max(_MIN_COMPONENTS, takes // _TAKES_PER_COMPONENT), takes - 1, MAX_COMPONENTS)


def fit_classifier(
    name: str, vectors: Vectoriser, train: Sequence[Row], seed: int
) -> Callable[[Sequence[Row]], list[str]]:
    """A function that names the word in each take."""
    words, labels = np.unique([row.word for row in train], return_inverse=True)
    classifier = _classifier(name, len(train), len(words), seed)
    with warnings.catch_warnings():
        # The iterations are capped on purpose, and few takes a word is no mistake.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        classifier.fit(vectors[train], labels)
    return lambda rows: [str(word) for word in words[classifier.predict(vectors[rows])]]


def _classifier(name: str, takes: int, words: int, seed: int) -> BaseEstimator | EntropyForest:
    if name in _TREES and words > MAX_GINI_WORDS:
        return EntropyForest(_TREES[name], seed)
    return {
        "dt": DecisionTreeClassifier(random_state=seed),
        "rf": RandomForestClassifier(n_jobs=-1, random_state=seed),
        "lr": LogisticRegression(C=10, max_iter=300),
        "knn": KNeighborsClassifier(min(_NEIGHBOURS, takes // words)),
        "svm": LinearSVC(dual=True, tol=1e-2, max_iter=300, random_state=seed),
    }[name]
