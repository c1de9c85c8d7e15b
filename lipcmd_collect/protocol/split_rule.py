"""The split rule. It has no random generator, so it gives the same sides everywhere."""

import hashlib
import unicodedata
from fractions import Fraction
from typing import Literal

from lipcmd_collect.protocol.model import Slot, SplitSettings

Side = Literal["train", "test"]


def digest(seed: int, participant: str, slot: Slot) -> bytes:
    text = f"{seed}\n{participant}\n{slot.word}\n{slot.condition}\n{slot.repetition}"
    return hashlib.sha256(unicodedata.normalize("NFC", text).encode()).digest()


class SplitRule:
    """With a fraction of p/q, the p smallest digests in each block of q repetitions are tests."""

    def __init__(self, split: SplitSettings) -> None:
        self._seed = split.seed
        self._tests, self._block_size = Fraction(str(split.test_fraction)).as_integer_ratio()
        self._validations = min(self._tests, (self._block_size - self._tests) // 2)
        self._blocks: dict[tuple[str, Slot], dict[int, int]] = {}

    def is_test(self, participant: str, slot: Slot) -> bool:
        return self._place(participant, slot) < self._tests

    def side(self, participant: str, slot: Slot) -> Side:
        return "test" if self.is_test(participant, slot) else "train"

    def is_validation(self, participant: str, slot: Slot) -> bool:
        """The p largest digests of a block, but at most half of its training slots."""
        return self._place(participant, slot) >= self._block_size - self._validations

    def _place(self, participant: str, slot: Slot) -> int:
        """By digest within the slot's block, from 0."""
        word, condition, repetition = slot
        first = repetition - (repetition - 1) % self._block_size
        if (key := (participant, Slot(word, condition, first))) not in self._blocks:
            ranked = sorted(
                range(first, first + self._block_size),
                key=lambda each: digest(self._seed, participant, Slot(word, condition, each)),
            )
            self._blocks[key] = {each: place for place, each in enumerate(ranked)}
        return self._blocks[key][repetition]
