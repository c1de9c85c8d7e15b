"""Turning a video file from elsewhere into a take's clip, or saying why not."""

from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.codec import Clip, Encoder, read_frames
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.decoding import UnusableFileError


def read_video(path: Path, video: Video) -> tuple[Clip, Verdict]:
    encoder, times = Encoder(video.fps), []
    try:
        for frame in read_frames(path):
            encoder.add(frame)
            times.append(frame.time)
    except DataError as error:
        raise UnusableFileError(error.one_line) from None
    if len(times) < 2:
        raise UnusableFileError("It has fewer than 2 frames.")
    clip = encoder.finish(times[-1] * len(times) / (len(times) - 1))
    verdict = video.check(clip, ())
    return clip, Verdict((), verdict.reasons + verdict.flags, verdict.figures, imported=True)
