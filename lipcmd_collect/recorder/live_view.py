"""What controllers are shown of each signal as it arrives, and of the audio once it is a take."""

import time
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import soxr

from lipcmd_collect.devices.base import Block
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.attempts import SaveTake, SessionWrite
from lipcmd_collect.recorder.capture.capture import Capture, CapturePhase
from lipcmd_collect.recorder.capture.sensor import Sensor
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.doppler import HOPS_PER_SECOND, HOPS_PER_WINDOW
from lipcmd_collect.signals.acoustic.image import ByteImage, drawn_rate, movement_in, row_axis
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, decibels, finite
from lipcmd_collect.wire import PICTURE_FRAMES_PER_SECOND, EchoPicture, Event, Level, PictureAxis

_EVERY_SECONDS = 0.2
_MAX_SECONDS = 2  # Of audio in one level. Only a sped-up simulator brings more.
_HOPS_PER_FRAME = HOPS_PER_SECOND // PICTURE_FRAMES_PER_SECOND

# It is given each block of an open device, and answers when there is something to show.
LiveView = Callable[[Any, CapturePhase], Event | None]


def live_view(capture: Capture, sensor: Sensor[Any]) -> LiveView:
    """For as long as the sensor's device stays open."""
    signal = next(name for name, each in capture.sensors.items() if each is sensor)
    return _LIVE_VIEWS[signal](sensor) if signal in _LIVE_VIEWS else lambda *_: None


def _echo_view(sensor: Any) -> LiveView:
    view = EchoView(sensor.info.rate, sensor.protocol.stimulus)
    return lambda block, phase: None if phase in ("absent", "off") else view.feed(block)


def _mouth_view(sensor: Any) -> LiveView:
    from lipcmd_collect.recorder.mouth_view import MouthView  # It needs the extra.

    return MouthView(sensor).feed


_LIVE_VIEWS = {"audio": _echo_view, "video": _mouth_view}


def take_pictures(write: SessionWrite, protocol: Protocol) -> dict[str, Any]:
    """The fields of a `wire.Pictured`, if what was written has audio."""
    track = write.take.tracks.get(Audio.name) if isinstance(write, SaveTake) else None
    return picture_fields(protocol.audio.preview(track.samples), protocol.stimulus) if track else {}


def picture_of(image: ByteImage) -> EchoPicture:
    return tuple(b64encode(frame.tobytes()).decode() for frame in image.T[::_HOPS_PER_FRAME])


def picture_fields(images: Iterable[ByteImage], stimulus: Stimulus) -> dict[str, Any]:
    """Those of a `wire.Pictured`, from an image for each microphone."""
    first, *others = map(picture_of, images)
    axis = PictureAxis(**row_axis(stimulus)._asdict())
    return {"picture": first, "other_pictures": others, "axis": axis}


class EchoView:
    """Its levels' pictures join up into one: no frame is left out or sent twice."""

    def __init__(self, rate: int, stimulus: Stimulus) -> None:
        self._device_rate, self._rate = rate, drawn_rate(rate, stimulus)
        self._stimulus = stimulus
        self._hop = self._rate // HOPS_PER_SECOND
        self._resampler: soxr.ResampleStream | None = None
        self._blocks: deque[Samples] = deque()
        self._frames = 0
        self._due = 0.0

    def feed(self, block: Block) -> Level | None:
        self._blocks.append(samples := self._resampled(block.samples))
        self._frames += samples.shape[1]
        while self._frames - self._blocks[0].shape[1] > _MAX_SECONDS * self._rate:
            self._frames -= self._blocks.popleft().shape[1]
        if self._frames < HOPS_PER_WINDOW * self._hop or time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + _EVERY_SECONDS
        samples = finite(np.hstack(self._blocks)).clip(-1, 1)
        seen = [movement_in(each, self._rate, self._stimulus) for each in samples]
        first, *others = (round(decibels(each.level), 1) for each in seen)
        level = Level(
            tone_dbfs=first,
            other_dbfs=tuple(others),
            **picture_fields((each.image for each in seen), self._stimulus),
        )
        rest = samples[:, len(level.picture) * _HOPS_PER_FRAME * self._hop :]
        self._blocks, self._frames = deque([rest]), rest.shape[1]
        return level

    def _resampled(self, samples: Samples) -> Samples:
        if self._rate == self._device_rate:
            return samples
        if not self._resampler:
            self._resampler = soxr.ResampleStream(self._device_rate, self._rate, len(samples))
        return np.asarray(self._resampler.resample_chunk(finite(samples).clip(-1, 1).T).T)
