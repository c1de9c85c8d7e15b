"""The simulated camera: it films the talker's drawn face. A test instrument."""

import asyncio
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from PIL import Image

from lipcmd_collect.devices.base import VideoDevice
from lipcmd_collect.devices.clock import CameraClock
from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.face import BACKGROUND, MOUTH_BOX, draw_face
from lipcmd_collect.devices.simulator.scene import Scene
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.verdict import Mode
from lipcmd_collect.signals.video.codec import picture_of_rgb
from lipcmd_collect.signals.video.picture import Frame, Picture
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.records import DeviceInfo

CameraFault = Literal["unplugged", "frozen", "dropped_frames", "no_face", "dark"]

_FAULT_SECONDS = (0.25, 0.85)  # After the prompt.
_POSES_PER_SECOND = 500
_NOISE_LEVELS = 1


@dataclass(frozen=True)
class CameraTiming:
    latency_seconds: float = 0  # From the light to the frame's arrival. No stamp shows it.
    jitter_seconds: float = 0  # The mean of any further delay.
    clock_ppm: float = 0  # How much faster its clock runs than the computer's.
    dropped_share: float = 0


class SimulatedCamera(VideoDevice):
    """With the `scene` of a simulated sound device, it films that talker at that pace. With none
    it has a talker of its own. `faults` spoils one take each, in order."""

    simulated = True

    def __init__(
        self,
        video: Video,
        scene: Scene | None = None,
        *,
        speed: float = 1,
        seed: str = "",
        timing: CameraTiming = CameraTiming(),
        faults: Iterable[CameraFault | None] = (),
    ) -> None:
        width, height = video.size
        self.info = DeviceInfo(
            end="simulated",
            name="simulated camera",
            rate=video.fps,
            details={"width": width, "height": height},
        )
        self.scene = scene or Scene()
        self.faults = deque(faults)
        self._alone = scene is None
        self._video, self._speed, self._timing = video, speed, timing
        self._rng = talker.seeded("camera", seed)
        self._clock = CameraClock()
        self._next = self._prompted = self.scene.now  # When its next frame is exposed.
        self._fault: CameraFault | None = None
        self._last: Picture | None = None

    @property
    def now(self) -> float:
        return self.scene.now

    async def open(self) -> DeviceInfo:
        if self._alone:
            self.scene.catch_up()
        self._next, self._fault = self.scene.now, None
        return self.info

    async def close(self) -> None:
        self.scene.filmed_until = math.inf

    async def read(self) -> Frame:
        while True:
            self.scene.filmed_until = self._arrival
            if self._alone:
                await self.scene.pace(1 / self._video.fps / self._speed)
            else:
                await self.scene.wait_while(lambda: self.scene.now < self._arrival)
            await asyncio.sleep(0)  # Even when it is behind, others get their turn.
            if frame := self._expose():
                return frame

    def capture(self, seconds: float) -> list[Frame]:
        """Its frames of the next seconds, or of the sound so far, with no regard to the clock."""
        until, frames = self.scene.now + (seconds if self._alone else 0), []
        while self._arrival <= until:
            frames.append(self._expose())
        return [frame for frame in frames if frame]

    def on_prompt(
        self,
        participant: str,
        word: str,
        attributes: Attributes,
        mode: Mode = "silent",
        seconds: float | None = None,
    ) -> None:
        self._fault = self.faults.popleft() if self.faults else None
        if self._alone:
            self.scene.catch_up()
            rate, seconds = _POSES_PER_SECOND, seconds or 2.5
            mouth = talker.mouth_of(
                participant, word, attributes, rate=rate, take_seconds=seconds, rng=self._rng
            )
            self.scene.speak(participant, None if mode == "still" else mouth, self.now, rate)
        self._prompted = self.now
        self._next = max(self._next, self.now - self._timing.latency_seconds)

    @property
    def _arrival(self) -> float:
        return self._next + self._timing.latency_seconds

    def _expose(self) -> Frame | None:
        timing, exposed, arrived = self._timing, self._next, self._arrival
        pace = 1 + timing.clock_ppm / 1e6
        self._next += 1 / self._video.fps / pace
        if self._alone:
            self.scene.now = max(self.scene.now, arrived)
            self.scene.begin_act(exposed)
        begins, ends = _FAULT_SECONDS
        fault = self._fault if begins <= exposed - self._prompted < ends else None
        if fault == "unplugged":
            raise DeviceError("The simulated camera was unplugged.", "It comes back by itself.")
        if fault == "dropped_frames" or self._rng.uniform() < timing.dropped_share:
            return None
        if not (fault == "frozen" and self._last):
            self._last = self._picture(exposed, fault)
        arrived += self._rng.exponential(timing.jitter_seconds)
        return Frame(self._last, self._clock.time_of(exposed * pace, arrived))

    def _picture(self, when: float, fault: CameraFault | None) -> Picture:
        who = None if fault == "no_face" else self.scene.participant
        picture = Picture(_drawn(self._video, who, self.scene.pose_at(when)).yuv.copy())
        luma = picture.luma
        if self._fault == "dark":
            luma[:] = luma // 8 + 14
        noise, start = _noise(2 * luma.size), self._rng.integers(luma.size)
        luma += noise[start : start + luma.size].reshape(luma.shape)
        return picture


@lru_cache(maxsize=8)
def _drawn(video: Video, participant: str | None, pose: tuple[float, ...]) -> Picture:
    """The whole head, or as much as puts the mouth into a fixed box."""
    picture = Image.new("RGB", video.size, BACKGROUND)
    if participant is not None:
        (opening, pout, right, down), (width, height) = pose, video.size
        face, side = draw_face(participant, opening, pout), min(video.size)
        if right or down:
            shift = (1, 0, -right * face.width, 0, 1, -down * face.height)
            face = face.transform(
                face.size, Image.Transform.AFFINE, shift, Image.Resampling.BILINEAR, 1, BACKGROUND
            )
        if box := video.fixed_box:
            left, top, *size = np.multiply(box, video.size * 2).round().astype(int).tolist()
            picture.paste(face.resize(size, Image.Resampling.BILINEAR, MOUTH_BOX), (left, top))
        else:
            face = face.resize((side, side), Image.Resampling.BILINEAR)
            picture.paste(face, ((width - side) // 2, (height - side) // 2))
    return picture_of_rgb(np.asarray(picture))


@cache
def _noise(pixels: int) -> Array:
    """To add to bytes. Drawing fresh noise would take longer than drawing the face."""
    levels = np.random.default_rng(0).normal(0, _NOISE_LEVELS, pixels)
    return levels.round().astype(np.int8).view(np.uint8)
