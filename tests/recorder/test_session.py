"""The session's state machine, with no audio at all."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.errors import DeviceError, DiskError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.capture import CapturedTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.schedule import PromptQueue, schedule
from lipcmd_collect.recorder.session import Session, StaleError, slot_of
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.wire import Pause

BY_HAND = Pause(kind="person", message="")
GOOD, GAP = Verdict(), Verdict(("gap",))


class FakeCapture:
    seconds, round_trip_seconds = 0, 0.06

    def __init__(self):
        self.phase, self.delays = "off", []

    def switch(self, on):
        if self.phase != "absent":
            self.phase = "off" if not on else "checking" if self.phase == "off" else self.phase

    def record(self, delay_seconds, on_beep):
        self.phase, self.on_beep = "countdown", on_beep
        self.delays.append(delay_seconds)
        if not delay_seconds:
            self.advance(None)

    def cancel(self):
        if self.phase == "countdown":
            self.phase = "ready"

    def stop(self):
        pass

    def advance(self, verdict):
        """Go on to the next phase, and give the event that this raises, if any."""
        before = self.phase
        following = {
            "checking": "ready",
            "countdown": "beeped",
            "beeped": "recording",
            "recording": "ready",
        }
        self.phase = following.get(before, before)
        if before == "countdown":
            self.on_beep()
        if before == "recording":
            return CapturedTake({}, verdict())
        return SetupResult(GOOD, None, None) if before == "checking" else None


class Driver:
    def __init__(self, verdicts=(), guided=False, practice=0, **settings):
        self.protocol = Protocol(**{"words": ["a", "b", "c"], "repetitions": 2, **settings})
        self.queue = PromptQueue(schedule(self.protocol, "p01"), (), practice)
        self.capture, self.verdicts = FakeCapture(), iter(verdicts)
        self.beeps, self.saved, self.saving = [], [], None
        self.session = Session(
            "s",
            self.protocol,
            self.queue,
            self.capture,
            guided=guided,
            on_beep=lambda _: self.beeps.append(self.session.prompt),
        )
        self.session.update()

    def hold(self, save):
        if save:
            assert self.saving is None
            self.saving = save

    def listen(self):
        if event := self.capture.advance(lambda: next(self.verdicts, GOOD)):
            self.hold(self.session.update(event))

    def unplug_or_plug_in(self):
        lost = CapturedTake({}, Verdict(("device_lost",))) if self.session.recording else None
        self.capture.phase = "off" if self.capture.phase == "absent" else "absent"
        self.hold(self.session.update(lost))

    def store(self):
        if self.saving:
            self.saved.append(self.saving)
            self.saving = None
            self.session.saved()

    def until(self, *phases):
        for _ in range(10):
            if self.session.phase in phases:
                return self.session.prompt
            self.listen()
        raise AssertionError(f"stuck in {self.session.phase}")

    def take(self, **options):
        self.session.start(self.until("prompt"), **options)
        self.until("saving")
        self.store()
        return self.saved[-1].prompt


def test_a_rejected_takes_slot_comes_back():
    driver = Driver([GAP])
    rejected = driver.take()
    assert (driver.session.prompt.why, driver.session.progress.filled) == ("again", 0)
    assert slot_of(driver.take()) == slot_of(rejected)


def test_an_error_of_the_capture_pauses_with_its_cause_and_the_tone_off():
    driver = Driver()
    driver.session.start(driver.until("prompt"))
    driver.capture.phase = "ready"
    driver.hold(driver.session.update(CapturedTake({}, GAP, DeviceError("Why.", "What to do."))))
    driver.store()
    pause = driver.session.paused_for
    assert (pause.kind, pause.cause, pause.message) == ("fault", "Why.", "Why.\nWhat to do.")
    assert driver.capture.phase == "off"


def test_speak_is_shown_only_once_the_beep_is_heard():
    driver = Driver()
    driver.session.start(driver.until("prompt"))
    assert driver.session.phase == "ready"
    driver.listen()
    assert driver.session.phase == "speak"


def test_hands_free_prompts_vary_around_their_length():
    driver = Driver()
    for _ in range(6):
        driver.take(hands_free=True)
    # The beep is sent early by its 30 ms on the way to the speaker.
    assert 0.64 <= min(driver.capture.delays) + 0.03 < max(driver.capture.delays) + 0.03 <= 0.96


def test_a_pause_lets_the_take_finish():
    driver = Driver()
    driver.session.start(driver.until("prompt"))
    driver.session.pause(BY_HAND)
    driver.until("saving")
    driver.store()
    assert (driver.session.phase, driver.session.progress.filled) == ("paused", 1)


def test_a_doubt_asks_once_more_and_no_more():
    queue = Driver().queue
    slot, doubt = queue.next.slot, Verdict(flags=("no_movement",))
    queue.settle(queue.next, doubt)
    assert (queue.next.slot, queue.next.why) == (slot, "doubt")
    queue.settle(queue.next, doubt)
    assert queue.next.slot != slot
    assert queue.filled == 1


def test_practice_comes_first_fills_nothing_and_can_be_skipped():
    driver = Driver(guided=True, practice=3)
    assert driver.take().why == "practice"
    driver.session.skip(driver.session.prompt)
    assert (driver.session.prompt.why, driver.session.progress.filled) == ("first", 0)


def test_a_guided_session_suggests_breaks():
    driver = Driver(guided=True, session={"break_every": 2})
    driver.take()
    driver.take()
    assert driver.session.paused_for.kind == "break"
    driver.session.resume()
    assert driver.take().why == "first"


def test_each_condition_waits_for_its_set_up():
    conditions = {"near": {"repetitions": 1}, "far": {"instruction": "Move back."}}
    driver = Driver(guided=True, conditions=conditions)
    assert '"near"' in driver.session.paused_for.message
    driver.session.resume()
    assert [driver.take().condition for _ in range(3)] == ["near"] * 3
    assert "Move back." in driver.session.paused_for.message
    driver.session.redo()
    assert '"near"' in driver.session.paused_for.message


ORDERS = "start hands_free old_start stop skip redo pause resume store fail unplug listen settle"


@settings(max_examples=500)
@given(st.lists(st.sampled_from(ORDERS.split()), min_size=10, max_size=60), st.booleans())
def test_no_order_of_instructions_mislabels_loses_or_strands_a_take(orders, guided):
    driver = Driver([GOOD, GAP], guided=guided, practice=guided)
    session, shown, skipped = driver.session, [driver.until("prompt")], set()
    for order in orders:
        if session.prompt not in (None, shown[-1]):
            shown.append(session.prompt)
        with suppress(StaleError):
            match order:
                case "start" | "hands_free":
                    session.start(shown[-1], hands_free=order == "hands_free")
                case "old_start" if len(shown) > 1:
                    with pytest.raises(StaleError):
                        session.start(shown[-2])
                case "skip":
                    session.skip(shown[-1])
                    skipped.add(slot_of(shown[-1]))
                case "stop" | "redo" | "resume":
                    driver.hold(getattr(session, order)())
                case "pause":
                    session.pause(BY_HAND)
                case "store":
                    driver.store()
                case "fail" if driver.saving:
                    driver.saving = None
                    session.not_saved(DiskError("The disk is full.", ""))
                case "unplug":
                    driver.unplug_or_plug_in()
                case "listen" | "settle":
                    for _ in range(1 if order == "listen" else 10):
                        driver.listen()
    if driver.capture.phase == "absent":
        driver.unplug_or_plug_in()
    while session.phase != "done":
        prompt = driver.until("prompt", "paused", "saving")
        driver.hold(
            {
                "prompt": lambda p=prompt: session.start(p),
                "paused": session.resume,
                "saving": driver.store,
            }[session.phase]()
        )
    assert [each.prompt for each in driver.saved] == driver.beeps
    assert len({prompt.id for prompt in driver.beeps}) == len(driver.beeps)
    filled = {
        slot_of(prompt)
        for prompt, take in driver.saved
        if take.verdict.accepted and prompt.repetition
    }
    assert set(driver.protocol.slots) - filled <= skipped
    assert session.progress.filled == len(filled)
