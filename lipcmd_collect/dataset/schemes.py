"""Split schemes. No fold trains, validates or fine-tunes on a take of the rule's test side.

The one exception is k-fold cross-validation, which only the benchmark may ask for.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Self

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.split import TrainTest, split_rows
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.table_output import encode_table
from lipcmd_collect.names import name_matcher, suggest
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.split_rule import SplitRule, digest
from lipcmd_collect.study.pruning import FOLD_PREFIX

PAPER = "paper"
SCHEMES = (PAPER, "participants", "sessions", "conditions", "sizes")
_WITH_VALIDATION = "+validation"
_TEST_ALL = "+all"
_FROM_CONDITION = "conditions-from-"
_K_FOLD = re.compile(r"(?:(\d{1,3})-?folds?|k-?fold(?:-?(\d{1,3}))?)(\+validation)?")
_DEFAULT_K = 5
CONDITION_TESTS = 6  # Takes of each word that the paper tests on in another condition.
_SIZES = 8  # Steps of 3 up to the paper's 24, as in its figure 13.
_COLUMNS = ("path", "participant", "word", "label", "condition", "repetition")
_BY_WORD = attrgetter("participant", "word")
_BY_CONDITION = attrgetter("participant", "word", "condition")
_REMEDIES = {
    "participants": "It needs two participants with takes. Record another",
    "sessions": "It needs a participant with takes from two sessions. Record another session",
    "conditions": "It needs takes in two conditions. Record another with `collect --condition`",
}


@dataclass(frozen=True, repr=False)
class Fold:
    """One experiment. No take is in two of its lists, but under `+all` the shots are tests too."""

    name: str
    train: list[Row]
    test: list[Row]
    validation: list[Row] = field(default_factory=list)
    shots: list[Row] = field(default_factory=list)  # The held-out training takes, by digest.
    is_reference: bool = False  # It tests the training condition, so it is never pooled.

    def first_shots(self, n: int) -> list[Row]:
        """The few-shot set: `n` takes of each participant and word. The sets nest."""
        return [row for rank, row in _ranked_shots(self.shots) if rank <= n]

    def with_shots(self, n: int) -> Self:
        """With only the first `n` shots, none of which is tested on."""
        ids = {row.id for row in self.first_shots(n)}
        return replace(
            self,
            test=[row for row in self.test if row.id not in ids],
            shots=[row for row in self.shots if row.id in ids],
        )

    @property
    def counts(self) -> dict[str, int]:
        return {part: len(getattr(self, part)) for part in ("train", "validation", "test", "shots")}

    def __repr__(self) -> str:
        return f"<Fold {self.name}: {', '.join(f'{n} {part}' for part, n in self.counts.items())}>"


def scheme_named(typed: str, protocol: Protocol, *, k_fold: bool = False) -> str:
    """The one spelling of a scheme's name. `k_fold` allows cross-validation."""
    if found := _K_FOLD.fullmatch(typed.strip().lower()):
        if not k_fold:
            raise UsageError(
                f'The scheme "{typed}" trains on test takes, so it is only for `bench`.',
                f"Choose another, or run `lipcmd-collect bench --scheme {found[0]}`.",
            )
        if (k := int(found[1] or found[2] or _DEFAULT_K)) < 2:
            raise UsageError("Cross-validation needs two folds or more.", "Try --scheme 5-fold.")
        return f"{k}-fold{found[3] or ''}"
    bases = [*SCHEMES, *(_FROM_CONDITION + name for name in protocol.conditions)]
    first, *endings = (part.strip() for part in typed.split("+"))
    asked = {f"+{ending.lower()}" for ending in endings}
    if base := name_matcher(bases)(first):
        allowed = (_TEST_ALL, _WITH_VALIDATION) if holds_out(base) else (_WITH_VALIDATION,)
        if asked.issubset(allowed):
            return base + "".join(ending for ending in allowed if ending in asked)
        remedy = f"{base} may end in {' or '.join(allowed)}."
    else:
        known = [*bases, f"{_DEFAULT_K}-fold"] if k_fold else bases
        remedy = f"{suggest(first, known)} Any scheme may end in {_WITH_VALIDATION}."
    raise UsageError(f'There is no scheme "{typed}".', remedy)


def tests_on_all(scheme: str) -> bool:
    return _TEST_ALL in scheme


def holds_out(scheme: str) -> bool:
    """Whether its folds test on people, sessions or conditions that they could adapt to."""
    return scheme.startswith(tuple(_REMEDIES))


