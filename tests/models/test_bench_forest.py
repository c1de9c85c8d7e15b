import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.ensemble import RandomForestClassifier

from lipcmd_collect.models.benchmark.classifiers import _classifier
from lipcmd_collect.models.benchmark.forest import EntropyForest


def clusters(words, takes, seed):
    labels = np.tile(np.arange(words), takes)
    centres = np.random.default_rng(0).normal(size=(words, 16))
    noise = np.random.default_rng(seed).normal(0, 0.6, (len(labels), 16))
    return (centres[labels] + noise).astype(np.float32), labels


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 40))
def test_every_split_of_a_tree_leaves_the_least_entropy(seed, features):
    random = np.random.default_rng(seed)
    vectors, labels = (
        random.integers(3, size=(14, features)).astype("f4"),
        random.integers(4, size=14),
    )

    def left_over(takes, above):
        sides = (labels[takes[above]], labels[takes[~above]])
        return sum(len(side) * entropy(np.bincount(side)) for side in sides)

    takes, nodes = np.arange(14), np.zeros(14, int)
    for level in EntropyForest(1, seed).fit(vectors, labels).trees[0]:
        for node, splits in enumerate(level.splits):
            own = takes[nodes == node]
            cuts = {tuple(column > at) for column in vectors[own].T for at in set(column)}
            cuts = [np.array(cut) for cut in cuts if any(cut)]
            assert splits == (bool(cuts) and len(set(labels[own])) > 1)
            if splits:
                chosen = left_over(own, vectors[own, level.feature[node]] > level.threshold[node])
                assert chosen == pytest.approx(min(left_over(own, cut) for cut in cuts), abs=1e-9)
        takes, nodes = level.descend(vectors, takes, nodes)


def test_the_forest_of_many_words_is_shallow_and_as_good_as_scikit_learns():
    train, (vectors, labels) = clusters(100, 4, 1), clusters(100, 6, 2)
    ours = _classifier("rf", 400, 100, 0).fit(*train)
    theirs = RandomForestClassifier(random_state=0).fit(*train)
    assert max(map(len, ours.trees)) < 2 * np.log2(400)
    assert np.mean(ours.predict(vectors) == labels) > theirs.score(vectors, labels) - 0.03
