"""Takes that end in stillness, on the simulator, through the real capture and session."""

from contextlib import closing
from dataclasses import replace

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.runner import SessionRunner
from lipcmd_collect.recorder.simulate import enrol_simulated
from lipcmd_collect.wire import Open


class Speaker:
    """One simulated person whose set-up has been checked. `spoil` may change each block."""

    def __init__(self, room, words, *, end="stillness", block_seconds=0.25, fidgets=False, **more):
        self.device = Simulator(room)
        take = {"seconds": room.take_seconds, "end": end}
        self.protocol = Protocol(words=words, take=take, **more)
        self.capture = Capture(self.device, self.protocol)
        self.spoil = lambda block, seconds: block
        self._frames = round(block_seconds * room.rate)
        self.capture.attach(self.device.info)
        self.capture.switch(True)
        if fidgets:
            self.device.on_prompt(room.seed, "fidgeting", {})
        self.setup = self._next_event()
        self.device.capture(2 * room.rate * fidgets)

    def take(self, word, distance_cm=3, mode="silent", *, named=True, **room):
        device = self.device
        device.room = replace(device.room, **room)
        self.capture.record(0, word=word if named else None)
        device.on_prompt(device.room.seed, word, {"distance_cm": distance_cm}, mode)
        return self._next_event()

    def seconds(self, taken):
        return taken.tracks["audio"].samples.shape[1] / self.protocol.sample_rate

    def is_cut(self, taken):
        """Whether stillness ended the last take before its word was over, by however little."""
        over = self.device.movement_end_seconds
        return taken.ending == "stillness" and self.seconds(taken) < over

    def _next_event(self):
        began, event = self.capture.seconds, None
        while not event:
            block = self.device.capture(self._frames)
            event = self.capture.feed(self.spoil(block, self.capture.seconds - began))
        return event


def session_seconds(study, participant):
    """All the audio of one hands-free session, in blocks of 20 ms as a device gives them."""
    enrol_simulated(study, [participant])
    device = Simulator(Room.for_protocol(study.protocol, participant))
    (capture := Capture(device, study.protocol)).attach(device.info)
    with closing(SessionRunner(study, capture, Open(participant=participant))) as runner:
        session = runner.session
        runner.update()
        while session.phase != "done":
            assert not session.paused_for
            if write := session.due:
                runner.write(write)
                session.saved()
            elif session.phase == "prompt":
                session.start(session.prompt, hands_free=True)
            elif event := capture.feed(device.capture(device.room.rate // 50)):
                runner.update(event)
    return capture.seconds
