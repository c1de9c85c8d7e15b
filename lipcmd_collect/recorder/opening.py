"""Listening to the tone before the first prompt, and after every pause. No I/O and no clock."""

from lipcmd_collect.dsp.quality import judge
from lipcmd_collect.dsp.verdict import Verdict
from lipcmd_collect.recorder.cutter import Tape
from lipcmd_collect.recorder.ends.base import Block
from lipcmd_collect.study.protocol import Protocol

SETTLE_SECONDS = 1.0  # The round trip, then a device's overshoot as it wakes.
LISTEN_SECONDS = 1.0
_TRIES = 3


class Opening:
    """Fed from the moment that the tone is switched on, while the participant keeps still."""

    def __init__(self, protocol: Protocol, device_rate: int) -> None:
        self._protocol = protocol
        self._device_rate = device_rate
        self._tries_left = _TRIES
        self._unsettled_frames = round(SETTLE_SECONDS * device_rate)
        self._tape = Tape(device_rate, 2 * LISTEN_SECONDS)

    def feed(self, block: Block) -> Verdict | None:
        """Answer once the set-up is known to work, or has had its chances."""
        if self._unsettled_frames > 0:
            self._unsettled_frames -= len(block.samples)
            return None
        self._tape.add(block)
        rate = self._protocol.sample_rate
        cut = self._tape.cut(self._device_rate // 20, round(LISTEN_SECONDS * rate), rate)
        if cut is None or cut.samples is None:
            return None
        verdict = judge(cut.samples, rate, self._protocol.tone.frequency_hz, cut.faults)
        self._tries_left -= 1
        if verdict.accepted or not self._tries_left:
            return verdict
        self._tape = Tape(self._device_rate, 2 * LISTEN_SECONDS)
        return None