def folds_of(
    rows: Iterable[Row], protocol: Protocol, scheme: str = PAPER, *, k_fold: bool = False
) -> list[Fold]:
    """Whoever or whatever has no test take yet gets no fold. Any other empty side is refused."""
    scheme = scheme_named(scheme, protocol, k_fold=k_fold)
    base, validating = scheme.partition("+")[0], scheme.endswith(_WITH_VALIDATION)
    train, test = split_rows(rows, protocol.split)
    learned = {row.sha256 for row in train}  # A release of format 1 may have copies on both sides.
    sides = TrainTest(train, [row for row in test if row.sha256 not in learned])
    builder = _FoldBuilder(sides, protocol, validating=validating, test_all=tests_on_all(scheme))
    folds = [fold for fold in map(_without_copies, builder.folds(base)) if fold.test]
    if not folds or not all(fold.train for fold in folds):
        remedy = _REMEDIES.get(base.partition("-")[0], "Record more repetitions")
        raise DataError(
            f'The scheme "{scheme}" would have no {"training" if folds else "test"} takes.',
            f"{remedy}, or choose another --scheme. `lipcmd-collect status` shows what there is.",
        )
    if validating and not all(fold.validation for fold in folds):
        raise DataError(
            f'The scheme "{scheme}" would have no validation takes.',
            f"Record more repetitions, or choose --scheme {scheme.removesuffix(_WITH_VALIDATION)}.",
        )
    return folds


def _without_copies(fold: Fold) -> Fold:
    """A release of format 1 may hold the same samples twice on its training side too."""
    learned = {row.sha256 for row in fold.train + fold.validation}
    return replace(fold, test=[row for row in fold.test if row.sha256 not in learned])


def without_a_fold(rows: Iterable[Row], scheme: str, folds: Iterable[Fold]) -> list[str]:
    """The participants or conditions that have takes, but none yet to be tested on."""
    column = {"participants": "participant", "conditions": "condition"}.get(
        scheme.partition("+")[0].partition("-")[0]
    )
    return sorted({getattr(row, column) for row in rows if column} - {fold.name for fold in folds})


def fold_cells(fold: Fold) -> dict[str, str]:
    """What each take is for, by its path."""
    shots = {row.path: f"shot-{rank}" for rank, row in _ranked_shots(fold.shots)}
    parts = ("train", "validation", "test")
    return shots | {row.path: part for part in parts for row in getattr(fold, part)}


def encode_scheme(
    rows: Sequence[Row],
    folds: Sequence[Fold],
    paths: Iterable[str] | None = None,
    *,
    with_ids: bool = False,
) -> bytes:
    """A row for each take, and a column for each fold that says what the take is for.

    `paths` replaces the rows' own, for a release.
    """
    columns = [[cells.get(row.path, "") for row in rows] for cells in map(fold_cells, folds)]
    names = (*_COLUMNS, "id") if with_ids else _COLUMNS
    cells = (
        (path, *(getattr(row, name) for name in names[1:]), *parts)
        for row, path, *parts in zip(
            rows, paths or (row.path for row in rows), *columns, strict=True
        )
    )
    return encode_table((*names, *(FOLD_PREFIX + fold.name for fold in folds)), cells)


