"""A session, as a state machine of prompts. It has no I/O and no clock, and sees no audio."""

import random
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from lipcmd_collect.errors import DiskError, LipcmdError, UsageError
from lipcmd_collect.names import require_name
from lipcmd_collect.protocol.model import Protocol, Slot
from lipcmd_collect.recorder import pauses
from lipcmd_collect.recorder.attempts import (
    Attempt,
    SaveCopy,
    SaveDecision,
    SaveTake,
    SessionAction,
    SessionWrite,
    slot_of,
)
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.schedule import PromptQueue, QueuedPrompt
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS
from lipcmd_collect.wire import Pause, Phase, Progress, Prompt

PROMPT_SPREAD = 0.2  # Hands-free prompts vary by this share, so that nobody learns the rhythm.
STILL_IN_A_ROW = 8  # Then the chair is empty, or the check is wrong for this rig.
_ADVICE_PROMPTS = 2  # The time to read advice, in prompts.
_PROMPT_CHARACTERS = 25  # A longer text takes more than one prompt's time to read.
_LATE_SECONDS = 1.2  # So soon after a beep, nobody has fluffed that word yet.


class StaleError(UsageError):
    """The instruction was meant for a moment that has passed."""


class Session:
    """Instructions that come at the wrong moment raise `StaleError` and change nothing."""

    def __init__(
        self,
        name: str,
        protocol: Protocol,
        queue: PromptQueue,
        capture: Capture,
        *,
        guided: bool,
        on_beep: Callable[[Slot], None],
    ) -> None:
        self.name = name
        self.prompt: Prompt | None = None
        self.hands_free = False  # The screens then start each prompt, once they show it.
        self.overruled = False  # Takes count even if nothing seems to move.
        self.still: list[Attempt] = []  # The latest takes, while nothing has moved in any.
        self._rests: list[Attempt] = []  # Of still words, since anything last moved.
        self._protocol = protocol
        self._queue = queue
        self._capture = capture
        self._guided = guided
        self._on_beep = on_beep
        self._rng = random.Random(name)
        self._queued: QueuedPrompt | None = None  # The one that `prompt` shows.
        self._attempts: dict[str, Attempt] = {}  # By prompt. The latest is last.
        self._writes: deque[SessionWrite] = deque()
        self._failed = False  # The first of `_writes` has, and waits for `resume`.
        self._pause: Pause | None = None  # Takes hold once the take in progress is saved.
        self._picking: Pause | None = None  # Lies over any other pause.
        self._condition = pauses.assumed_condition(protocol)  # What the room is set up for.
        self._prompts = self._since_break = 0
        self._last_take_seconds = capture.seconds
        self._paces: deque[float] = deque(maxlen=25)

    @property
    def phase(self) -> Phase:
        if self.recording:
            return "speak" if self._capture.phase == "recording" else "ready"
        if self.due:
            return "saving"
        if self._picking or self._pause:
            return "paused"
        if self.prompt:
            return "ready" if self._capture.phase == "countdown" else "prompt"
        if self._queue.next is None:
            return "done"
        return "checking" if self._capture.phase == "checking" else "waiting"

    @property
    def recording(self) -> bool:
        """A take has had its beep, and is not complete."""
        return self._capture.phase in ("beeped", "recording")

    @property
    def due(self) -> SessionWrite | None:
        """What is to be written now. Then call `saved` or `not_saved`."""
        return self._writes[0] if self._writes and not self._failed else None

    @property
    def held(self) -> bool:
        """Something could not be saved, and waits for `resume`."""
        return self._failed

    @property
    def paused_for(self) -> Pause | None:
        return (self._picking or self._pause) if self.phase == "paused" else None

    @property
    def condition(self) -> str | None:
        shown = self.prompt or (self._queue.next and self._queue.next.slot)
        return shown.condition if shown else None

    @property
    def set_up_for(self) -> str | None:
        """The condition that the room is set up for, or is being set up for."""
        changing = self._pause and self._pause.kind == "setup"
        return self.condition if changing or not self._guided else self._condition or None

    @property
    def progress(self) -> Progress:
        timing, queue = self._protocol.take, self._queue
        planned = timing.prompt_seconds + BEEP_SECONDS + GUARD_SECONDS + timing.seconds
        pace = median([planned, *self._paces])
        return Progress(
            filled=queue.filled, total=queue.total, seconds_left=round(pace * len(queue))
        )

    def update(self, event: SetupResult | CapturedTake | None = None) -> None:
        """Call it at the start, with each event of the capture, and as its device comes or goes."""
        if event and event.error and not self._failed:
            self._pause = Pause.of(event.error)
        if isinstance(event, CapturedTake):
            self._captured(event)
        self._advance()

    def start(self, prompt: Prompt, *, hands_free: bool = False) -> None:
        shown, seconds = self._expect(prompt, "prompt"), 0.0
        if hands_free:
            share = self._rng.uniform(1 - PROMPT_SPREAD, 1 + PROMPT_SPREAD)
            share *= max(len(shown.word) / _PROMPT_CHARACTERS, 1)
            share += _ADVICE_PROMPTS if self._guided and shown.advice else 0
            # The word is still showing while the beep is on its way to the speaker.
            seconds = (
                self._protocol.take.prompt_seconds * share - self._capture.round_trip_seconds / 2
            )
        self._capture.record(seconds, partial(self._beeped, shown), shown.word)

    def stop(self) -> None:
        if self.phase != "speak":
            raise StaleError(
                "No take is being recorded.", 'Stop a take while the phase is "speak".'
            )
        self._capture.stop()

    def skip(self, prompt: Prompt) -> None:
        self._expect(prompt, "prompt", "ready")
        self._queue.skip()
        self._advance()

    def pick(self) -> None:
        """Pause, so that a person can say which take they mean."""
        *earlier, meant = self._require_attempts(None)[-2:]
        if self.recording and self._capture.seconds - meant.beep_seconds < _LATE_SECONDS:
            meant = earlier[0] if earlier else meant
        if not self._failed:
            self._picking = self._picking or pauses.picking(meant.prompt)
            self._advance()

    def redo(self, slot: Slot | None = None) -> None:
        slot = slot or self._require_attempts(None)[-1].slot
        self._disown(self._require_attempts(slot))
        self._queue.redo(slot)
        self._after_decision()

    def restore(self, prompt: str) -> None:
        self._decide([attempt := self._require_stored(prompt)], "restore")
        self._queue.fill(attempt.slot)
        self._after_decision()

    def relabel(self, prompt: str, word: str) -> None:
        """The take is redone, and its samples fill an open slot of that word, if there is one."""
        old = self._require_stored(prompt)
        if (word := require_name(word, self._protocol.active_words, "word")) == old.slot.word:
            self.restore(prompt)
            return
        busy = slot_of(self.prompt) if self.prompt and (self.recording or self.due) else None
        self._disown([old])
        if not any(each.counts for each in self._require_attempts(old.slot)):
            self._queue.redo(old.slot)
        slots = self._queue.open_slots(word, old.slot.condition)
        if slot := next((each for each in slots if each != busy), None):
            self._copy(old, slot)
        self._after_decision()
        if not slot:
            raise UsageError(
                f'"{word}" has no open slot in this condition, so the take is only redone.',
                "Go on: the prompted word is asked again.",
            )

    def overrule(self) -> None:
        """The lips did move in the latest still takes, and the check is wrong for this session."""
        self.overruled = True
        rests = self._rests if len(self.still) >= STILL_IN_A_ROW else []
        kept = {each.slot: each for each in self.still if each.action is None}
        kept |= {each.slot: each for each in rests}
        self._decide(list(kept.values()), "restore")
        for slot in kept:
            self._queue.fill(slot)
        if self._pause == pauses.nothing_moves(self._protocol, STILL_IN_A_ROW):
            self._pause = None
        self.still, self._rests = [], []
        self._after_decision()

    def pause(self, pause: Pause) -> None:
        """A take that has had its beep is finished and saved first."""
        if pause.kind != "fault":
            self._picking = None
        if self.phase != "done" and (not self._pause or pause.kind == "fault"):
            self._pause = pause
        self._advance()

    def resume(self, meant: Pause | None = None) -> None:
        if meant and meant != (self._picking or self._pause):
            raise StaleError("That pause has already ended.", "Wait for the next state.")
        if self._picking:
            self._picking = None
        elif pause := self._pause:
            self._pause, self._failed = None, False
            if pause.kind == "setup" and self._queue.next:
                self._condition = self._queue.next.slot.condition
            if pause.kind in ("break", "setup"):
                self._since_break = 0
            if len(self.still) >= STILL_IN_A_ROW:
                self.still, self._rests = [], []
        else:
            raise StaleError("The session is not paused.", "Carry on.")
        self._advance()

    def saved(self) -> None:
        if isinstance(write := self._writes.popleft(), SaveTake):
            self._settle(self._attempts[write.prompt.id])
        self._advance()

    def not_saved(self, error: LipcmdError) -> None:
        """Hold on to it, and offer it again on `resume`."""
        what = "take" if isinstance(self._writes[0], SaveTake) else "correction"
        self._failed, self._picking = True, None
        self._pause = Pause.of(
            DiskError(f"The last {what} is not saved yet. {error.cause}", error.remedy)
        )
        self._advance()

    def _expect(self, prompt: Prompt, *phases: Phase) -> Prompt:
        now = self.prompt
        same = now and (now.id, slot_of(now)) == (prompt.id, slot_of(prompt))
        if not (now and same) or self.recording or self.phase not in phases:
            raise StaleError(
                "That prompt has already been started, or is no longer the current one.",
                "Wait for the next state, and name the prompt in it.",
            )
        return now

    def _require_attempts(self, slot: Slot | None) -> list[Attempt]:
        if found := [each for each in self._attempts.values() if slot in (None, each.slot)]:
            return found
        raise StaleError("This session has no such take to redo.", "Record a take first.")

    def _require_stored(self, prompt: str) -> Attempt:
        if not (attempt := self._attempts.get(prompt)):
            raise StaleError("That take has been given another word.", "Pick the new one.")
        return attempt

    def _beeped(self, prompt: Prompt) -> None:
        self._attempts[prompt.id] = Attempt(
            prompt, self._capture.seconds, self._protocol.checks.movement
        )
        self._on_beep(slot_of(prompt))

    def _captured(self, take: CapturedTake) -> None:
        assert self.prompt
        self._paces.append(self._capture.seconds - self._last_take_seconds)
        self._last_take_seconds = self._capture.seconds
        attempt = self._attempts[self.prompt.id]
        attempt.checked = take.verdict
        if self.overruled and "no_movement" in attempt.doubts:
            attempt.action = attempt.action or "restore"
        take = take._replace(verdict=attempt.verdict)
        self._writes.append(SaveTake(self.prompt, take, attempt.action))

    def _settle(self, attempt: Attempt) -> None:
        assert self._queued
        verdict = replace(attempt.verdict, flags=attempt.doubts)
        self._queue.settle(self._queued, verdict)
        self._since_break += 1
        if "no_movement" in verdict.flags:
            self.still.append(attempt)
        elif verdict.accepted and attempt.prompt.mode == "still":
            if attempt.counts:
                self._rests.append(attempt)
        elif verdict.accepted:
            self.still, self._rests = [], []
        if len(self.still) >= STILL_IN_A_ROW:
            self._decide(self._rests, "redo")  # They may well be of an empty chair too.
            for rest in self._rests:
                self._queue.redo(rest.slot)
            self._pause = pauses.nothing_moves(self._protocol, STILL_IN_A_ROW)

    def _decide(self, attempts: list[Attempt], action: SessionAction) -> None:
        """One that is still being recorded is saved with the decision."""
        for attempt in attempts:
            attempt.action = action
        if complete := [each.prompt.id for each in attempts if each.checked]:
            self._writes.append(SaveDecision(complete, action))

    def _disown(self, attempts: list[Attempt]) -> None:
        """A person's redo, which `overrule` does not undo."""
        self._decide(attempts, "redo")
        self._rests = [each for each in self._rests if each not in attempts]

    def _copy(self, old: Attempt, slot: Slot) -> None:
        new = replace(old, prompt=self._prompt_for(QueuedPrompt(slot)), action=None)
        del self._attempts[old.prompt.id]
        self._attempts[new.prompt.id] = new
        self._writes.append(SaveCopy(old.prompt.id, new.prompt, new.verdict))
        if not new.counts:  # A person has just said what is in it.
            self._decide([new], "restore")
        self._queue.fill(slot)

    def _after_decision(self) -> None:
        self._picking = None
        if self._pause and self._pause.kind == "setup":
            self._pause = None
        self._advance()

    def _advance(self) -> None:
        """Withdraw any prompt that has had no beep, and go on to whatever is due."""
        if self.recording or (self.due and any(isinstance(w, SaveTake) for w in self._writes)):
            return
        self.prompt, queued = None, self._queue.next
        self._capture.cancel()
        if self.due:
            return
        if not self._failed:
            self._pause = (self._pause or self._pause_before(queued)) if queued else None
        if self._pause and self._pause.kind == "setup":
            self._condition = ""  # Until it is confirmed, the room may be half-changed.
        self._capture.switch(bool(queued and not (self._pause or self._picking)))
        if queued and self._capture.phase == "ready":
            self._queued, self.prompt = queued, self._prompt_for(queued)

    def _prompt_for(self, queued: QueuedPrompt) -> Prompt:
        self._prompts += 1
        return Prompt(
            **queued.slot._asdict(),
            id=f"{self.name}:{self._prompts}",
            why=queued.why,
            advice=queued.advice,
            mode=self._protocol.mode_of(queued.slot),
        )

    def _pause_before(self, queued: QueuedPrompt) -> Pause | None:
        if not self._guided:
            return None
        if queued.slot.condition != self._condition:
            return pauses.set_up(self._protocol, queued.slot.condition)
        if queued.why == "first" and 0 < self._protocol.session.break_every <= self._since_break:
            return pauses.BREAK
        return None
