"""Video as a signal. Its methods import what they need, so that loading it needs no PyAV."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from lipcmd_collect.signals.base import Files, Signal
from lipcmd_collect.signals.verdict import Verdict

if TYPE_CHECKING:
    from lipcmd_collect.protocol.signal_settings import SignalSettings
    from lipcmd_collect.signals.video.codec import Clip

View = Literal["face", "mouth"]
Box = tuple[float, float, float, float]  # Left, top, width and height, as shares of the picture.

MOUTH, LANDMARKS = "mouth", "landmarks"  # The files that are derived from a take's.

_RECIPE = 3  # Raise it with any change to the landmarks or the crops.
_CROP_BYTES = 6000  # Of one frame's crop and landmarks.
_BYTES_PER_PIXEL = 0.15  # Of a noisy camera's frames, once they are encoded.


@dataclass(frozen=True)
class Video(Signal["Clip"]):
    name = "video"
    suffix = ".mp4"

    view: View = "face"
    box: Box | None = None  # Where the mouth always is.
    # What a camera is asked for. Each take has the size and the times that its source gave.
    fps: int = 30
    size: tuple[int, int] = (640, 480)

    @classmethod
    def of(cls, settings: "SignalSettings") -> Self:
        return cls(**dict(settings.video or ()))

    @property
    def rate(self) -> int:
        return self.fps

    @property
    def fixed_box(self) -> Box | None:
        """None if the mouth is found by the face."""
        return self.box or ((0, 0, 1, 1) if self.view == "mouth" else None)

    def measure(self, samples: "Clip") -> tuple[int, float]:
        return len(samples.times), round(len(samples.times) / samples.seconds, 3)

    def encode(self, samples: "Clip") -> bytes:
        return samples.data

    def decode(self, data: bytes) -> "Clip":
        from lipcmd_collect.signals.video.codec import Clip

        return Clip(data)

    def file_size(self, frames: int) -> int:
        return round(frames * self.size[0] * self.size[1] * _BYTES_PER_PIXEL)

    def check(self, samples: "Clip", faults: Collection[str]) -> Verdict:
        from lipcmd_collect.signals.video.checks import check_video
        from lipcmd_collect.signals.video.observation import Observer

        seen = list(map(Observer(self).observe, samples.frames()))
        return Verdict.of_faults(faults) | check_video(seen, samples.seconds)

    @property
    def recipe(self) -> str:
        return f"{_RECIPE} {self.fixed_box}"

    def derive(self, data: bytes) -> Files:
        """Nothing, if the mouth is not found."""
        from lipcmd_collect.signals.video.mouth_clip import MouthClip

        mouth = MouthClip.of(self.decode(data), self)
        return mouth.encode() if mouth else {}

    def release_suffixes(self, *, raw: bool) -> dict[str, str]:
        suffixes = {self.name: self.suffix} | ({MOUTH: self.suffix} if raw else {})
        return suffixes if self.fixed_box else suffixes | {LANDMARKS: ".npy"}

    def release_size(self, frames: int, *, raw: bool) -> int:
        return frames * _CROP_BYTES + (self.file_size(frames) if raw else 0)

    def publish(self, data: bytes, derived: Callable[[], Files], *, raw: bool) -> Files:
        files = dict(derived())
        return {self.name: data if raw else files.pop(MOUTH), **files}