class _FoldBuilder:
    def __init__(
        self, sides: TrainTest, protocol: Protocol, *, validating: bool, test_all: bool
    ) -> None:
        self._sides, self._protocol, self._test_all = sides, protocol, test_all
        self._rule, self._validating = SplitRule(protocol.split), validating
        self._whole = self._fold(PAPER, *sides)

    def folds(self, base: str) -> Iterable[Fold]:
        if base == PAPER:
            return [self._whole]
        if base == "sizes":
            return self._sizes()
        if base == "participants":
            return self._participants()
        if base == "sessions":
            return self._sessions()
        if base[0].isdigit():
            return self._k_fold(int(base.partition("-")[0]))
        return self._conditions(None if base == "conditions" else base[len(_FROM_CONDITION) :])

    def _fold(self, name: str, learned: list[Row], test: list[Row]) -> Fold:
        fold = Fold(name, [], test)
        for row in learned:
            held = self._validating and self._rule.is_validation(row.participant, row.slot)
            (fold.validation if held else fold.train).append(row)
        return fold

    def _k_fold(self, k: int) -> Iterator[Fold]:
        """Takes are dealt in turn, so each fold has its share of every person's words."""
        rows = sorted([*self._sides.train, *self._sides.test], key=attrgetter("sort_key"))
        if len(rows) < k:
            raise DataError(f"{len(rows)} takes cannot fill {k} folds.", "Ask for fewer folds.")
        dealt = sorted(self._by_digest(rows), key=attrgetter("label", "participant", "condition"))
        numbers = {row.path: at % k + 1 for at, row in enumerate(dealt)}
        for number in range(1, k + 1):
            learned = [row for row in rows if numbers[row.path] != number]
            test = [row for row in rows if numbers[row.path] == number]
            yield self._fold(f"fold-{number}", learned, test)

    def _participants(self) -> Iterator[Fold]:
        ids = sorted({row.participant for side in self._sides for row in side})
        return self._leave_one_out(ids, lambda row: row.participant)

    def _sessions(self) -> Iterator[Fold]:
        """Fold N holds out everyone's Nth session. An only session always stays in training."""
        sessions: dict[str, set[str]] = {}
        for row in self._sides.train + self._sides.test:
            sessions.setdefault(row.participant, set()).add(row.session)
        names = {
            (participant, session): f"session-{number}"
            for participant, theirs in sessions.items()
            if len(theirs) > 1
            for number, session in enumerate(sorted(theirs), 1)
        }
        return self._leave_one_out(
            dict.fromkeys(names.values()), lambda row: names.get((row.participant, row.session))
        )

    def _leave_one_out(
        self, names: Iterable[str], name_of: Callable[[Row], str | None]
    ) -> Iterator[Fold]:
        for name in names:
            train = [row for row in self._whole.train if name_of(row) != name]
            validation = [row for row in self._whole.validation if name_of(row) != name]
            test, shots = self._held_out(name, name_of)
            yield Fold(name, train, test, validation, shots)

    def _held_out(
        self, name: str, name_of: Callable[[Row], str | None], min_tests: int = 0
    ) -> tuple[list[Row], list[Row]]:
        """Its tests and its shots. A word with under `min_tests` gives its last shots up."""
        spare, test = ([row for row in side if name_of(row) == name] for side in self._sides)
        min_tests = 1 if self._test_all else min_tests
        counts, shots = Counter(map(_BY_WORD, test)), []
        for row in reversed(self._by_digest(spare)):
            if counts[_BY_WORD(row)] < min_tests:
                counts[_BY_WORD(row)] += 1
                test.append(row)
            else:
                shots.append(row)
        tested = test + shots if self._test_all else test
        return sorted(tested, key=attrgetter("sort_key")), shots[::-1]

    def _conditions(self, source: str | None) -> Iterator[Fold]:
        """Train in one condition and test in each, as the paper does for distance and angle."""
        recorded = {row.condition for side in self._sides for row in side}
        names = [name for name in self._protocol.conditions if name in recorded]
        if len(names) < 2:
            return
        source = source or names[0]
        train = [row for row in self._whole.train if row.condition == source]
        validation = [row for row in self._whole.validation if row.condition == source]
        for name in names:
            if name == source:
                test = [row for row in self._sides.test if row.condition == name]
                yield Fold(name, train, test, validation, is_reference=True)
            else:
                test, shots = self._held_out(name, attrgetter("condition"), CONDITION_TESTS)
                yield Fold(name, train, test, validation, shots)

    def _sizes(self) -> Iterator[Fold]:
        ranked = _ranked(self._by_digest(self._whole.train), _BY_CONDITION)
        ranks = {row.path: rank for rank, row in ranked}
        most = max(ranks.values(), default=1)
        step = math.ceil(most / _SIZES)
        for size in (*range(step, most, step), most):
            train = [row for row in self._whole.train if ranks[row.path] <= size]
            yield replace(self._whole, name=f"size-{size}", train=train)

    def _by_digest(self, rows: Iterable[Row]) -> list[Row]:
        seed = self._protocol.split.seed
        return sorted(rows, key=lambda r: (r.sort_key[:2], digest(seed, r.participant, r.slot)))


def _ranked(rows: Iterable[Row], group: Callable[[Row], object]) -> Iterator[tuple[int, Row]]:
    """Each row with its place in its group, from 1."""
    seen: Counter[object] = Counter()
    for row in rows:
        seen[key := group(row)] += 1
        yield seen[key], row


def _ranked_shots(rows: Sequence[Row]) -> list[tuple[int, Row]]:
    """Each with its place among those of its participant and word. Conditions take turns."""
    in_turn = (row for _, row in sorted(_ranked(rows, _BY_CONDITION), key=lambda each: each[0]))
    ranks = {row.path: rank for rank, row in _ranked(in_turn, _BY_WORD)}
    return [(ranks[row.path], row) for row in rows]
