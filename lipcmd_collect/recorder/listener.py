"""Takes that are cut and checked as a session's are, but never stored: for live recognition."""

from typing import NamedTuple

from lipcmd_collect.dsp.beep import beep
from lipcmd_collect.dsp.quality import judge
from lipcmd_collect.dsp.stimulus import tone_loop
from lipcmd_collect.dsp.units import Samples
from lipcmd_collect.dsp.verdict import REASONS, Verdict
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.cutter import Cutter
from lipcmd_collect.recorder.ends.base import End
from lipcmd_collect.recorder.opening import Opening
from lipcmd_collect.recorder.sitting import refuse_slow_device
from lipcmd_collect.study.protocol import Protocol


class Heard(NamedTuple):
    samples: Samples | None  # None if the take is rejected.
    verdict: Verdict


class Listener:
    def __init__(self, end: End, protocol: Protocol, device_rate: int) -> None:
        self._end, self._protocol, self._rate = end, protocol, device_rate

    @classmethod
    async def opened(cls, end: End, protocol: Protocol) -> "Listener":
        """With the tone on, and known to arrive."""
        device, tone = await end.open(), protocol.tone
        refuse_slow_device(device, protocol)
        end.loop(tone_loop(device.rate, tone.frequency_hz, tone.level_dbfs))
        opening = Opening(protocol, device.rate)
        while (verdict := opening.feed(await end.read())) is None:
            pass
        if not verdict.accepted:
            raise DeviceError(f'"{device.name}" is not ready.', verdict.advice)
        return cls(end, protocol, device.rate)

    async def wait(self, seconds: float) -> None:
        """Let audio go by. That also clears what piled up while the last take was read."""
        frames = round(seconds * self._rate)
        while frames > 0:
            frames -= len((await self._end.read()).samples)

    async def take(self) -> Heard:
        protocol = self._protocol
        self._end.play(beep(self._rate))
        cutter = Cutter(self._rate, protocol.sample_rate, protocol.take_frames)
        while (cut := cutter.feed(await self._end.read())) is None:
            pass
        if cut.samples is None:
            return Heard(None, Verdict(tuple(each for each in REASONS if each in cut.faults)))
        verdict = judge(cut.samples, protocol.sample_rate, protocol.tone.frequency_hz, cut.faults)
        return Heard(cut.samples if verdict.accepted else None, verdict)
