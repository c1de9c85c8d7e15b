"""Decision trees and random forests whose cost does not grow with the number of words.

scikit-learn sums over every word at each threshold that it tries, and keeps a count of every word
in each node. With Gini's index it also splits off one word at a time, so 500 words make trees 300
deep. These split by entropy, which keeps them balanced, and update it take by take.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.units import Samples

Indices = NDArray[np.intp]
_FEATURES_AT_ONCE = 32


class TreeLevel(NamedTuple):
    """The nodes at one depth. The children of the nth that splits are 2n and 2n + 1."""

    label: Indices  # The commonest.
    splits: NDArray[np.bool_]
    feature: Indices
    threshold: Samples  # Above it is the second child.

    def descend(self, vectors: Samples, takes: Indices, nodes: Indices) -> tuple[Indices, Indices]:
        """The takes that are not in a leaf, and their nodes one level down."""
        takes, nodes = takes[self.splits[nodes]], nodes[self.splits[nodes]]
        above = vectors[takes, self.feature[nodes]] > self.threshold[nodes]
        return takes, 2 * (np.cumsum(self.splits) - 1)[nodes] + above


class EntropyForest:
    """One tree learns from all takes and features. Several learn as Breiman's random forest."""

    def __init__(self, trees: int, seed: int) -> None:
        self._seeds = np.random.SeedSequence(seed).spawn(trees)
        self.trees: list[list[TreeLevel]] = []

    def fit(self, vectors: Samples, labels: Indices) -> Self:
        takes, features = vectors.shape
        ranks = np.empty((features, takes), np.int32)
        for at, values in enumerate(vectors.T):
            ranks[at] = np.unique(values, return_inverse=True)[1]

        def grow(seed: np.random.SeedSequence) -> list[TreeLevel]:
            random, alone = np.random.default_rng(seed), len(self._seeds) == 1
            chosen = np.arange(takes) if alone else np.asarray(random.integers(takes, size=takes))
            tries = features if alone else math.isqrt(features)
            tree, nodes = [], np.zeros(takes, np.intp)
            while len(chosen):
                # Each node tries a run of the shuffled features, from a start of its own.
                starts = random.integers(features, size=nodes.max() + 1)
                order = random.permutation(features)
                tried = order.take(starts + np.arange(tries)[:, None], mode="wrap")
                tree.append(level := _best_splits(vectors, ranks, labels, chosen, nodes, tried))
                chosen, nodes = level.descend(vectors, chosen, nodes)
            return tree

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self.trees = list(pool.map(grow, self._seeds))
        return self

    def predict(self, vectors: Samples) -> Indices:
        votes = np.empty((len(vectors), len(self.trees)), np.intp)
        for at, tree in enumerate(self.trees):
            takes, nodes = np.arange(len(vectors)), np.zeros(len(vectors), np.intp)
            for level in tree:
                votes[takes, at] = level.label[nodes]
                takes, nodes = level.descend(vectors, takes, nodes)
        return np.array([np.bincount(each).argmax() for each in votes])


def _best_splits(
    vectors: Samples,
    ranks: NDArray[np.int32],
    labels: Indices,
    takes: Indices,
    nodes: Indices,
    tried: Indices,
) -> TreeLevel:
    """Of all of a level's nodes at once. `tried` has a column of features for each node."""
    words, count = labels.max() + 1, tried.shape[1]
    # A cell holds one word's takes in one node.
    keys, cells, sizes = np.unique(
        nodes * words + labels[takes], return_inverse=True, return_counts=True
    )
    label = keys[_argmax_by(keys // words, sizes)] % words
    mixed = np.bincount(keys // words) > 1
    cells = cells.astype(np.min_scalar_type(len(keys)))  # Short integers sort in linear time.

    # With f(n) = n log n, a side of n takes has the entropy f(n) - sum f(its cells), times n.
    # `steps` is what that sum gains, over both sides, as each cell's takes cross to the left.
    before, after = _places_in_runs(sizes)
    steps = _n_log_n(before + 1) - _n_log_n(before) + _n_log_n(after) - _n_log_n(after + 1)
    before, after = _places_in_runs(np.bincount(nodes))
    sides = np.where(after > 0, _n_log_n(before + 1) + _n_log_n(after), np.inf)

    best, feature = np.full(count, -np.inf), np.zeros(count, np.intp)
    threshold, in_order = np.zeros(count, vectors.dtype), np.sort(nodes)
    for start in range(0, len(tried), _FEATURES_AT_ONCE):
        some = tried[start : start + _FEATURES_AT_ONCE]
        values = nodes * len(vectors) + ranks[some[:, nodes], takes]
        order = values.argsort(axis=1)
        gains = np.empty(order.shape)
        np.put_along_axis(gains, cells[order].argsort(axis=1, kind="stable"), steps[None], axis=1)
        gains = gains.cumsum(axis=1) - sides  # A node's steps add up to 0, so each starts afresh.
        gains[:, :-1][np.diff(np.take_along_axis(values, order, axis=1)) == 0] = -np.inf
        cut = _argmax_by(in_order, gains.max(axis=0))
        row = gains[:, cut].argmax(axis=0)
        (won,) = np.nonzero(gains[row, cut] > best)
        row, cut = row[won], cut[won]
        best[won], feature[won] = gains[row, cut], some[row, won]
        low, high = (vectors[takes[order[row, at]], feature[won]] for at in (cut, cut + 1))
        middle = low / 2 + high / 2
        threshold[won] = np.where(middle < high, middle, low)
    return TreeLevel(label, mixed & (best > -np.inf), feature, threshold)


def _places_in_runs(sizes: Indices) -> tuple[Indices, Indices]:
    """For runs of these sizes, end to end: how many of its run come before and after each."""
    before = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    return before, np.repeat(sizes, sizes) - before - 1


def _argmax_by(groups: Indices, values: NDArray[np.number]) -> Indices:
    """Where each group has its largest value. `groups` rises from 0 without a gap."""
    last: Indices = np.lexsort((values, groups))[np.bincount(groups).cumsum() - 1]
    return last


def _n_log_n(counts: Indices) -> NDArray[np.float64]:
    return np.multiply(counts, np.log(np.maximum(counts, 1)), dtype=np.float64)
