"""Takes that are cut and checked as a session's are, but never stored: for live recognition."""

from typing import NamedTuple

from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import Cutter
from lipcmd_collect.recorder.capture.setup_check import RateSearch, SetupCheck
from lipcmd_collect.recorder.runner import require_fast_enough
from lipcmd_collect.recorder.session import FAULTS_IN_A_ROW
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.checks import Baseline
from lipcmd_collect.signals.acoustic.stimulus import tone_loop
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict


class Heard(NamedTuple):
    samples: Samples | None  # None if the take is rejected.
    verdict: Verdict


class Listener:
    def __init__(self, end: AudioDevice, protocol: Protocol) -> None:
        self._end, self._protocol = end, protocol
        self._rates = RateSearch()
        self._rate = 0
        self._baseline: Baseline | None = None
        self._faults = 0

    async def open(self) -> None:
        """Return with the tone on and known to arrive, at a rate at which the device runs clean."""
        end, tone = self._end, self._protocol.tone
        while True:
            if self._rates.wanted:
                end.try_rate(self._rates.wanted)
                await end.close()
            require_fast_enough(device := await end.open(), self._protocol)
            self._rates.opened(device.rate, end.other_rates)
            end.loop(tone_loop(device.rate, tone.frequency_hz, tone.level_dbfs))
            opening = SetupCheck(self._protocol, device.rate, patient=not self._rates.can_change)
            while (rest := opening.feed(await end.read())) is None:
                pass
            if not self._rates.moves_on(rest.verdict):
                break
        if not rest.baseline:
            cause, _, remedy = rest.refusal.partition("\n")
            raise DeviceError(cause, remedy)
        self._rate, self._baseline, self._faults = device.rate, rest.baseline, 0

    async def wait(self, seconds: float) -> None:
        """Let audio go by. That also clears what piled up while the last take was read."""
        frames = round(seconds * self._rate)
        while frames > 0:
            frames -= len((await self._end.read()).samples)

    async def take(self) -> Heard:
        self._end.play(beep(self._rate))
        cutter = Cutter(self._rate, self._protocol.sample_rate, self._protocol.take_frames)
        while (cut := cutter.feed(await self._end.read())) is None:
            pass
        verdict = cut.verdict(self._protocol, self._baseline)
        self._faults = 0 if verdict.accepted else self._faults + 1
        if self._rates.reopens_after(verdict, cutter.round_trip_seconds):
            await self.open()
        if self._faults == FAULTS_IN_A_ROW:
            raise DeviceError(f"{self._faults} takes in a row were rejected.", verdict.advice)
        return Heard(cut.samples if verdict.accepted else None, verdict)
