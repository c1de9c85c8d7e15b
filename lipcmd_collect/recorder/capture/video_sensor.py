"""The camera's part of a capture. Frames are dropped unseen unless a session is open."""

import asyncio
from collections import deque

from lipcmd_collect.devices.base import VideoDevice
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.sensor import Sensor, SignalTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.capture.video_cutter import LipTimer, VideoCutter, since
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.checks import check_picture
from lipcmd_collect.signals.video.observation import Observation, Observer
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.records import DeviceInfo

WATCH_SECONDS = 0.8
PATIENCE_SECONDS = 8  # For the participant to take their place, and the camera to adjust.


class PictureCheck:
    """Waits for a run of frames that a take could be made of."""

    def __init__(self) -> None:
        self._seen: deque[Observation] = deque()
        self._first: float | None = None

    def feed(self, seen: Observation) -> SetupResult | None:
        self._first = first = seen.time if self._first is None else self._first
        self._seen.append(seen)
        if (start := seen.time - WATCH_SECONDS) < first:
            return None
        while self._seen[0].time < start:
            self._seen.popleft()
        verdict = check_picture(since(start, self._seen), WATCH_SECONDS)
        if verdict.accepted and not verdict.flags:
            return SetupResult(verdict, None, None)
        # A camera is dark and blurred as it wakes.
        if seen.time - first < (2 * WATCH_SECONDS if verdict.accepted else PATIENCE_SECONDS):
            return None
        error = (
            None if verdict.accepted else DeviceError("The camera cannot record.", verdict.advice)
        )
        return SetupResult(verdict, None, error)


class VideoSensor(Sensor[Frame]):
    """A frame is looked at and encoded in a thread, so that the audio never waits for it."""

    device: VideoDevice
    lost_reason = "camera_lost"

    def __init__(self, protocol: Protocol, device: VideoDevice) -> None:
        super().__init__(protocol, device)
        self.latest: Observation | None = None  # Of the last frame, if that was looked at.
        self._video = Video.of(protocol)
        self._observer = Observer(self._video)
        self._last_time: float | None = None
        self._check: PictureCheck | None = None
        self._cutter: VideoCutter | None = None
        self._timer: LipTimer | None = None  # Only if there is no audio to lead.

    @property
    def checking(self) -> bool:
        return self._check is not None

    @property
    def journalled_info(self) -> DeviceInfo | None:
        if (info := self.info) and (delay := self.device.delay_seconds) is not None:
            return info.model_copy(update={"details": info.details | {"delay_seconds": delay}})
        return info

    def attach(self, info: DeviceInfo) -> None:
        super().attach(info)
        self._check = self._last_time = None

    def switch(self, on: bool) -> None:
        if not on:
            self._check = self.setup = None
        elif self.info and not (self.ready or self.checking):
            self._check, self.setup = PictureCheck(), None

    async def listen(self) -> Frame:
        frame = self._corrected(await self.device.read())
        seen = await asyncio.to_thread(self._observer.observe, frame) if self._looks else None
        if cutter := self._advance(frame, seen):
            self._keep(cutter, await asyncio.to_thread(cutter.cut, self.span))
        return frame

    def feed(self, block: Frame) -> None:
        frame = self._corrected(block)
        if cutter := self._advance(frame, self._observer.observe(frame) if self._looks else None):
            self._keep(cutter, cutter.cut(self.span))

    def begin(self, word: str | None, seconds: float) -> None:
        self._cutter = VideoCutter(self._video.fps, seconds)
        if not self.protocol.has_audio:
            self._timer = LipTimer(self.protocol, word, seconds, self.device.now)

    def stop(self) -> None:
        if self._timer:
            self._timer.stop(self.device.now)

    def end(self, verdict: Verdict | None) -> None:
        super().end(verdict)
        self._cutter = self._timer = None
        if verdict and "frozen" in verdict.reasons:  # Opening it again may wake it.
            self.info = None

    @property
    def _looks(self) -> bool:
        return self.watching or self.checking or self._cutter is not None

    def _corrected(self, frame: Frame) -> Frame:
        return frame._replace(time=frame.time - (self.device.delay_seconds or 0))

    def _advance(self, frame: Frame, seen: Observation | None) -> VideoCutter | None:
        """Gives the cutter, if that has been handed the frame."""
        self.seconds += 0 if self._last_time is None else frame.time - self._last_time
        self._last_time, self.latest = frame.time, seen if self._looks else None
        if seen and self._check and (result := self._check.feed(seen)):
            self._check, self.setup = None, result
        if not (seen and self._cutter) or self.result:
            return None
        if self._timer:
            self.span = self._timer.feed(seen)
        self._cutter.add(frame, seen)
        return self._cutter

    def _keep(self, cutter: VideoCutter, result: SignalTake | None) -> None:
        if result and cutter is self._cutter:  # Or the take was given up meanwhile.
            self.result = result._replace(ending=self._timer.ending if self._timer else None)
