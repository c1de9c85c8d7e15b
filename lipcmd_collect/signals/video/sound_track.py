"""The sound in a file that only FFmpeg reads: a video, or an M4A."""

from collections.abc import Generator
from pathlib import Path

import av
import numpy as np

from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.video.codec import MediaError, open_media, video_stream


class SoundTrack:
    """Read from front to back. Its time counts from the first picture, if there is one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._blocks = self._decode(_first_picture_time(path))
        self.rate = 0
        self._held, self._start = next(self._blocks, np.zeros((0, 0), np.float32)), 0
        self.channels = len(self._held)  # None at all, if the file has no sound.

    def read(self, start: int, stop: int) -> Samples:
        """Fewer frames at its end. `start` is never before the last one."""
        blocks, end = [self._held], self._start + self._held.shape[1]
        while end < stop and (block := next(self._blocks, None)) is not None:
            if end <= start:
                blocks, self._start = [], end
            blocks.append(block)
            end += block.shape[1]
        self._held = np.concatenate(blocks, axis=1)
        return self._held[:, start - self._start : stop - self._start]

    def close(self) -> None:
        self._blocks.close()

    def _decode(self, origin: float | None) -> Generator[Samples, None, None]:
        with open_media(self._path) as container:
            if not container.streams.audio:
                return
            to_float, late = av.AudioResampler("flt"), None
            for frame in container.decode(container.streams.audio[0]):
                if late is None:
                    self.rate, layout = frame.sample_rate, frame.layout.nb_channels
                    start = frame.time or 0
                    late = 0 if origin is None else round((start - origin) * self.rate)
                    for done in range(0, late, self.rate):
                        yield np.zeros((layout, min(late - done, self.rate)), np.float32)
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, layout):
                    raise MediaError(self._path, "changes its rate or its channels midway.", "")
                for each in to_float.resample(frame):
                    block = np.asarray(each.to_ndarray(), np.float32).reshape(-1, layout).T
                    yield block[:, max(-late, 0) :]
                    late += block.shape[1]


def _first_picture_time(path: Path) -> float | None:
    with open_media(path) as container:
        stream = video_stream(container)
        if not stream or stream.start_time is None:
            return None
        return float(stream.start_time * (stream.time_base or 0))
