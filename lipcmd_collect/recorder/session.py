"""A session, as a state machine of prompts. It has no I/O and no clock, and sees no audio."""

import random
from collections import deque
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

from lipcmd_collect.errors import DiskError, LipcmdError, UsageError
from lipcmd_collect.protocol.model import DEFAULT_CONDITION, Protocol, Slot
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.schedule import PromptQueue, QueuedPrompt
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS
from lipcmd_collect.wire import Pause, Phase, Progress, Prompt, SlotRef

PROMPT_SPREAD = 0.2  # Hands-free prompts vary by this share, so that nobody learns the rhythm.
_ADVICE_PROMPTS = 2  # The time to read advice, in prompts.


class StaleError(UsageError):
    """The instruction was meant for a moment that has passed."""


class Save(NamedTuple):
    """Store this take, unless it is practice. Then call `saved` or `not_saved`."""

    prompt: Prompt
    take: CapturedTake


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
        self._protocol = protocol
        self._queue = queue
        self._capture = capture
        self._guided = guided
        self._on_beep = on_beep
        self._rng = random.Random(name)
        self._queued: QueuedPrompt | None = None  # The one that `prompt` shows.
        self._unsaved: Save | None = None
        self._saving = False
        self._pause: Pause | None = None  # Takes hold once the take in progress is saved.
        default = protocol.conditions.get(DEFAULT_CONDITION)
        # The one that the room is set up for.
        self._condition = "" if default and default.instruction else DEFAULT_CONDITION
        self._taken: dict[Slot, None] = {}  # The latest last.
        self._prompts = self._since_break = 0
        self._last_take_seconds = capture.seconds
        self._paces: deque[float] = deque(maxlen=25)

    @property
    def phase(self) -> Phase:
        if self._saving:
            return "saving"
        if self.recording:
            return "speak" if self._capture.phase == "recording" else "ready"
        if self._pause:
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
    def held(self) -> bool:
        """A take could not be saved, and waits for `resume`."""
        return self._unsaved is not None and not self._saving

    @property
    def paused_for(self) -> Pause | None:
        return self._pause if self.phase == "paused" else None

    @property
    def condition(self) -> str | None:
        return self._queue.next.slot.condition if self._queue.next else None

    @property
    def progress(self) -> Progress:
        timing, queue = self._protocol.take, self._queue
        planned = timing.prompt_seconds + BEEP_SECONDS + GUARD_SECONDS + timing.seconds
        pace = median([planned, *self._paces])
        return Progress(
            filled=queue.filled, total=queue.total, seconds_left=round(pace * len(queue))
        )

    def update(self, event: SetupResult | CapturedTake | None = None) -> Save | None:
        """Call it at the start, with each event of the capture, and as its device comes or goes."""
        if event and event.error:
            self._pause = Pause.of(event.error)
        if not isinstance(event, CapturedTake):
            self._advance()
            return None
        assert self.prompt
        self._paces.append(self._capture.seconds - self._last_take_seconds)
        self._last_take_seconds = self._capture.seconds
        self._unsaved, self._saving = Save(self.prompt, event), True
        return self._unsaved

    def start(self, prompt: Prompt, *, hands_free: bool = False) -> None:
        self._expect(prompt, "prompt")
        seconds = 0.0
        if hands_free:
            share = self._rng.uniform(1 - PROMPT_SPREAD, 1 + PROMPT_SPREAD)
            if self._guided and self.prompt and self.prompt.advice:
                share += _ADVICE_PROMPTS
            # The word is still showing while the beep is on its way to the speaker.
            seconds = (
                self._protocol.take.prompt_seconds * share - self._capture.round_trip_seconds / 2
            )
        self._capture.record(seconds, partial(self._beeped, slot_of(prompt)))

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

    def redo(self, slot: Slot | None = None) -> None:
        slot = slot or next(reversed(self._taken), None)
        if slot is None or slot not in self._taken:
            raise StaleError("This session has no such take to redo.", "Record a take first.")
        self._queue.redo(slot)
        if self._pause and self._pause.kind == "setup":
            self._pause, self._condition = None, ""  # The room may be half-changed.
        self._advance()

    def pause(self, pause: Pause) -> None:
        """A take that has had its beep is finished and saved first."""
        if self.phase != "done" and (not self._pause or pause.kind == "fault"):
            self._pause = pause
            self._advance()

    def resume(self) -> Save | None:
        pause, self._pause = self._pause, None
        if not pause:
            raise StaleError("The session is not paused.", "Carry on.")
        if pause.kind == "setup" and self._queue.next:
            self._condition = self._queue.next.slot.condition
        if pause.kind in ("break", "setup"):
            self._since_break = 0
        if self.held:
            self._saving = True
            return self._unsaved
        self._advance()
        return None

    def saved(self) -> None:
        assert self._unsaved and self._queued
        self._queue.settle(self._queued, self._unsaved.take.verdict)
        self._unsaved, self._saving = None, False
        self._since_break += 1
        self._advance()

    def not_saved(self, error: LipcmdError) -> None:
        """Hold on to the take, and offer it again on `resume`."""
        self._saving = False
        self.pause(
            Pause.of(DiskError(f"The last take is not saved yet. {error.cause}", error.remedy))
        )

    def _expect(self, prompt: Prompt, *phases: Phase) -> None:
        now = self.prompt
        same = now and (now.id, slot_of(now)) == (prompt.id, slot_of(prompt))
        if not same or self.recording or self.phase not in phases:
            raise StaleError(
                "That prompt has already been started, or is no longer the current one.",
                "Wait for the next state, and name the prompt in it.",
            )

    def _beeped(self, slot: Slot) -> None:
        self._taken.pop(slot, None)
        self._taken[slot] = None
        self._on_beep(slot)

    def _advance(self) -> None:
        """Withdraw any prompt that has had no beep, and go on to whatever is due."""
        if self.recording or self._saving:
            return
        self.prompt, queued = None, self._queue.next
        self._capture.cancel()
        if not self._unsaved:
            self._pause = (self._pause or self._pause_before(queued)) if queued else None
        self._capture.switch(bool(queued and not self._pause))
        if queued and self._capture.phase == "ready":
            self._prompts += 1
            self._queued = queued
            self.prompt = Prompt(
                **queued.slot._asdict(),
                id=f"{self.name}:{self._prompts}",
                why=queued.why,
                advice=queued.advice,
            )

    def _pause_before(self, queued: QueuedPrompt) -> Pause | None:
        if not self._guided:
            return None
        if (name := queued.slot.condition) != self._condition:
            condition = self._protocol.conditions[name]
            details = ", ".join(f"{key} {value}" for key, value in condition.attributes.items())
            return Pause(
                kind="setup", message=f'Set up for "{name}".\n{condition.instruction or details}'
            )
        if queued.why == "first" and 0 < self._protocol.session.break_every <= self._since_break:
            return Pause(
                kind="break", message="Time for a break. Rest your jaw and have some water."
            )
        return None


def slot_of(named: SlotRef) -> Slot:
    return Slot(named.word, named.condition, named.repetition)
