"""Which camera is meant."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.signals.video.video import Video


class ListedCamera(BaseModel):
    address: str  # As FFmpeg has it: /dev/video0, a number, or a long path on Windows.
    name: str


class CameraOptions(BaseModel):
    name: str | None = None  # Any part of a name, or an address.
    file: Path | None = None  # Played in a loop, in place of a camera.
    fps: int
    size: tuple[int, int]
    opened: ListedCamera | None = None  # From then on no other camera will do.

    @classmethod
    def of(cls, name: str | None, video: Video) -> Self:
        """`name` may be a file's."""
        file = Path(name) if name and Path(name).is_file() else None
        return cls(name=name, file=file, fps=video.fps, size=video.size)


def choose_camera(cameras: Sequence[ListedCamera], options: CameraOptions) -> ListedCamera:
    if opened := options.opened:
        # One that is plugged in again may come back at another address.
        alike = [each for each in cameras if each.name == opened.name]
        if not alike:
            raise DeviceError(f'"{opened.name}" is gone.', "Plug it in again.")
        return opened if opened in alike else alike[0]
    if not cameras:
        cause, remedy = "This machine has no camera.", "Plug one in"
        if options.name:
            cause = f'There is no file "{options.name}", and this machine has no camera.'
            remedy = "Check the file's path. Or plug a camera in"
        raise DeviceError(
            cause,
            f"{remedy}, and allow this program to use it. To rehearse, give --camera simulated.",
        )
    typed = (options.name or "").casefold()
    exact = [each for each in cameras if typed in (each.name.casefold(), each.address.casefold())]
    found = exact or [each for each in cameras if typed in each.name.casefold()]
    if len(found) == 1:
        return found[0]
    named = f'is called "{options.name}"' if options.name else "is there"
    raise UsageError(
        f"More than one camera {named}." if found else f"No camera or file {named}.",
        "Give --camera one of these: "
        + ", ".join(f'"{each.name}" ({each.address})' for each in found or cameras),
    )
