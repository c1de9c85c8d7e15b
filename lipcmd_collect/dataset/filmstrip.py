"""A video's mouth frames, laid out along its time axis. Its imports are late, to spare audio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.acoustic.doppler import HOPS_PER_SECOND
from lipcmd_collect.signals.video.picture import Frame, Pixels
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.take import Take

if TYPE_CHECKING:
    from lipcmd_collect.signals.video.codec import Clip
    from lipcmd_collect.signals.video.observation import Observation

_WHOLE_PIXELS = 96  # Along the longer side of a frame in which no face is found.
_CLOSE_UP = np.s_[:68, 14:82]  # The lips, of a face's square crop.
_REACH_FRAMES = 1.5  # A frame stands for the times so close to its capture.
_MIN_FULL_OPENING = 0.1  # So that the noise of still lips is not drawn as a movement.


@dataclass(frozen=True, eq=False)
class Filmstrip:
    seen: Sequence["Observation"]
    pictures: Sequence[Pixels]  # Of each frame's mouth, or else of the whole frame.
    size: tuple[int, int]  # Of the frames.
    frame_seconds: float  # The usual time between them.
    by_face: bool  # Otherwise the mouth has a fixed box, and its opening is told by dark pixels.

    @classmethod
    def of(cls, frames: Iterable[Frame], video: Video, frame_seconds: float = 0) -> Self:
        from lipcmd_collect.signals.video.observation import Observer
        from lipcmd_collect.signals.video.thumbnails import thumbnail

        observer, seen, pictures, size = Observer(video), [], [], (0, 0)
        for frame in frames:
            seen.append(each := observer.observe(frame))
            mouth, size = each.mouth, frame.picture.size
            pictures.append(thumbnail(frame.picture, _WHOLE_PIXELS) if mouth is None else mouth)
        usual = frame_seconds or _usual_step([each.time for each in seen])
        return cls(seen, pictures, size, usual, not video.fixed_box)

    @classmethod
    def of_clip(cls, clip: "Clip", video: Video, tiles: int | None = None) -> Self:
        """With `tiles`, it looks only at the frames that a strip of so many shows."""
        frames, step = clip.frames(), _usual_step(clip.times)
        if tiles:
            shown = _nearest(clip.times, clip.seconds, tiles, step)
            frames = (frame for number, frame in enumerate(frames) if number in shown)
        return cls.of(frames, video, step)

    @property
    def times(self) -> list[float]:
        return [each.time for each in self.seen]

    @property
    def faceless(self) -> int:
        return sum(each.mouth is None for each in self.seen)

    @property
    def note(self) -> str:
        if not (count := self.faceless):
            return ""
        frames = "any frame" if count == len(self.seen) else f"{count} of {len(self.seen)} frames"
        what = "face" if self.by_face else "mouth"
        return f"No {what} is seen in {frames}, so the whole picture is shown there."

    @property
    def record(self) -> dict[str, object]:
        """For `--json`."""
        return {
            "frames": len(self.seen),
            "frames_without_mouth": self.faceless,
            "width": self.size[0],
            "height": self.size[1],
        }

    @property
    def full_opening(self) -> float:
        """The top of a chart of the opening."""
        return max([_MIN_FULL_OPENING, *(each.opening for each in self.seen)])

    def openings(self, seconds: float, count: int) -> NDArray[np.floating]:
        """At the middles of so many equal stretches. NaN where there is no frame or no mouth."""
        seen = (None if at is None else self.seen[at] for at in self._at(seconds, count))
        return np.array([np.nan if not s or s.mouth is None else s.opening for s in seen])

    def strip(
        self, seconds: float, count: int, width: int, height: int, *, close_up: bool = False
    ) -> Pixels:
        """So many tiles side by side, each with the frame that was captured at its middle. One is
        black if no frame was captured then. `close_up` is for tiles of very few pixels."""
        from lipcmd_collect.signals.video.thumbnails import filled, letterboxed

        strip = np.zeros((height, width), np.uint8)
        edges = np.linspace(0, width + 1, count + 1).round().astype(int)
        for at, left, right in zip(self._at(seconds, count), edges, edges[1:] - 1, strict=False):
            if at is None or right <= left:
                continue
            picture, whole = self.pictures[at], self.seen[at].mouth is None
            picture = picture[_CLOSE_UP] if close_up and self.by_face and not whole else picture
            strip[:, left:right] = (letterboxed if whole else filled)(picture, right - left, height)
        return strip

    def _at(self, seconds: float, count: int) -> list[int | None]:
        return _nearest(self.times, seconds, count, self.frame_seconds)


def take_filmstrip(take: Take, tiles: int | None = None) -> Filmstrip:
    for file in take.files:
        if isinstance(file.signal, Video):
            return Filmstrip.of_clip(file.load(take.study.root), file.signal, tiles)
    raise DataError("This take has no video.", "It was rejected before anything was recorded.")


def padded_maps(maps: Pixels, seconds: float) -> Pixels:
    """A map stops half a window short of each end of its take. Under a strip, it must span it."""
    missing = max(round(seconds * HOPS_PER_SECOND) - maps.shape[-1], 0)
    return np.pad(maps, [(0, 0), (0, 0), (missing // 2, missing - missing // 2)])


def _usual_step(times: Sequence[float]) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else 1 / Video.fps


def _nearest(times: Sequence[float], seconds: float, count: int, step: float) -> list[int | None]:
    """For the middle of each of so many equal stretches, the frame that was captured then."""
    if not times:
        return [None] * count
    middles = (np.arange(count) + 0.5) * seconds / count
    nearest = np.interp(middles, times, range(len(times))).round().astype(int).tolist()
    return [
        at if abs(times[at] - middle) <= _REACH_FRAMES * step else None
        for at, middle in zip(nearest, middles, strict=True)
    ]
