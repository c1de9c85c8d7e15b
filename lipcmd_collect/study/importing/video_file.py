"""Turning a video file from elsewhere, or a folder of frames, into takes' clips."""

import math
import re
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.codec import Clip, Encoder
from lipcmd_collect.signals.video.media_file import (
    DecodedFrame,
    MediaError,
    decode_frames,
    decode_pictures,
    stated_seconds,
)
from lipcmd_collect.signals.video.picture import Frame, Picture
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.decoding import ADD_CONTEXT, MAX_SECONDS, past_the_end
from lipcmd_collect.study.importing.errors import TooLongError, UnusableFileError
from lipcmd_collect.study.importing.folder import frame_files, is_frames
from lipcmd_collect.study.importing.sources import Stretch

MIN_FRAMES = 2  # One picture shows no movement.
MAX_FRAMES = 240 * MAX_SECONDS
MAX_TAKE_PIXELS = 1920 * 1080 * 30 * MAX_SECONDS  # Of all its frames. The file stays in memory.
_EARLY_SECONDS = 0.0005  # A table may give a frame's time rounded up to the millisecond.
_MID_GREY, _BLANK_LEVELS, _BLANK_SHARE = 128, 3, 0.99


class VideoCut(NamedTuple):
    clip: Clip
    rate: int  # The usual one between its frames.
    damaged: bool

    def check(self, video: Video) -> Verdict:
        """It cannot be recorded again, so what would reject a session's take is a flag."""
        found = video.check(self.clip, ())
        damage = ("damaged",) if self.damaged else ()
        return Verdict((), (*damage, *found.reasons, *found.flags), found.figures, imported=True)


def cut_video(
    path: Path, stretches: Sequence[Stretch | None], video: Video, fps: float | None
) -> Iterator[VideoCut | UnusableFileError]:
    """In one pass. The stretches come in the order of their starts. `fps` is for frames."""
    try:
        yield from _cut_all(path, stretches, video, fps)
    except MediaError as error:
        subject = error.path.name if is_frames(path.name) else "It"
        raise UnusableFileError(f"{subject} {error.problem}", error.remedy) from None


def _cut_all(
    path: Path, stretches: Sequence[Stretch | None], video: Video, fps: float | None
) -> Iterator[VideoCut | UnusableFileError]:
    if not (any(stretches) or is_frames(path.name)) and stated_seconds(path) > MAX_SECONDS + 1:
        raise _too_long(f"{MAX_SECONDS} s")
    waiting = deque(_StretchEncoder(each, video) for each in stretches)
    begun: deque[_StretchEncoder] = deque()
    time = period = 0.0
    for frame in _frames(path, fps):
        time, period, picture = frame.time, frame.time - time, cache(frame.picture)
        while waiting and waiting[0].start <= time + _EARLY_SECONDS:
            begun.append(waiting.popleft())
        for cutter in begun:
            cutter.add(frame._replace(picture=picture))
        while begun and begun[0].result:
            yield begun.popleft().finish(math.inf)
        if not (begun or waiting):
            return
    for cutter in (*begun, *waiting):
        yield cutter.finish(time + period)


class _StretchEncoder:
    """Encodes the frames of one stretch."""

    def __init__(self, stretch: Stretch | None, video: Video) -> None:
        self._stretch, self._fps = stretch, video.fps
        self.start, self._end = stretch.with_context if stretch else (0.0, math.inf)
        self.result: VideoCut | UnusableFileError | None = None
        self._encoder: Encoder | None = None
        self._times: list[float] = []
        self._damaged = False

    def add(self, frame: DecodedFrame) -> None:
        if self.result:
            return
        if frame.time + _EARLY_SECONDS >= self._end:
            self.finish(math.inf)
            return
        picture, time = frame.picture(), max(frame.time - self.start, 0)
        self._times.append(time)
        most = min(MAX_FRAMES, MAX_TAKE_PIXELS // picture.luma.size)
        if time >= MAX_SECONDS or len(self._times) > most:
            limit = f"{MAX_SECONDS} s" if time >= MAX_SECONDS else f"{most:,} frames of its size"
            self.result = _too_long(limit)
            return
        self._encoder = self._encoder or Encoder(self._fps)
        self._encoder.add(Frame(picture, time))
        self._damaged = self._damaged or frame.damaged or is_blank(picture)

    def finish(self, file_seconds: float) -> VideoCut | UnusableFileError:
        self.result = self.result or self._cut(file_seconds)
        self._encoder = None
        return self.result

    def _cut(self, file_seconds: float) -> VideoCut | UnusableFileError:
        if self._stretch and (error := past_the_end(self._stretch, file_seconds)):
            return error
        if not self._encoder or len(self._times) < MIN_FRAMES:
            remedy = ADD_CONTEXT if self._stretch else ""
            return UnusableFileError(f"It has fewer than {MIN_FRAMES} frames.", remedy)
        period = statistics.median_low(b - a for a, b in pairwise(self._times))
        seconds = self._end - self.start
        if file_seconds < math.inf:  # Containers disagree on how long the last frame lasts.
            seconds = min(seconds, self._times[-1] + period)
        return VideoCut(self._encoder.finish(seconds), max(round(1 / period), 1), self._damaged)


def _too_long(limit: str) -> UnusableFileError:
    return TooLongError(
        f"It is over {limit}, too long for one take.",
        "Cut it, or give the times of its takes in a --table.",
    )


def _frames(path: Path, fps: float | None) -> Iterator[DecodedFrame]:
    if not is_frames(path.name):
        return decode_frames(path)
    if not fps:
        raise UnusableFileError("Pictures have no frame rate.", "Give it, as in --fps 25.")
    files = frame_files(path)
    return decode_pictures(files, [each / fps for each in _positions(files)])


def _positions(files: list[Path]) -> Sequence[int]:
    """Where frames count up by one, a number that is missing is a frame that was lost."""
    numbers = [int((re.findall(r"[0-9]+", each.stem) or [0])[-1]) for each in files]
    steps = [b - a for a, b in pairwise(numbers)]
    if steps and min(steps) == statistics.median_low(steps) == 1:
        return [each - numbers[0] for each in numbers]
    return range(len(files))


def is_blank(picture: Picture) -> bool:
    """What a decoder shows for a lost key frame. It stays so when the file is encoded again."""
    sample = picture.yuv[::4, ::4].astype(np.int16)
    return bool((np.abs(sample - _MID_GREY) <= _BLANK_LEVELS).mean() >= _BLANK_SHARE)
