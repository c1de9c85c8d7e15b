"""One sitting, as a state machine. Time is counted in frames; a shell does all the I/O."""

import random
from collections import deque
from statistics import median

from lipcmd_collect.devices.base import Block
from lipcmd_collect.errors import UsageError
from lipcmd_collect.protocol.model import DEFAULT_CONDITION, Protocol, Slot
from lipcmd_collect.recorder.capture.cutter import Cut, Cutter
from lipcmd_collect.recorder.capture.setup_check import RateSearch, SetupCheck, SetupResult
from lipcmd_collect.recorder.effects import Beep, Effect, Save, Settled
from lipcmd_collect.recorder.schedule import PromptQueue, QueuedPrompt
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS
from lipcmd_collect.signals.acoustic.checks import Baseline
from lipcmd_collect.wire import Pause, Phase, Progress, Prompt, SlotRef

FAULTS_IN_A_ROW = 3
PROMPT_SPREAD = 0.2  # Hands-free prompts vary by this share, so that nobody learns the rhythm.


class StaleError(UsageError):
    """The instruction was meant for a moment that has passed."""


class Session:
    """Instructions that come at the wrong moment raise `StaleError` and change nothing."""

    def __init__(self, name: str, protocol: Protocol, queue: PromptQueue, *, guided: bool) -> None:
        self.name = name
        self.prompt: Prompt | None = None
        self._protocol = protocol
        self._queue = queue
        self._guided = guided
        self._rng = random.Random(name)
        self._rate: int | None = None  # None while the end is away.
        self._setup_check: SetupCheck | None = None
        self._baseline: Baseline | None = None  # None until the tone has settled.
        self._rates = RateSearch()
        self._round_trip_seconds = 0.0
        self._turn: QueuedPrompt | None = None
        self._countdown_frames: int | None = None
        self._cutter: Cutter | None = None
        self._unsaved: Save | None = None
        self._saving = False
        self._pause: Pause | None = None  # Takes hold once the take in progress is saved.
        default = protocol.conditions.get(DEFAULT_CONDITION)
        # The one that the room is set up for.
        self._condition = "" if default and default.instruction else DEFAULT_CONDITION
        self._taken: dict[Slot, None] = {}  # The latest last.
        self._prompts = self._faults = self._since_break = 0
        self._seconds_since_take = 0.0
        self._paces: deque[float] = deque(maxlen=25)
        self._advance()

    @property
    def phase(self) -> Phase:
        if self._saving:
            return "saving"
        if self._cutter:
            return "ready" if self._cutter.onset is None else "speak"
        if self._pause:
            return "paused"
        if self.prompt:
            return "prompt" if self._countdown_frames is None else "ready"
        if self._queue.next is None:
            return "done"
        return "checking" if self._setup_check else "waiting"

    @property
    def recording(self) -> bool:
        """A take has had its beep, and is not complete."""
        return self._cutter is not None

    @property
    def held(self) -> bool:
        """A take could not be saved, and waits for `resume`."""
        return self._unsaved is not None and not self._saving

    @property
    def paused_for(self) -> Pause | None:
        return self._pause if self.phase == "paused" else None

    @property
    def wants_tone(self) -> bool:
        return self._baseline is not None or self._setup_check is not None

    @property
    def wanted_rate(self) -> int | None:
        """The end is to be opened again at this rate, and then attached."""
        return self._rates.wanted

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

    def attach(self, rate: int, other_rates: tuple[int, ...] = ()) -> None:
        """The end is delivering audio."""
        self._rate = rate
        self._rates.opened(rate, other_rates)
        self._advance()

    def detach(self) -> Save | None:
        """The end has stopped."""
        self._rate = None
        self._cool()
        if self._cutter:
            return self._finish(Cut(None, frozenset({"device_lost"})))
        self._advance()
        return None

    def feed(self, block: Block) -> Effect | None:
        if not self._rate:
            return None
        self._seconds_since_take += len(block.samples) / self._rate
        if self._cutter:
            cut = self._cutter.feed(block)
            return self._finish(cut) if cut else None
        if self._countdown_frames is not None:
            self._countdown_frames -= len(block.samples)
            return self._beep() if self._countdown_frames <= 0 else None
        if self._setup_check and (rest := self._setup_check.feed(block)):
            return self._opened(rest)
        return None

    def start(self, prompt: Prompt, *, hands_free: bool = False) -> Beep | None:
        self._expect(prompt, "prompt")
        if not hands_free:
            return self._beep()
        assert self._rate and self._turn
        share = self._rng.uniform(1 - PROMPT_SPREAD, 1 + PROMPT_SPREAD)
        if self._turn.advice and self._guided:
            share += 2  # Time to read it.
        # The word is still showing while the beep is on its way to the speaker.
        seconds = self._protocol.take.prompt_seconds * share - self._round_trip_seconds / 2
        self._countdown_frames = round(seconds * self._rate)
        return None

    def stop(self, late_seconds: float = 0) -> None:
        if not self._cutter or self.phase != "speak":
            raise StaleError(
                "No take is being recorded.", 'Stop a take while the phase is "speak".'
            )
        self._cutter.stop(late_seconds)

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
        assert self._unsaved and self._turn
        verdict = self._unsaved.verdict
        self._queue.settle(self._turn, verdict)
        self._unsaved, self._saving = None, False
        self._since_break += 1
        self._faults = 0 if verdict.accepted else self._faults + 1
        if self._rates.reopens_after(verdict, self._round_trip_seconds):
            self._rate = None
        if self._faults == FAULTS_IN_A_ROW:
            self._faults = 0
            message = f"{FAULTS_IN_A_ROW} takes in a row were rejected.\n{verdict.advice}"
            self._pause = Pause(kind="fault", message=message)
        self._advance()

    def not_saved(self, message: str) -> None:
        """Hold on to the take, and offer it again on `resume`."""
        self._saving = False
        self.pause(Pause(kind="fault", message=message))

    def _expect(self, prompt: Prompt, *phases: Phase) -> None:
        now = self.prompt
        same = now and (now.id, slot_of(now)) == (prompt.id, slot_of(prompt))
        if not same or self._cutter or self.phase not in phases:
            raise StaleError(
                "That prompt has already been started, or is no longer the current one.",
                "Wait for the next state, and name the prompt in it.",
            )

    def _beep(self) -> Beep:
        assert self._rate and self._turn
        self._countdown_frames = None
        self._cutter = Cutter(self._rate, self._protocol.sample_rate, self._protocol.take_frames)
        self._taken.pop(slot := self._turn.slot, None)
        self._taken[slot] = None
        return Beep(slot)

    def _finish(self, cut: Cut) -> Save:
        assert self.prompt and self._turn and self._cutter
        verdict = cut.verdict(self._protocol, self._baseline)
        self._round_trip_seconds = self._cutter.round_trip_seconds if self._rate else 0
        self._paces.append(self._seconds_since_take)
        self._seconds_since_take = 0
        self._cutter, self._saving = None, True
        self._unsaved = Save(
            self.prompt.id, self._turn.slot, cut.samples, verdict, self._turn.why == "redo"
        )
        return self._unsaved

    def _opened(self, rest: SetupResult) -> Settled | None:
        self._setup_check, self._baseline = None, rest.baseline
        if self._rates.moves_on(rest.verdict):
            self._rate = None
        elif not rest.baseline:
            self._pause = Pause(kind="fault", message=rest.refusal)
        self._advance()
        return Settled(rest.verdict.figures) if rest.baseline else None

    def _cool(self) -> None:
        """Switch the tone off. It will have to settle again."""
        self._setup_check = self._baseline = None

    def _advance(self) -> None:
        """Withdraw any prompt that has had no beep, and go on to whatever is due."""
        if self._cutter or self._saving:
            return
        self.prompt = self._countdown_frames = None
        turn = self._queue.next
        if not self._unsaved:
            self._pause = (self._pause or self._pause_before(turn)) if turn else None
        if self._pause or not turn or not self._rate:
            self._cool()
        elif not self._baseline:
            self._setup_check = self._setup_check or SetupCheck(
                self._protocol, self._rate, patient=not self._rates.can_change
            )
        else:
            self._prompts += 1
            self._turn = turn
            self.prompt = Prompt(
                **turn.slot._asdict(),
                id=f"{self.name}:{self._prompts}",
                why=turn.why,
                advice=turn.advice,
            )

    def _pause_before(self, turn: QueuedPrompt) -> Pause | None:
        if not self._guided:
            return None
        if (name := turn.slot.condition) != self._condition:
            condition = self._protocol.conditions[name]
            details = ", ".join(f"{key} {value}" for key, value in condition.attributes.items())
            return Pause(
                kind="setup", message=f'Set up for "{name}".\n{condition.instruction or details}'
            )
        if turn.why == "first" and 0 < self._protocol.session.break_every <= self._since_break:
            return Pause(
                kind="break", message="Time for a break. Rest your jaw and have some water."
            )
        return None


def slot_of(named: SlotRef) -> Slot:
    return Slot(named.word, named.condition, named.repetition)
