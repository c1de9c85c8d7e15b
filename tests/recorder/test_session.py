"""The session's state machine, with no audio at all."""

from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.errors import DeviceError, DiskError, UsageError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.attempts import SaveCopy, SaveDecision, SaveTake, slot_of
from lipcmd_collect.recorder.capture.capture import CapturedTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.schedule import PromptQueue, schedule
from lipcmd_collect.recorder.session import STILL_IN_A_ROW, Session, StaleError
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.wire import Pause

BY_HAND = Pause(kind="person", message="")
GOOD, GAP = Verdict(), Verdict(("gap",))
STILL, EARLY = Verdict(flags=("no_movement",)), Verdict(flags=("starts_early",))


class FakeCapture:
    seconds, round_trip_seconds = 0, 0.06

    def __init__(self):
        self.phase, self.delays = "off", []

    def switch(self, on):
        if self.phase != "absent":
            self.phase = "off" if not on else "checking" if self.phase == "off" else self.phase

    def record(self, delay_seconds, on_beep, word):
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
        self.beeps, self.saved = [], []
        self.disk = {}  # By prompt: each take's slot, verdict and latest decision.
        self.session = Session(
            "s",
            self.protocol,
            self.queue,
            self.capture,
            guided=guided,
            on_beep=lambda _: self.beeps.append(self.session.prompt),
        )
        self.session.update()

    def listen(self):
        if event := self.capture.advance(lambda: next(self.verdicts, GOOD)):
            self.session.update(event)

    def unplug_or_plug_in(self):
        lost = CapturedTake({}, Verdict(("device_lost",))) if self.session.recording else None
        self.capture.phase = "off" if self.capture.phase == "absent" else "absent"
        self.session.update(lost)

    def store(self):
        while write := self.session.due:
            match write:
                case SaveTake(prompt, take, action):
                    self.saved.append(write)
                    self.disk[prompt.id] = [slot_of(prompt), take.verdict, action]
                case SaveCopy(_, prompt, verdict):
                    self.disk[prompt.id] = [slot_of(prompt), verdict, None]
                case SaveDecision(prompts, action):
                    for prompt in prompts:
                        self.disk[prompt][2] = action
            self.session.saved()

    @property
    def filled(self):
        return {
            slot
            for slot, verdict, action in self.disk.values()
            if verdict.accepted and slot.repetition and action != "redo"
            if action == "restore" or "no_movement" not in verdict.flags
        }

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
    driver.session.update(CapturedTake({}, GAP, DeviceError("Why.", "What to do.")))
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
    slot, doubt = queue.next.slot, EARLY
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
    driver.store()
    assert '"near"' in driver.session.paused_for.message


def test_a_fault_during_a_change_of_set_up_does_not_let_a_redo_past_its_notice():
    driver = Driver(guided=True, words=["a"], repetitions=1, conditions={"near": {}, "far": {}})
    driver.session.resume()
    driver.take()
    assert '"far"' in driver.session.paused_for.message
    driver.session.pause(Pause.of(DeviceError("It was unplugged to be moved.", "Plug it in.")))
    driver.session.redo()
    driver.store()
    driver.session.resume()
    assert '"near"' in driver.session.paused_for.message


def test_the_way_back_to_a_bare_default_condition_is_announced_in_a_new_session_too():
    driver = Driver(guided=True, conditions={"default": {}, "far": {}})
    assert driver.session.paused_for.message == 'Set up for "default".\nUse the usual set-up.'


@pytest.mark.parametrize(("seconds_into_next", "meant"), [(0.3, 0), (1.5, 1)])
def test_a_redo_that_comes_just_after_the_next_beep_means_the_word_before(seconds_into_next, meant):
    driver = Driver()
    driver.take()
    driver.session.start(driver.until("prompt"))
    driver.capture.seconds += seconds_into_next
    driver.session.pick()
    driver.until("saving")
    driver.store()
    pause, prompt = driver.session.paused_for, driver.beeps[meant]
    assert (pause.pick, pause.message) == (prompt.id, f'Redo "{prompt.word}"?')
    assert driver.session.progress.filled == 2


def test_a_pause_outlasts_the_picking_of_a_take():
    (driver := Driver()).take()
    driver.session.pause(BY_HAND)
    driver.session.pick()
    driver.session.resume()
    assert driver.session.paused_for == BY_HAND


def test_a_word_that_stays_still_waits_until_the_end_of_its_condition():
    driver = Driver([STILL, STILL], repetitions=1, conditions={"near": {}, "far": {}})
    slots = [slot_of(driver.take()) for _ in range(6)]
    assert slots[0] == slots[1] == slots[4] != slots[2]
    assert (slots[5].condition, driver.session.progress.filled) == ("far", 4)


