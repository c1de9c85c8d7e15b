"""The files under a folder. A run of numbered pictures counts as one, and a pair is found."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from lipcmd_collect.files.disk import is_system_file
from lipcmd_collect.files.suffixes import PICTURE_SUFFIXES, SOUND_SUFFIXES, VIDEO_SUFFIXES
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.sources import LeftOut

_NUMBER = re.compile(r"[0-9]+")


class SourceFolder:
    def __init__(self, study: Study, root: Path) -> None:
        self.root, self._study = root, study
        self.skipped: list[LeftOut] = []
        self.paths = sorted(set(self._walk()), key=natural)

    def pair(self, path: str, preferred: Collection[str] = ()) -> tuple[str, str]:
        """The audio's path and the video's, by their stem. A lone video may have its own sound."""
        others = [each for each in self._by_stem[_stem(path)] if is_video(each) != is_video(path)]
        others = [each for each in others if each in preferred] or others
        if len(others) > 1:
            names = " and ".join(each.rpartition("/")[2] for each in others[:2])
            raise UnusableFileError(
                f"Its other half could be either of {names}.",
                "Move one away, or name both halves in a --table, as path and video_path.",
            )
        if others:
            return (others[0], path) if is_video(path) else (path, others[0])
        if is_frames(path) or not is_video(path):
            raise missing_half("sound file" if is_video(path) else "video")
        return path, ""

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths:
            if is_video(path) or is_sound(path):
                found[_stem(path)].append(path)
        return found

    def _walk(self, under: str = "") -> Iterator[str]:
        try:
            with os.scandir(self.root / under) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            self.skipped.append(LeftOut(under, f"The folder cannot be read: {error.strerror}."))
            return
        filmed = self._study.protocol.has_video
        for entry in entries:
            path, reason = under + entry.name, None
            if is_system_file(entry.name) or entry.name == "__MACOSX":
                reason = "Hidden, or left by an operating system."
            elif entry.is_file():
                yield under + _series(entry.name) if filmed and is_frames(path) else path
            elif not entry.is_dir():
                reason = "Not a plain file."
            elif (real := Path(entry.path).resolve()) == self._study.recordings.resolve():
                reason = "This is the study's own folder."
            elif any(up.resolve() == real for up in (self.root / path).parents):
                reason = "A link to a folder that holds it."
            else:
                yield from self._walk(f"{path}/")
            if reason:
                self.skipped.append(LeftOut(path, reason))


def missing_half(half: str, cause: str = "It has") -> UnusableFileError:
    return UnusableFileError(
        f"{cause} no {half} of the same name beside it.",
        "Put one there, or name both halves in a --table, as path and video_path.",
    )


def is_frames(path: str) -> bool:
    return path.lower().endswith(PICTURE_SUFFIXES)


def is_sound(path: str) -> bool:
    return path.lower().endswith(SOUND_SUFFIXES)


def is_video(path: str) -> bool:
    return is_frames(path) or path.lower().endswith(VIDEO_SUFFIXES)


def frame_files(series: Path) -> list[Path]:
    """The pictures of a path such as `help_1/frame*.png`, in natural order."""
    names = (each.name for each in series.parent.iterdir() if not is_system_file(each.name))
    found = sorted((name for name in names if _series(name) == series.name), key=natural)
    return [path for name in found if (path := series.parent / name).is_file()]


def natural(path: str) -> tuple[list[str], str]:
    """`2` comes before `10`, and `take` before `take2`."""
    padded = _NUMBER.sub(lambda digits: digits[0].zfill(20), path.casefold())
    return re.split(r"[/.]", padded), path


def _series(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return _NUMBER.sub("*", stem) + dot + suffix.lower()


def _stem(path: str) -> str:
    """Frames go by their folder's name."""
    return path.rpartition("/" if is_frames(path) else ".")[0]
