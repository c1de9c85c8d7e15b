"""What controllers are shown of the camera, for the participant to take their place by."""

import io
import time
from base64 import b64encode

from PIL import Image, ImageOps

from lipcmd_collect.recorder.capture.capture import CapturePhase
from lipcmd_collect.recorder.capture.video_cutter import since
from lipcmd_collect.recorder.capture.video_sensor import WATCH_SECONDS, VideoSensor
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.checks import check_picture
from lipcmd_collect.signals.video.observation import Observation
from lipcmd_collect.signals.video.picture import Frame, Pixels
from lipcmd_collect.signals.video.thumbnails import thumbnail
from lipcmd_collect.wire import CameraView

_EVERY_SECONDS = 0.09  # Every third frame at 30 fps.
_PICTURE_PIXELS = 160  # Along the longer side of the whole picture.
_JPEG_QUALITY = 70


class MouthView:
    def __init__(self, sensor: VideoSensor) -> None:
        self._sensor = sensor
        self._unchecked: list[Observation] = []
        self._advice = ""
        self._due = 0.0

    def feed(self, frame: Frame, phase: CapturePhase) -> CameraView | None:
        seen = self._sensor.latest
        # During a take, a moving picture would draw the eye from the word.
        if not (seen and self._sensor.watching) or phase in ("beeped", "recording"):
            self._unchecked.clear()
            self._advice = self._advice if self._sensor.watching else ""
            return None
        self._check(seen)
        if time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + _EVERY_SECONDS
        if seen.mouth is not None and seen.in_frame:
            return CameraView(image=_jpeg(seen.mouth), shows="mouth", advice=self._advice)
        fault = "no_face" if seen.mouth is None else "mouth_out_of_frame"
        whole = _jpeg(thumbnail(frame.picture, _PICTURE_PIXELS))
        return CameraView(image=whole, shows="picture", advice=Verdict((fault,)).advice)

    def _check(self, seen: Observation) -> None:
        """Each stretch in which the mouth is seen is judged as the set-up is."""
        if seen.mouth is None or not seen.in_frame:
            self._unchecked.clear()
            return
        self._unchecked.append(seen)
        if (seconds := seen.time - (start := self._unchecked[0].time)) >= WATCH_SECONDS:
            self._advice = check_picture(since(start, self._unchecked), seconds).advice
            self._unchecked.clear()


def _jpeg(grey: Pixels) -> str:
    ImageOps.mirror(Image.fromarray(grey)).save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return b64encode(file.getvalue()).decode()
