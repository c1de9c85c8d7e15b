"""Setting a trained network's temperature and limits. It is never given a test take."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import cycle, islice

import torch
from torch import Tensor
from torch.nn import functional

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.models.inputs.kinds import one_or_all
from lipcmd_collect.models.networks.calibration import (
    ALWAYS,
    NEVER,
    Calibration,
    Embedded,
    Embedder,
    signal_sets,
)
from lipcmd_collect.models.networks.learner import as_floats, as_parts, is_present
from lipcmd_collect.models.registry import resolve, spec_of
from lipcmd_collect.models.training.loop import PREDICTION_BATCH, Classifier
from lipcmd_collect.models.training.outliers import clip_outliers, echo_outliers

# The limit refuses this share of the outliers, unless it would then refuse more than the next
# share of the words.
_OUTLIERS_REFUSED = 0.99
_WORDS_REFUSED = 0.03
_OUTLIERS_REFUSED_ONE_SHOT = 0.5  # With one take a word, nothing shows how two takes differ.
_MEMORISED_TAKES = 2  # The fewer takes a network has, the more alike it makes just those.
_EXAMPLE_LIMITS = (0.5, 0.85)  # A few takes may be very unlike, or very alike, by chance.
_ONE_EXAMPLE_LIMIT = 0.6
_TAKES_PER_WORD = 48  # More would not move a mean.
_VIEWS = 512  # Few takes are augmented until there are so many,
_MAX_VIEWS_PER_TAKE = 4  # but more of one take would tell little.
_DIRECTIONS = 64
_SHRINKAGE = 0.3  # Of the mean variance. It is added to each, as few takes show too little.
_TEMPERATURES = torch.logspace(-2.5, 1.5, 161)

# Of a batch's parts, given its labels.
_BatchChange = Callable[[list[Tensor], Tensor], list[Tensor]]


class _Sampler:
    """What a network makes of takes, with only some parts of their input."""

    def __init__(self, classifier: Classifier, embedder: Embedder, parts: list[int]) -> None:
        self._classifier, self._embedder, self._parts = classifier, embedder, parts

    def usable(self, rows: Sequence[Row]) -> list[Row]:
        """Takes of the model's words that have those parts, and not too many of any word."""
        classifier, counts, kept = self._classifier, Counter[str](), []
        for row in (rows[at] for at in torch.randperm(len(rows)).tolist()):
            if row.word in classifier.words and counts[row.word] < _TAKES_PER_WORD:
                batch = self._batch([row])
                if all(is_present(batch[at]) for at in self._parts):
                    counts[row.word] += 1
                    kept.append(row)
        return kept

    def plain(self, rows: Sequence[Row]) -> tuple[Embedded, Tensor]:
        """With their labels."""
        return self._embed(rows, lambda parts, labels: parts)

    def augmented(self, rows: Sequence[Row]) -> tuple[Embedded, Tensor]:
        views = max(len(rows), min(_VIEWS, _MAX_VIEWS_PER_TAKE * len(rows)))
        return self._embed(list(islice(cycle(rows), views)), self._augment)

    def outliers(self, rows: Sequence[Row]) -> Embedded:
        views = min(_VIEWS, _MAX_VIEWS_PER_TAKE * len(rows))
        return self._embed(list(islice(cycle(rows), views)), self._to_outliers)[0]

    def _augment(self, parts: list[Tensor], labels: Tensor) -> list[Tensor]:
        augment = resolve(spec_of(self._classifier.model).augmentation)
        batch = augment(one_or_all(list(map(as_floats, parts))), self._classifier.cache.input.takes)
        return as_parts(batch)

    def _to_outliers(self, parts: list[Tensor], labels: Tensor) -> list[Tensor]:
        """Each take is paired with the one after it."""
        count, labels = len(labels), torch.cat([labels, labels[:1]]).to(parts[0].device)
        return [
            echo_outliers(torch.cat([part, part[:1]]).float(), labels, count)
            if part.is_floating_point()
            else clip_outliers(part)
            for part in parts
        ]

    def _batch(self, rows: Sequence[Row]) -> list[Tensor]:
        return self._classifier.batch(torch.tensor(self._classifier.cache.positions(rows)))

    def _embed(self, rows: Sequence[Row], change: _BatchChange) -> tuple[Embedded, Tensor]:
        labels, found = self._classifier.labels(rows), []
        for start in range(0, len(rows), PREDICTION_BATCH):
            some = slice(start, start + PREDICTION_BATCH)
            parts = change(self._batch(rows[some]), labels[some])
            found.append(self._embedder([p * (at in self._parts) for at, p in enumerate(parts)]))
        return Embedded(*(torch.cat(each).cpu() for each in zip(*found, strict=True))), labels


@torch.no_grad()
def calibrate(
    classifier: Classifier,
    train: Sequence[Row],
    held_out: Sequence[Row],
    still_words: Collection[str],
    earlier: Sequence[Calibration] = (),
) -> list[Calibration]:
    """One for each of `signal_sets`. With no takes held out, augmented training takes serve.

    `earlier` are those of the same weights, which then get the words and the takes of `train`.
    """
    torch.manual_seed(classifier.options.seed)
    embedder, found = Embedder(classifier.learner.network, len(classifier.words)), []
    still = torch.tensor([word in still_words for word in classifier.words])
    for at, parts in enumerate(signal_sets(len(classifier.cache.arrays))):
        sampler = _Sampler(classifier, embedder, parts)
        fitted = Calibration.neutral(len(still), embedder.last.in_features)
        rows = sampler.usable(train)
        if earlier:
            fitted = _widened(earlier[at], len(still))
            fitted = _extended(fitted, sampler, rows) if rows else fitted
        elif rows:
            fitted = _fitted(fitted, sampler, rows, sampler.usable(held_out), still)
        found.append(fitted._replace(limits=fitted.limits.masked_fill(still, NEVER)))
    return found


