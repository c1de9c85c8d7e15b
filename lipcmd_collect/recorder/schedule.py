"""The order in which a participant's slots are prompted."""

import hashlib
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from lipcmd_collect.protocol.model import Protocol, Slot
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.wire import PromptReason

PRACTICE = 0  # The repetition of a practice slot.


def schedule(protocol: Protocol, participant: str, conditions: Sequence[str] = ()) -> list[Slot]:
    """Rounds of every word once, so that fatigue and drift fall on all words alike."""
    names = conditions or protocol.conditions
    return [slot for name in names for slot in _rounds(protocol, participant, name)]


def _rounds(protocol: Protocol, participant: str, condition: str) -> Iterator[Slot]:
    last = None
    for repetition in range(1, protocol.repetitions_in(condition) + 1):
        # Hashes, not a random generator, whose shuffle may change with Python's version.
        salt = f"order\n{protocol.split.seed}\n{participant}\n{condition}\n{repetition}\n"
        keys = {
            word: hashlib.sha256((salt + word).encode()).digest() for word in protocol.active_words
        }
        words = sorted(keys, key=keys.__getitem__)
        if words[0] == last:
            words[:2] = reversed(words[:2])
        last = words[-1]
        yield from (Slot(word, condition, repetition) for word in words)


def separate_repeats(slots: Iterable[Slot]) -> Iterator[Slot]:
    """The same order, but with no word twice running where filled slots have left a gap."""
    held: deque[Slot] = deque()  # All of the word that came last.
    last: Slot | None = None
    for slot in slots:
        if last and slot.condition != last.condition:
            yield from held
            held.clear()
        elif last and slot.word == last.word:
            held.append(slot)
            continue
        yield (last := slot)
        if held:
            yield (last := held.popleft())
    yield from held


@dataclass(frozen=True, eq=False)
class QueuedPrompt:
    """One prompting of a slot."""

    slot: Slot
    why: PromptReason = "first"
    advice: str = ""


class PromptQueue:
    """What is left of one session."""

    def __init__(self, slots: list[Slot], filled: Container[Slot], practice_takes: int = 0) -> None:
        missing = list(separate_repeats(slot for slot in slots if slot not in filled))
        self.total = len(slots)
        self._missing = set(missing)
        self._doubted: set[Slot] = set()
        self._queue = deque(QueuedPrompt(slot) for slot in missing)
        if missing:
            first = missing[0]
            words = list(dict.fromkeys(slot.word for slot in slots if slot.word != first.word))
            for word in (words or [first.word])[:practice_takes]:
                self._queue.appendleft(
                    QueuedPrompt(Slot(word, first.condition, PRACTICE), "practice")
                )

    def __len__(self) -> int:
        return len(self._queue)

    @property
    def filled(self) -> int:
        return self.total - len(self._missing)

    @property
    def slots(self) -> list[Slot]:
        return [queued.slot for queued in self._queue]

    @property
    def next(self) -> QueuedPrompt | None:
        return self._queue[0] if self._queue else None

    def open_slots(self, word: str, condition: str) -> list[Slot]:
        return sorted(slot for slot in self._missing if slot[:2] == (word, condition))

    def fill(self, slot: Slot) -> None:
        """A take that was made earlier counts for it after all."""
        self._missing.discard(slot)
        self._queue = deque(queued for queued in self._queue if queued.slot != slot)

    def redo(self, slot: Slot) -> None:
        self.fill(slot)
        if slot.repetition != PRACTICE:
            self._missing.add(slot)
        self._doubted.discard(slot)
        self._queue.appendleft(QueuedPrompt(slot, "redo"))

    def skip(self) -> None:
        """Leave the next slot to a later session. Skipping practice ends the practice."""
        if self._queue.popleft().slot.repetition == PRACTICE:
            while self._queue and self._queue[0].slot.repetition == PRACTICE:
                self._queue.popleft()

    def settle(self, queued: QueuedPrompt, verdict: Verdict) -> None:
        """The verdict has only the flags that stand."""
        if queued not in self._queue:  # A redo or another take has taken its place.
            return
        slot, place = queued.slot, self._queue.index(queued)
        if verdict.accepted and "no_movement" not in verdict.flags:
            self._missing.discard(slot)
        if not verdict.accepted:
            self._queue[place] = QueuedPrompt(slot, "again", verdict.advice)
        elif verdict.flags and slot not in self._doubted:
            self._doubted.add(slot)
            self._queue[place] = QueuedPrompt(slot, "doubt", verdict.advice)
        else:
            del self._queue[place]
            if slot in self._missing:
                self._postpone(QueuedPrompt(slot, "doubt", verdict.advice), place)

    def _postpone(self, queued: QueuedPrompt, place: int) -> None:
        """To the end of its condition, so that one faint word holds nobody up."""
        rest = islice(self._queue, place, None)
        alike = takewhile(lambda each: each.slot.condition == queued.slot.condition, rest)
        self._queue.insert(place + sum(1 for _ in alike), queued)
