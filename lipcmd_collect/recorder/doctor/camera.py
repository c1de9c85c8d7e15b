"""Watching a camera for `doctor`: its picture, and its delay against the echo. No frame is kept."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NoReturn

from lipcmd_collect.devices.base import AudioDevice, Block, VideoDevice
from lipcmd_collect.devices.phone.device import PhoneAwayError
from lipcmd_collect.devices.simulator.talker import OPEN_AND_SHUT
from lipcmd_collect.errors import DiskError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.camera_delay import keep_delay, kept_delay
from lipcmd_collect.recorder.capture.video_cutter import since
from lipcmd_collect.recorder.capture.video_sensor import VideoSensor
from lipcmd_collect.recorder.doctor.synchrony import echo_change, lip_change, match_delay
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.checks import check_picture
from lipcmd_collect.signals.video.observation import Observation
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.wire import Cue

PICTURE_SECONDS = 2
_READING_SECONDS = 4  # For the instruction.
# They are uneven, so that no shift lays one movement on another.
PROMPT_SECONDS = (0.9, 0.6, 1.2, 0.8, 0.5, 1.1, 0.7, 1.0, 0.6, 1.3, 0.9, 0.5, 1.1, 0.7)
_LAST_SECONDS = 1  # For the last movement, and for its frames to come.

_LOOKING = Cue(look="ready", title="Face the camera", detail="Take your place, and keep still.")
_READY = Cue(
    look="ready",
    title="Get ready to open and shut your mouth",
    detail="Follow the words briskly, with no voice. Keep your head and hands still.",
)
_MOVES = Cue(look="speak", word="Open"), Cue(look="ready", word="Shut")

# given: by hand. untried: the sound or the picture does not work. apart: they sense no one mouth.
DelayStatus = Literal["measured", "given", "no_match", "untried", "apart"]


@dataclass
class CameraDelay:
    status: DelayStatus
    seconds: float | None = None
    correlation: float | None = None
    kept_seconds: float | None = None  # What sessions use from now on.
    not_kept: DiskError | None = None


@dataclass
class CameraResult:
    device: DeviceInfo
    verdict: Verdict
    delay: CameraDelay | None = None  # None: the protocol has no audio.


class CameraMeasurement:
    """`show` tells the person what to do. The caller closes the devices."""

    def __init__(
        self, camera: VideoDevice, protocol: Protocol, show: Callable[[Cue], None]
    ) -> None:
        self._camera, self._protocol, self._show = camera, protocol, show
        self._sensor = VideoSensor(protocol, camera)
        self._seen: list[Observation] = []
        self._blocks: list[Block] = []

    async def beside(self, sound: AudioDevice, rate: int, *, echoes: bool) -> CameraResult:
        """`echoes`: the sound device carries the stimulus, at that rate.

        A phone that goes away is waited for, and the camera is watched from the start.
        """
        while True:
            with suppress(PhoneAwayError):
                await sound.close()
                sound.try_rate(rate)
                info = await sound.open()
                sound.loop(self._protocol.stimulus.loop(info.rate) if echoes else None)
                listening = asyncio.create_task(self._listen(sound))
                looking = asyncio.create_task(self._look(sound, info, echoes=echoes))
                try:
                    await asyncio.wait([listening, looking], return_when=asyncio.FIRST_COMPLETED)
                    return looking.result() if looking.done() else listening.result()
                finally:
                    listening.cancel()
                    looking.cancel()
                    await asyncio.gather(listening, looking, return_exceptions=True)
                    sound.loop(None)

    async def picture(self) -> CameraResult:
        """As a session's set-up check, which waits for the face. Then a longer look."""
        sensor = self._sensor
        self._show(_LOOKING)
        sensor.attach(info := await sensor.open())
        sensor.watching = True
        sensor.switch(True)
        await self._watch(lambda: sensor.setup is not None)
        if sensor.setup and sensor.setup.error:
            return CameraResult(info, sensor.setup.verdict)
        await self._watch(lambda: self._seconds >= PICTURE_SECONDS)
        *seen, last = since(self._seen[0].time, self._seen)
        return CameraResult(info, check_picture(seen, last.time))

    async def _listen(self, sound: AudioDevice) -> NoReturn:
        while True:
            block = await sound.read()
            self._blocks.append(block)

    async def _look(self, sound: AudioDevice, info: DeviceInfo, *, echoes: bool) -> CameraResult:
        found = await self.picture()
        found.delay = await self._delay(sound, info, echoes and found.verdict.accepted)
        if self._camera.live and found.delay.status != "apart":
            _keep(found.delay, found.device, info)
        return found

    async def _delay(self, sound: AudioDevice, info: DeviceInfo, works: bool) -> CameraDelay:
        camera = self._camera
        if camera.simulated != sound.simulated or not (camera.live or camera.simulated):
            return CameraDelay("apart")
        if camera.delay_seconds is not None:
            return CameraDelay("given", camera.delay_seconds)
        if not works:
            return CameraDelay("untried")
        self._show(_READY)
        await self._watch(lambda: self._seconds >= _READING_SECONDS)
        for device in (sound, camera):
            device.on_prompt("", OPEN_AND_SHUT, {}, "silent", sum(PROMPT_SECONDS))
        await self._watch(self._prompter())
        echo = echo_change(self._blocks, info.rate, self._protocol.stimulus)
        seconds, correlation = match_delay(echo, lip_change(self._seen))
        return CameraDelay("no_match" if seconds is None else "measured", seconds, correlation)

    def _prompter(self) -> Callable[[], bool]:
        """It shows each prompt that is due, and says whether all is over."""
        shown = 0

        def prompt() -> bool:
            nonlocal shown
            if shown < len(PROMPT_SECONDS) and self._seconds >= sum(PROMPT_SECONDS[:shown]):
                self._show(_MOVES[shown % 2])
                shown += 1
            return self._seconds >= sum(PROMPT_SECONDS) + _LAST_SECONDS

        return prompt

    @property
    def _seconds(self) -> float:
        return self._seen[-1].time - self._seen[0].time if self._seen else 0

    async def _watch(self, done: Callable[[], bool]) -> None:
        """Gather anew what is seen and heard."""
        self._seen, self._blocks = [], []
        while not done():
            await self._sensor.listen()
            self._seen += filter(None, [self._sensor.latest])


def _keep(delay: CameraDelay, camera: DeviceInfo, sound: DeviceInfo) -> None:
    if delay.seconds is not None:
        try:
            keep_delay(camera, sound, delay.seconds)
        except DiskError as error:
            delay.not_kept = error
    delay.kept_seconds = kept_delay(camera, sound)