def test_only_a_take_that_moves_ends_a_run_of_still_ones():
    run = [STILL] * (STILL_IN_A_ROW - 1)
    driver = Driver([*run, GOOD, *run, GAP, STILL])
    for _ in range(2 * STILL_IN_A_ROW + 1):
        driver.take()
    assert "Nothing moved in 8 takes" in driver.session.paused_for.cause
    assert driver.session.progress.filled == 1


def test_a_rest_take_in_a_run_of_still_ones_is_redone_unless_the_check_is_overruled():
    driver = Driver([STILL] * 20, words=["a", "b", {"text": "rest", "still": True}], repetitions=3)
    while driver.session.phase != "paused":
        driver.take()
    rests = {slot_of(prompt) for prompt in driver.beeps if prompt.word == "rest"}
    assert (driver.filled, driver.session.progress.filled, bool(rests)) == (set(), 0, True)
    driver.session.overrule()
    driver.store()
    assert rests < driver.filled


@pytest.mark.parametrize("order", ["redo", "relabel", "relabel_with_no_open_slot"])
def test_overruling_does_not_restore_a_rest_take_that_a_person_disowned(order):
    driver = Driver([STILL] * 20, words=["a", "b", {"text": "rest", "still": True}], repetitions=3)
    while driver.session.phase != "paused":
        driver.take()
    rest = next(prompt for prompt in driver.beeps if prompt.word == "rest")
    if order == "redo":
        driver.session.redo(slot_of(rest))
    elif order == "relabel":
        driver.session.relabel(rest.id, "a")
    else:
        for slot in driver.queue.open_slots("a", rest.condition):
            driver.queue.fill(slot)
        with pytest.raises(UsageError, match="no open slot"):
            driver.session.relabel(rest.id, "a")
    driver.session.overrule()
    driver.store()
    assert slot_of(rest) not in driver.filled
    assert slot_of(rest) in driver.queue.slots


def test_a_second_resume_does_not_dismiss_the_set_up_notice_behind_a_pause():
    driver = Driver(guided=True, words=["a"], repetitions=1, conditions={"near": {}, "far": {}})
    driver.session.resume()
    driver.session.start(driver.until("prompt"))
    driver.session.pause(BY_HAND)
    driver.until("saving")
    driver.store()
    assert driver.session.set_up_for == "near"
    driver.session.resume(BY_HAND)
    with pytest.raises(StaleError):
        driver.session.resume(BY_HAND)
    assert (driver.session.paused_for.kind, driver.session.set_up_for) == ("setup", "far")


def test_a_sentence_is_given_time_to_be_read():
    driver = Driver(words=["word " * 50])
    driver.take(hands_free=True)
    assert driver.capture.delays[0] > 6


ORDERS = """start hands_free old_start stop skip redo pause resume store fail unplug listen settle
    pick overrule restore relabel take"""


@settings(max_examples=800)
@given(st.lists(st.sampled_from(ORDERS.split()), min_size=10, max_size=60), st.booleans())
def test_no_order_of_instructions_mislabels_loses_or_strands_a_take(orders, guided):
    driver = Driver([GOOD, GAP, STILL, EARLY, STILL, STILL], guided=guided, practice=guided)
    session, shown, skipped = driver.session, [driver.until("prompt")], set()
    for number, order in enumerate(orders):
        if session.prompt not in (None, shown[-1]):
            shown.append(session.prompt)
        stored = [
            id
            for id, (slot, verdict, _) in driver.disk.items()
            if slot.repetition and verdict.accepted
        ]
        with suppress(UsageError):
            match order:
                case "start" | "hands_free":
                    session.start(shown[-1], hands_free=order == "hands_free")
                case "take" if session.phase == "prompt":
                    driver.take()
                case "old_start" if len(shown) > 1:
                    with pytest.raises(StaleError):
                        session.start(shown[-2])
                case "skip":
                    session.skip(shown[-1])
                    skipped.add(slot_of(shown[-1]))
                case "stop" | "redo" | "resume" | "pick" | "overrule":
                    getattr(session, order)()
                case "restore" if stored:
                    session.restore(stored[number % len(stored)])
                case "relabel" if stored:
                    session.relabel(stored[number % len(stored)], "abc"[number % 3])
                case "pause":
                    session.pause(BY_HAND)
                case "store":
                    driver.store()
                case "fail" if session.due:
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
        steps = {"prompt": partial(session.start, prompt), "paused": session.resume}
        steps.get(session.phase, driver.store)()
    assert [each.prompt for each in driver.saved] == driver.beeps
    assert len({prompt.id for prompt in driver.beeps}) == len(driver.beeps)
    assert set(driver.protocol.slots) - driver.filled <= skipped
    assert session.progress.filled == len(driver.filled)