def _fitted(
    neutral: Calibration, sampler: _Sampler, train: list[Row], held_out: list[Row], still: Tensor
) -> Calibration:
    takes, labels = sampler.augmented(train)
    means, counts = _means(takes.embeddings, labels, len(still))
    directions = _directions(takes.embeddings - means[labels])
    takes, labels = sampler.augmented(held_out) if held_out else (takes, labels)
    fitted = neutral._replace(
        temperature=temperature_of(takes.logits, labels, len(labels if held_out else train)),
        means=means,
        centre=means[counts > 0].mean(dim=0),
        directions=directions,
    )

    def confidence(takes: Embedded, similarities: Tensor) -> Tensor:
        named = takes.logits.argmax(dim=1, keepdim=True)
        return fitted.confidences(takes.logits, similarities).gather(1, named)[:, 0]

    if held_out:
        own = confidence(takes, fitted.similarities(takes.embeddings))
    else:
        own = confidence(takes, _similarity_to_others(fitted, takes, labels, len(train))[:, None])
        own *= 1 - _MEMORISED_TAKES / len(train)
    right = own[(takes.logits.argmax(dim=1) == labels) & ~still[labels] & own.isfinite()]
    outliers = sampler.outliers(train)
    limit = confidence(outliers, fitted.similarities(outliers.embeddings))
    limit = limit.quantile(_OUTLIERS_REFUSED if len(right) else _OUTLIERS_REFUSED_ONE_SHOT)
    if len(right):
        limit = limit.minimum(right.quantile(_WORDS_REFUSED))
    return fitted._replace(limits=torch.where(counts > 0, limit, ALWAYS))


def _extended(earlier: Calibration, sampler: _Sampler, rows: list[Row]) -> Calibration:
    """A new word gets the mean of its takes, and an old word's mean moves half way to them."""
    (plain, labels), (views, view_labels) = sampler.plain(rows), sampler.augmented(rows)
    means, counts = _means(plain.embeddings, labels, len(earlier.limits))
    is_new = (earlier.limits == NEVER) & (counts > 0)
    shares = torch.where(is_new, 1.0, 0.5) * (counts > 0)
    moved = earlier._replace(means=earlier.means.lerp(means, shares[:, None]))
    similarities = moved.similarities(views.embeddings)
    own = _similarity_to_others(moved, plain, labels, len(rows)).where(is_new[labels], math.nan)
    limit = own.nanquantile(_WORDS_REFUSED).nan_to_num(_ONE_EXAMPLE_LIMIT).clamp(*_EXAMPLE_LIMITS)
    return moved._replace(
        limits=torch.where(is_new, limit, earlier.limits),
        by_example=earlier.by_example | (counts > 0),
        example_temperature=temperature_of(similarities, view_labels, len(rows)),
    )


def _similarity_to_others(
    fitted: Calibration, views: Embedded, labels: Tensor, takes: int
) -> Tensor:
    """Of each view to its word's other takes, or NaN with none. The views repeat the takes."""
    embeddings, of_take = views.embeddings, torch.arange(len(labels)) % takes
    (words, in_word), (own, in_take) = (_means(embeddings, each) for each in (labels, of_take))
    in_word, in_take = in_word[labels, None], in_take[of_take, None]
    others = (words[labels] * in_word - own[of_take] * in_take) / (in_word - in_take)
    return (fitted.whitened(embeddings) * fitted.whitened(others)).sum(dim=1)


def _widened(earlier: Calibration, words: int) -> Calibration:
    """With room for more words, which are never named."""
    more = words - len(earlier.limits)
    return earlier._replace(
        by_example=functional.pad(earlier.by_example, (0, more)),
        means=torch.cat([earlier.means, earlier.centre.expand(more, -1)]),
        limits=functional.pad(earlier.limits, (0, more), value=NEVER),
    )


def temperature_of(logits: Tensor, labels: Tensor, takes: int) -> Tensor:
    """The one with the least cross entropy (Guo et al., 2017).

    As in Platt's scaling, the labels are smoothed by one part in `takes` + 2. Else takes that were
    all named rightly would make the model certain of everything.
    """
    smoothing = 1 / (takes + 2)
    runners_up = logits.scatter(1, labels[:, None], -math.inf).argmax(dim=1)
    losses = [
        functional.cross_entropy(logits / each, labels).lerp(
            functional.cross_entropy(logits / each, runners_up), smoothing
        )
        for each in _TEMPERATURES
    ]
    return _TEMPERATURES[torch.stack(losses).argmin()].clone()


def _means(embeddings: Tensor, labels: Tensor, words: int = 0) -> tuple[Tensor, Tensor]:
    """Each word's mean, and its number of takes."""
    counts = labels.bincount(minlength=words)
    sums = embeddings.new_zeros(len(counts), embeddings.shape[1]).index_add(0, labels, embeddings)
    return sums / counts.clamp(min=1)[:, None], counts


def _directions(residuals: Tensor) -> Tensor:
    """D, such that I - DᵀD whitens the residuals along their main axes, and leaves the rest."""
    _, sizes, axes = torch.svd_lowrank(residuals, min(_DIRECTIONS, *residuals.shape), niter=4)
    floor = _SHRINKAGE * residuals.square().mean() + torch.finfo(residuals.dtype).tiny
    kept = (floor / (floor + sizes.square() / len(residuals))).sqrt()
    directions: Tensor = (axes * (1 - kept).sqrt()).T
    return directions
