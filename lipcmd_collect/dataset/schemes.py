"""Split schemes. Each only chooses among the two sides of the one rule, so in every fold of every
scheme a test take is never trained on, and a training take is never tested.

A scheme's name is frozen: it gives the same folds for the same takes in every version.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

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
_FROM_CONDITION = "conditions-from-"
_SIZES = 8  # Steps of 3 up to the paper's 24, as in its figure 13.
_COLUMNS = ("path", "participant", "word", "label", "condition", "repetition")
_REMEDIES = {
    "participants": "It needs two participants with takes. Record another",
    "sessions": "It needs a participant with takes from two sessions. Record another session",
    "conditions": "It needs takes in two conditions. Record another with `collect --condition`",
}


@dataclass(frozen=True, repr=False)
class Fold:
    """One experiment. No take is in two of its lists."""

    name: str
    train: list[Row]
    test: list[Row]
    validation: list[Row] = field(default_factory=list)
    shots: list[Row] = field(default_factory=list)  # The held-out training takes, by digest.

    def first_shots(self, n: int) -> list[Row]:
        """The few-shot set: `n` takes of each participant, word and condition. The sets nest."""
        return [row for rank, row in _ranked(self.shots) if rank <= n]

    @property
    def counts(self) -> dict[str, int]:
        return {part: len(getattr(self, part)) for part in ("train", "validation", "test", "shots")}

    def __repr__(self) -> str:
        return f"<Fold {self.name}: {', '.join(f'{n} {part}' for part, n in self.counts.items())}>"


def scheme_named(typed: str, protocol: Protocol) -> str:
    """The one spelling of a scheme's name."""
    bases = [*SCHEMES, *(_FROM_CONDITION + name for name in protocol.conditions)]
    if name := name_matcher([*bases, *(base + _WITH_VALIDATION for base in bases)])(typed):
        return name
    raise UsageError(
        f'There is no scheme "{typed}".',
        f"{suggest(typed.partition('+')[0], bases)} Any scheme may end in {_WITH_VALIDATION}.",
    )


def folds_of(rows: Iterable[Row], protocol: Protocol, scheme: str = PAPER) -> list[Fold]:
    """Whoever or whatever has no test take yet gets no fold. Any other empty side is refused."""
    scheme = scheme_named(scheme, protocol)
    base = scheme.removesuffix(_WITH_VALIDATION)
    train, test = split_rows(rows, protocol.split)
    learned = {row.sha256 for row in train}  # A release of format 1 may have copies on both sides.
    sides = TrainTest(train, [row for row in test if row.sha256 not in learned])
    builder = _FoldBuilder(sides, protocol, validating=base != scheme)
    folds = [fold for fold in builder.folds(base) if fold.test]
    if not folds or not all(fold.train for fold in folds):
        remedy = _REMEDIES.get(base.partition("-")[0], "Record more repetitions")
        raise DataError(
            f'The scheme "{scheme}" would have no {"training" if folds else "test"} takes.',
            f"{remedy}, or choose another --scheme. `lipcmd-collect status` shows what there is.",
        )
    if base != scheme and not all(fold.validation for fold in folds):
        raise DataError(
            f'The scheme "{scheme}" would have no validation takes.',
            f"Record more repetitions, or choose --scheme {base}.",
        )
    return folds


def without_a_fold(rows: Iterable[Row], scheme: str, folds: Iterable[Fold]) -> list[str]:
    """The participants or conditions that have takes, but none yet to be tested on."""
    column = {"participants": "participant", "conditions": "condition"}.get(
        scheme.removesuffix(_WITH_VALIDATION).partition("-")[0]
    )
    return sorted({getattr(row, column) for row in rows if column} - {fold.name for fold in folds})


def encode_scheme(
    rows: Sequence[Row], folds: Sequence[Fold], paths: Iterable[str] | None = None
) -> bytes:
    """A row for each take, and a column for each fold that says what the take is for.

    `paths` replaces the rows' own, for a release.
    """
    index = {row.path: at for at, row in enumerate(rows)}
    columns = [[""] * len(rows) for _ in folds]
    for fold, column in zip(folds, columns, strict=True):
        for part in ("train", "validation", "test"):
            for row in getattr(fold, part):
                column[index[row.path]] = part
        for rank, row in _ranked(fold.shots):
            column[index[row.path]] = f"shot-{rank}"
    cells = (
        (path, *(getattr(row, name) for name in _COLUMNS[1:]), *parts)
        for row, path, *parts in zip(rows, paths or index, *columns, strict=True)
    )
    return encode_table((*_COLUMNS, *(FOLD_PREFIX + fold.name for fold in folds)), cells)


class _FoldBuilder:
    def __init__(self, sides: TrainTest, protocol: Protocol, *, validating: bool) -> None:
        self._sides, self._protocol = sides, protocol
        rule = SplitRule(protocol.split)
        train: list[Row] = []
        validation: list[Row] = []
        for row in sides.train:
            held = validating and rule.is_validation(row.participant, row.slot)
            (validation if held else train).append(row)
        self._whole = Fold(PAPER, train, sides.test, validation)

    def folds(self, base: str) -> Iterable[Fold]:
        if base == PAPER:
            return [self._whole]
        if base == "sizes":
            return self._sizes()
        if base == "participants":
            return self._participants()
        if base == "sessions":
            return self._sessions()
        return self._conditions(None if base == "conditions" else base[len(_FROM_CONDITION) :])

    def _participants(self) -> Iterator[Fold]:
        ids = sorted({row.participant for row in self._sides.test})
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
            yield Fold(
                name,
                train=[row for row in self._whole.train if name_of(row) != name],
                validation=[row for row in self._whole.validation if name_of(row) != name],
                test=[row for row in self._sides.test if name_of(row) == name],
                shots=self._by_digest(row for row in self._sides.train if name_of(row) == name),
            )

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
            test = [row for row in self._sides.test if row.condition == name]
            shots = (row for row in self._sides.train if row.condition == name != source)
            yield Fold(name, train, test, validation, self._by_digest(shots))

    def _sizes(self) -> Iterator[Fold]:
        ranks = {row.path: rank for rank, row in _ranked(self._by_digest(self._whole.train))}
        most = max(ranks.values(), default=1)
        step = math.ceil(most / _SIZES)
        for size in (*range(step, most, step), most):
            train = [row for row in self._whole.train if ranks[row.path] <= size]
            yield replace(self._whole, name=f"size-{size}", train=train)

    def _by_digest(self, rows: Iterable[Row]) -> list[Row]:
        seed = self._protocol.split.seed
        return sorted(rows, key=lambda r: (r.sort_key[:-1], digest(seed, r.participant, r.slot)))


def _ranked(rows: Iterable[Row]) -> Iterator[tuple[int, Row]]:
    """Each row with its place, from 1, among those of its participant, word and condition."""
    seen: Counter[tuple[str, str, str]] = Counter()
    for row in rows:
        seen[group := (row.participant, row.word, row.condition)] += 1
        yield seen[group], row
