"""The utterances that devices pick up, for as long as they are wanted."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from lipcmd_collect.devices.base import Block
from lipcmd_collect.devices.phone.device import PhoneAwayError
from lipcmd_collect.devices.simulator.free_talker import free_talk
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.models.continuous.echo import EchoSegmenter
from lipcmd_collect.models.continuous.listener import NamedSegment, NoticeCallback, StreamListener
from lipcmd_collect.models.continuous.segment import Segment
from lipcmd_collect.models.live import check_setup
from lipcmd_collect.names import random_id
from lipcmd_collect.recorder.camera_delay import SessionDelay
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.capture.sensor import Sensor
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.wire import Cue

if TYPE_CHECKING:
    from lipcmd_collect.devices.simulator.scene import Scene
    from lipcmd_collect.models.recognizer import Recognizer

_RETRY_SECONDS = 0.5
_MAX_BACKLOG = 256  # Blocks and frames, while a word is named.
_READY = Cue(look="speak", title="Mouth a word", detail="Keep still between words.")


def as_take(segment: Segment) -> CapturedTake:
    """Its sound, as a session would store it."""
    start = segment.held_from + time.time() - time.perf_counter()
    sound = {name: Track(each, start) for name, each in segment.held.items() if name == Audio.name}
    return CapturedTake(sound, segment.verdict, ending="stillness")


class LiveStream:
    """A device that is lost is opened again. `on_ready` is called whenever listening starts."""

    def __init__(
        self,
        recognizer: "Recognizer",
        capture: Capture,
        notice: NoticeCallback,
        on_ready: Callable[[], None] = lambda: None,
    ) -> None:
        self.origin = 0.0  # When it first listened, by the devices' clock.
        self._recognizer, self._capture = recognizer, capture
        self._notice, self._on_ready = notice, on_ready
        self._delay = SessionDelay(capture)
        self._scene: Scene | None = None

    def mouthed(self, start: float, end: float) -> str | None:
        """What the simulated person did between those times: a word, or a fidget in brackets."""
        for act in self._scene.recent if self._scene else ():
            if act.start_seconds < end and start < act.end_seconds:
                return f"({act.name})" if act.kind == "fidget" else act.name
        return None

    async def results(self) -> AsyncGenerator[NamedSegment, None]:
        await self._prepare()
        self.origin = self._capture.device.now
        self._start_simulated_talker()
        while True:
            self._on_ready()
            listener, loss = self._listener(), None
            try:
                async with aclosing(self._listen(listener)) as named:
                    async for each in named:
                        yield each
            except PhoneAwayError:  # It tells of its own absence, and is waited for however long.
                pass
            except DeviceError as error:
                loss = error
            for each in listener.finish():
                yield each
            await self._reopen(loss)

    async def _prepare(self) -> None:
        await check_setup(self._capture, _READY)
        warned = self._delay.warnings
        self._delay.apply()
        for warning in set(self._delay.warnings).difference(warned):
            self._notice(warning)

    def _start_simulated_talker(self) -> None:
        card = self._recognizer.card
        scenes = (getattr(each.device, "scene", None) for each in self._capture.sensors.values())
        if scene := next(filter(None, scenes), None):
            self._scene = scene
            words = [each for each in card.words if each not in card.still_words]
            acts = free_talk("sim01", words, seed=random_id(), take_seconds=card.take.seconds)
            scene.perform("sim01", acts)

    def _listener(self) -> StreamListener:
        card, echo, lips = self._recognizer.card, None, None
        if (sound := self._capture.sensors.get(Audio.name)) and sound.info and sound.setup:
            echo = EchoSegmenter(
                Audio.of(card), sound.info.rate, card.take.seconds, sound.setup.baseline, live=True
            )
        if camera := self._capture.sensors.get(Video.name):
            from lipcmd_collect.models.continuous.lips import LipSegmenter

            camera.watching, lips = True, LipSegmenter(card, live=True)
        return StreamListener(self._recognizer, echo, lips, self._notice, self.origin)

    async def _listen(self, listener: StreamListener) -> AsyncGenerator[NamedSegment, None]:
        """Until a device is lost, or asks to be opened again."""
        arrived: asyncio.Queue[tuple[Any, Any]] = asyncio.Queue(_MAX_BACKLOG)

        async def read(sensor: Sensor[Any]) -> None:
            try:
                while True:
                    block = await sensor.listen()
                    await arrived.put((block, getattr(sensor, "latest", None)))
            except Exception as error:  # It is raised in its turn.
                await arrived.put((error, None))

        capture = self._capture
        readers = [asyncio.create_task(read(each)) for each in capture.sensors.values()]
        try:
            while capture.phase != "absent":
                block, seen = await arrived.get()
                if isinstance(block, Exception):
                    raise block
                if isinstance(block, Block):
                    listener.hear(block)
                else:
                    listener.see(block, seen)
                for named in (
                    await asyncio.to_thread(list, listener.results()) if listener.due else ()
                ):
                    # As after a take: a wrong rate, or a frozen picture, shows only now.
                    for sensor in capture.sensors.values():
                        sensor.end(named[0].verdict)
                    yield named
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.wait(readers)

    async def _reopen(self, loss: DeviceError | None) -> None:
        capture, sensors = self._capture, self._capture.sensors.values()
        patience = max(each.device.max_absence_seconds or 0 for each in sensors)
        if loss:
            self._notice(f"{loss.cause} Trying again for {patience:g} s.")
        deadline = time.monotonic() + patience
        while True:
            for sensor in sensors:  # The reading of a block may have been broken off.
                capture.detach(sensor)
            try:
                return await self._prepare()
            except DeviceError as error:
                if time.monotonic() > deadline:
                    # A device that is back, and fails the set-up check, is no longer lost.
                    raise loss if loss and capture.phase == "absent" else error from None
            await asyncio.sleep(_RETRY_SECONDS)
