"""The sound in a file that only FFmpeg reads: a video, or an M4A."""

from collections.abc import Generator, Iterator
from pathlib import Path

import av
import numpy as np

from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.video.media_file import (
    CutShortError,
    MediaError,
    first_picture_time,
    open_media,
    packets_of,
)

_GAP_SECONDS = 0.05  # Packets' times are rounded, and may waver by less than this.
_END_TOLERANCE_SECONDS = 0.12  # The last packet may have no length.
_CODEC_NAMES = {"opus": "Opus", "vorbis": "Vorbis"}


class SoundTrack:
    """Read from front to back. `by_pictures`: its time counts from the first picture, if any."""

    def __init__(self, path: Path, *, by_pictures: bool = True) -> None:
        self._path = path
        self._blocks = self._decode(first_picture_time(path) if by_pictures else None)
        self.rate, self.lossy_codec = 0, ""
        self._held, self._start = next(self._blocks, np.zeros((0, 0), np.float32)), 0
        self.channels = len(self._held)  # Zero if the file has no sound.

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
            to_float, position = av.AudioResampler("flt"), 0
            for number, frame in enumerate(self._frames(container.streams.audio[0])):
                if not number:
                    self.rate, channels = frame.sample_rate, frame.layout.nb_channels
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, channels):
                    raise MediaError(self._path, "changes its rate or its channels midway.", "")
                origin = (frame.time or 0) if origin is None else origin
                due = round(((frame.time or 0) - origin) * self.rate)
                if not number or due - position > _GAP_SECONDS * self.rate:
                    # Silence stands for what is missing, so that the rest stays with its pictures.
                    for start in range(max(position, 0), due, self.rate):
                        yield np.zeros((channels, min(due - start, self.rate)), np.float32)
                    position = due
                for each in to_float.resample(frame):
                    block = np.asarray(each.to_ndarray(), np.float32).reshape(-1, channels).T
                    yield block[:, max(-position, 0) :]
                    position += block.shape[1]

    def _frames(self, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
        if stream.codec_context is None:
            raise MediaError(self._path, "is in a codec that FFmpeg lacks.", "Save it as WAV.")
        if not (codec := stream.codec_context.codec).lossless:
            self.lossy_codec = _CODEC_NAMES.get(codec.canonical_name, codec.canonical_name.upper())
        for packet in packets_of(self._path, stream, _END_TOLERANCE_SECONDS):
            if packet.is_corrupt and not codec.name.startswith("pcm"):  # The file ends within it.
                raise CutShortError(self._path, "is cut short.", "")
            yield from stream.decode(packet)
