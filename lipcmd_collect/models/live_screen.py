"""What a phone shows of live recognition, and the corrections that are tapped on it."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.devices.phone.messages import Choices, Touch
from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.models.correction_store import CorrectionStore
from lipcmd_collect.models.recognizer import Answer
from lipcmd_collect.names import random_id
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.study.records import Setup
from lipcmd_collect.study.take import Take
from lipcmd_collect.wire import Cue

CHOICE_SECONDS = 3.5  # The buttons stay for so long, from the answer or from the last touch.
_RETREAT_SECONDS = 1.0  # A hand is still moving for so long after it has touched the screen.
_MAX_PENDING = 3  # Sets of buttons whose taps may still be on their way.

_NOT_STORED = "Nothing is stored."
_UNKNOWN = Cue(look="again", title="Don't know", detail="That is none of the model's words.")
_MAYBE_A_HAND = Cue(
    look="again",
    title="Don't know",
    detail="It may have been your hand. Wait a moment, and mouth the word again.",
)


class _ShownAnswer(NamedTuple):
    number: int
    answer: Answer
    take: CapturedTake
    setup: Setup | None


class LiveScreen:
    """With any device but a phone, it shows nothing.

    A hand that reaches for the screen is a movement too, and may get an answer of its own. No
    buttons are offered for what may have been one, or a tap meant for the word before it would
    label the hand.
    """

    def __init__(
        self,
        capture: Capture,
        words: Sequence[str],
        store: CorrectionStore | None = None,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.on_hold: Callable[[], None] = lambda: None  # The buttons' time has begun again.
        self._capture, self._store, self._report = capture, store, report
        self._phone = capture.device if isinstance(capture.device, Phone) else None
        self._words = sorted(store.words if store else words, key=str.casefold)
        self._pending: dict[str, list[Callable[[], None]]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._touched_at = self._offered_until = -math.inf  # By `time.time`, as tracks start.
        self.note = (
            f"Only corrected takes are stored, as {store.participant}'s, to fine-tune on."
            if store
            else _NOT_STORED
        )
        if self._phone:
            self._phone.on_touch = self._touch
            self._phone.set_note(self.note)

    @property
    def offering(self) -> bool:
        return self._timer is not None

    def show(self, cue: Cue) -> None:
        """With no buttons."""
        self._capture.device.show(cue)
        self._end_offer()

    def show_answer(self, number: int, answer: Answer, take: CapturedTake) -> None:
        # A take with no track, as when only the lips were read, began about so long ago at most.
        earliest = time.time() - self._capture.leader.protocol.take.seconds
        start = min((track.start or earliest for track in take.tracks.values()), default=earliest)
        touched = start < self._touched_at + _RETREAT_SECONDS
        if touched and self.offering:  # They are choosing.
            return
        if not answer.candidates:
            advice = take.verdict.advice.replace("`", "")
            self.show(Cue(look="again", title="No word", detail=advice))
        elif touched or (not answer.known and (self.offering or start < self._offered_until)):
            self.show(_MAYBE_A_HAND)
        else:
            self._offer_words(_ShownAnswer(number, answer, take, self._capture.setup))

    async def wait_for_taps(self) -> None:
        """Until the buttons have gone."""
        while self._timer:
            await asyncio.sleep(self._timer.when() - asyncio.get_running_loop().time())

    def _offer_words(self, attempt: _ShownAnswer) -> None:
        answer, cue = attempt.answer, _UNKNOWN
        if answer.word:
            detail = f"{answer.candidates[0].probability:.0%}"
            cue = Cue(look="done", title="Recognised", word=answer.word, detail=detail)
        likeliest = (each.word for each in answer.candidates if each.word in self._words)
        words = (word for word in (*likeliest, *self._words) if word != answer.word)
        title = f"{'Wrong? ' if answer.word else ''}Tap the word that you mouthed."
        self._offer(cue, title, {word: partial(self._correct, attempt, word) for word in words})

    def _correct(self, attempt: _ShownAnswer, word: str) -> None:
        stored = self._store.save(word, attempt.take, attempt.setup) if self._store else None
        outcome = f"It is stored as {stored.id}." if stored else _NOT_STORED
        self._report(f'Take {attempt.number} was corrected to "{word}". {outcome}')
        detail = "Stored, to fine-tune on." if stored else _NOT_STORED
        cue = Cue(look="done", title="Corrected", word=word, detail=detail)
        self._offer(cue, "Not that word?", {"Undo": partial(self._undo, attempt, stored)})

    def _undo(self, attempt: _ShownAnswer, stored: Take | None) -> None:
        if self._store and stored:
            self._store.reject(stored)
        self._report(f"The correction of take {attempt.number} is undone.")
        self._offer_words(attempt)

    def _offer(self, cue: Cue, title: str, actions: dict[str, Callable[[], None]]) -> None:
        if not self._phone:
            return
        choices = Choices(id=random_id(), title=title, labels=tuple(actions))
        self._pending[choices.id] = list(actions.values())
        self._pending = dict(list(self._pending.items())[-_MAX_PENDING:])
        self._phone.show(cue, choices)
        self._hold()

    def _hold(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(CHOICE_SECONDS, self._end_offer)
        self.on_hold()

    def _end_offer(self) -> None:
        if self._phone and self._timer:
            self._timer.cancel()
            self._timer, self._offered_until = None, time.time()
            self._phone.hide_choices()

    def _touch(self, touch: Touch) -> None:
        self._touched_at = time.time()
        if self.offering:
            self._hold()
        if touch.index >= len(actions := self._pending.get(touch.choices, [])):
            return
        del self._pending[touch.choices]  # So a second tap on these buttons does nothing.
        try:
            actions[touch.index]()
        except LipcmdError as error:
            self._report(f"That tap was not saved. {error}")
            cue = Cue(look="fault", title="Not saved", detail=str(error).replace("`", ""))
            self._offer(cue, "", {"Try again": actions[touch.index]})
