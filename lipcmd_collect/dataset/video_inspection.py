"""Any video file, checked as an import would be, so that every fault is only a flag."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.dataset.filmstrip import Filmstrip
from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.checks import check_video
from lipcmd_collect.signals.video.media_file import CutShortError, decode_frames
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.video import Video, View
from lipcmd_collect.study.importing.decoding import MAX_SECONDS
from lipcmd_collect.study.importing.video_file import is_blank

_MAX_MOUTH_PIXELS = 160 * 120  # A picture this small is a crop of the mouth already.


class VideoInspection(NamedTuple):
    film: Filmstrip
    seconds: float
    verdict: Verdict
    remarks: tuple[str, ...]


def inspect_video(path: Path, view: View | None) -> VideoInspection:
    remarks: list[str] = []
    damage: set[str] = set()

    def beginning() -> Iterator[Frame]:
        try:
            for frame in decode_frames(path):
                if frame.time >= MAX_SECONDS:
                    remarks.append(f"Only its first {MAX_SECONDS} s of video are shown and judged.")
                    return
                if is_blank(picture := frame.picture()) or frame.damaged:
                    damage.add("damaged")
                yield Frame(picture, frame.time)
        except CutShortError as error:
            damage.add("damaged")
            remarks.append(f"It {error.problem}")

    if not (first := next(frames := beginning(), None)):
        raise DataError(f"{path} holds no frames that can be read.", "Check that it plays.")
    if not view and first.picture.luma.size <= _MAX_MOUTH_PIXELS:
        view = "mouth"
        remarks.append("So small a picture is taken for the mouth. If it is not, give --view face.")
    film = Filmstrip.of(chain([first], frames), Video(view=view or "face"))
    found = check_video(film.seen, seconds := film.times[-1] + film.frame_seconds)
    if film.note:
        remarks.append(film.note)
    if film.by_face and film.faceless == len(film.seen):
        remarks.append("If the picture is of the mouth alone, give --view mouth.")
    verdict = Verdict((), (*damage, *found.reasons, *found.flags), found.figures, imported=True)
    return VideoInspection(film, seconds, verdict, tuple(remarks))
