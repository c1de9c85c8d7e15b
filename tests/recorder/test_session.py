"""The state machine, driven directly against the simulator."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.devices.base import Block
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.effects import Beep, Save
from lipcmd_collect.recorder.schedule import PromptQueue, schedule
from lipcmd_collect.recorder.session import Session, StaleError, slot_of
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.stimulus import tone_loop
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.wire import Pause

RATE = 44100
BY_HAND = Pause(kind="person", message="")


class Bench:
    def __init__(self, faults=(), guided=False, practice=0, **settings):
        design = {"words": ["a", "b", "c"], "repetitions": 2, "take": {"seconds": 1}, **settings}
        self.protocol = Protocol(**design)
        self.queue = PromptQueue(schedule(self.protocol, "p01"), (), practice)
        self.session = Session("s", self.protocol, self.queue, guided=guided)
        self.end = Simulator(Room(take_seconds=1), faults=faults)
        self.end.loop(tone_loop(RATE, 20000, -12))
        self.beeps, self.saved, self.saving = [], [], None
        self.attached = True
        self.session.attach(RATE)

    def act(self, effect):
        if isinstance(effect, Beep):
            self.beeps.append(self.session.prompt)
            self.end.on_prompt("p01", effect.slot.word, {})
            self.end.play(beep(RATE))
        elif isinstance(effect, Save):
            assert self.saving is None
            self.saving = effect

    def listen(self, seconds=0.25):
        if self.attached:
            self.act(self.session.feed(self.end.capture(round(seconds * RATE))))

    def store(self):
        if self.saving:
            self.saved.append(self.saving)
            self.saving = None
            self.session.saved()

    def until(self, *phases):
        for _ in range(200):
            if self.session.phase in phases:
                return self.session.prompt
            self.listen()
        raise AssertionError(f"stuck in {self.session.phase}")

    def take(self):
        self.act(self.session.start(self.until("prompt")))
        self.until("saving")
        self.store()
        return self.saved[-1]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        *((f, f) for f in ("no_beep", "no_tone", "gap", "clipping", "non_finite")),
        ("unflagged_gap", "gap"),
    ],
)
def test_a_sure_fault_rejects_the_take_and_its_slot_comes_back(fault, reason):
    bench = Bench([fault])
    spoiled = bench.take()
    assert reason in spoiled.verdict.reasons
    assert (bench.session.prompt.why, bench.session.progress.filled) == ("again", 0)
    again = bench.take()
    assert (again.slot, again.verdict.reasons) == (spoiled.slot, ())


def test_three_faults_in_a_row_pause_with_the_cause_and_the_tone_off():
    bench = Bench(["gap", "gap", None, "clipping", "clipping", "clipping"])
    for _ in range(6):
        bench.take()
    assert bench.session.paused_for.kind == "fault"
    assert "Too loud" in bench.session.paused_for.message
    assert not bench.session.wants_tone


def test_exact_zeros_stop_the_session_before_the_first_prompt():
    session = Bench().session
    while session.phase == "checking":
        session.feed(Block(np.zeros(4410, np.float32)))
    assert "allow this program to use it" in session.paused_for.message


def test_speak_is_shown_only_once_the_beep_is_heard():
    bench = Bench()
    bench.act(bench.session.start(bench.until("prompt")))
    bench.listen(0.1)
    assert bench.session.phase == "ready"
    bench.listen(0.06)
    assert bench.session.phase == "speak"


def test_hands_free_prompts_vary_around_their_length():
    bench, waits = Bench(), []
    for _ in range(5):
        bench.session.start(bench.until("prompt"), hands_free=True)
        beeps, steps = len(bench.beeps), 0
        while len(bench.beeps) == beeps:
            bench.listen(0.01)
            steps += 1
        waits.append(steps / 100)
        bench.until("saving")
        bench.store()
    # From the second on, the beep is sent early by its 30 ms on the way to the speaker.
    assert 0.64 <= min(waits[1:]) + 0.03 < max(waits[1:]) + 0.03 <= 0.97


def test_a_pause_lets_the_take_finish():
    bench = Bench()
    bench.act(bench.session.start(bench.until("prompt")))
    bench.session.pause(BY_HAND)
    bench.until("saving")
    bench.store()
    assert (bench.session.phase, bench.session.progress.filled) == ("paused", 1)


def test_a_doubt_asks_once_more_and_no_more():
    queue = Bench().queue
    slot, doubt = queue.next.slot, Verdict(flags=("no_movement",))
    queue.settle(queue.next, doubt)
    assert (queue.next.slot, queue.next.why) == (slot, "doubt")
    queue.settle(queue.next, doubt)
    assert queue.next.slot != slot
    assert queue.filled == 1


def test_practice_comes_first_fills_nothing_and_can_be_skipped():
    bench = Bench(guided=True, practice=3)
    assert bench.take().practice
    bench.session.skip(bench.session.prompt)
    assert (bench.session.prompt.why, bench.session.progress.filled) == ("first", 0)


def test_a_guided_session_suggests_breaks():
    bench = Bench(guided=True, session={"break_every": 2})
    bench.take()
    bench.take()
    assert bench.session.paused_for.kind == "break"
    bench.session.resume()
    assert bench.take().verdict.accepted


def test_each_condition_waits_for_its_set_up():
    conditions = {"near": {"repetitions": 1}, "far": {"instruction": "Move back."}}
    bench = Bench(guided=True, conditions=conditions)
    assert '"near"' in bench.session.paused_for.message
    bench.session.resume()
    assert [bench.take().slot.condition for _ in range(3)] == ["near"] * 3
    assert "Move back." in bench.session.paused_for.message
    bench.session.redo()
    assert '"near"' in bench.session.paused_for.message


ORDERS = "start hands_free old_start stop skip redo pause resume store fail unplug listen settle"


@settings(max_examples=150)
@given(st.lists(st.sampled_from(ORDERS.split()), min_size=10, max_size=60), st.booleans())
def test_no_order_of_instructions_mislabels_loses_or_strands_a_take(orders, guided):
    bench = Bench([None, "gap"], guided=guided, practice=guided)
    session, shown, skipped = bench.session, [bench.until("prompt")], set()
    for order in orders:
        if session.prompt not in (None, shown[-1]):
            shown.append(session.prompt)
        with suppress(StaleError):
            match order:
                case "start" | "hands_free":
                    bench.act(session.start(shown[-1], hands_free=order == "hands_free"))
                case "old_start" if len(shown) > 1:
                    with pytest.raises(StaleError):
                        session.start(shown[-2])
                case "skip":
                    session.skip(shown[-1])
                    skipped.add(slot_of(shown[-1]))
                case "stop" | "redo" | "resume":
                    bench.act(getattr(session, order)())
                case "pause":
                    session.pause(BY_HAND)
                case "store":
                    bench.store()
                case "fail" if bench.saving:
                    bench.saving = None
                    session.not_saved("The disk is full.")
                case "unplug":
                    bench.act(session.detach() if bench.attached else session.attach(RATE))
                    bench.attached = not bench.attached
                case "listen" | "settle":
                    for _ in range(1 if order == "listen" else 10):
                        bench.listen()
    if not bench.attached:
        bench.attached = True
        session.attach(RATE)
    while session.phase != "done":
        prompt = bench.until("prompt", "paused", "saving")
        bench.act(
            {
                "prompt": lambda p=prompt: session.start(p),
                "paused": session.resume,
                "saving": bench.store,
            }[session.phase]()
        )
    assert [(s.prompt_id, s.slot) for s in bench.saved] == [(p.id, slot_of(p)) for p in bench.beeps]
    assert len({prompt.id for prompt in bench.beeps}) == len(bench.beeps)
    filled = {save.slot for save in bench.saved if save.verdict.accepted and not save.practice}
    assert set(bench.protocol.slots) - filled <= skipped
    assert session.progress.filled == len(filled)
