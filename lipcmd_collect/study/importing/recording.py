"""Reading a file or a pair of files once, for all the takes that are cut from it."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.decoding import DecodedSound, cut_sound
from lipcmd_collect.study.importing.errors import NoSoundTrackError, UnusableFileError
from lipcmd_collect.study.importing.folder import frame_files, is_frames, missing_half
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sources import SourceFile, storable
from lipcmd_collect.study.records import ImportSource

if TYPE_CHECKING:
    from lipcmd_collect.study.importing.video_file import VideoCut


class CutTake(NamedTuple):
    """One take, not yet checked."""

    source: ImportSource
    sound: DecodedSound | None
    video: "VideoCut | None"


# The take, why there is none, or None if the study has it already.
CutResult = CutTake | str | None


class Recording:
    """Any thread may ask for any of its takes, once. They are cut in turn, on demand."""

    def __init__(self, cuts: Iterator[CutResult], count: int) -> None:
        self._cuts, self._count = cuts, count
        self._lock = threading.Lock()
        self._ready: dict[int, CutResult] = {}
        self._made = 0
        self._failure: str | None = None

    def take(self, number: int) -> CutResult:
        with self._lock:
            while self._made <= number:
                self._ready[self._made] = self._failure or self._next()
                self._made += 1
            if self._made == self._count:
                self._cuts = iter(())  # Which closes its files.
            return self._ready.pop(number)

    def _next(self) -> CutResult:
        try:
            return next(self._cuts)
        except OSError as error:
            self._failure = f"It cannot be read: {error.strerror}."
        except UnusableFileError as error:
            self._failure = error.one_line
        return self._failure


class RecordingReader(NamedTuple):
    folder: Path
    protocol: Protocol
    raw: RawFormat | None
    fps: float | None
    is_known: Callable[[SourceFile, ImportSource], bool]

    def open(self, files: Sequence[SourceFile], refusal: str | None) -> Recording:
        """`files` have the same paths, and are in the order of their stretches."""
        return Recording(self._cuts(files, refusal), len(files))

    def _cuts(self, files: Sequence[SourceFile], refusal: str | None) -> Iterator[CutResult]:
        hashes = [self._sha256(path) for path in files[0].paths]
        sources = [_source(file, hashes) for file in files]
        known = [self.is_known(*each) for each in zip(files, sources, strict=True)]
        wanted = [file for file, old in zip(files, known, strict=True) if not old]
        sounds, videos = self._sounds(wanted), self._videos(wanted)
        for source, old in zip(sources, known, strict=True):
            if old or refusal:
                yield None if old else refusal
                continue
            sound, video = next(sounds, None), next(videos, None)
            if isinstance(sound, UnusableFileError):
                yield sound.one_line
            elif isinstance(video, UnusableFileError):
                yield _of_video(files[0], video).one_line
            else:
                yield CutTake(source, sound, video)

    def _sounds(self, files: Sequence[SourceFile]) -> Iterator[DecodedSound | UnusableFileError]:
        if not self.protocol.has_audio:
            return
        path, stretches = self.folder / files[0].path, [file.stretch for file in files]
        by_pictures = self.protocol.has_video or any(stretches)
        try:
            yield from cut_sound(path, stretches, self.raw, by_pictures=by_pictures)
        except NoSoundTrackError:
            if self.protocol.has_video and not files[0].video_path:
                raise missing_half("sound file", "It has no sound track, and") from None
            raise

    def _videos(self, files: Sequence[SourceFile]) -> Iterator["VideoCut | UnusableFileError"]:
        if not self.protocol.has_video:
            return
        from lipcmd_collect.study.importing.video_file import cut_video

        path, stretches = self.folder / files[0].paths[-1], [file.stretch for file in files]
        try:
            yield from cut_video(path, stretches, Video.of(self.protocol), self.fps)
        except UnusableFileError as error:
            raise _of_video(files[0], error) from None

    def _sha256(self, path: str) -> str:
        if not (self.protocol.has_video and is_frames(path)):
            return _file_sha256(self.folder / path)
        hashes = "".join(map(_file_sha256, frame_files(self.folder / path)))
        return hashlib.sha256(hashes.encode()).hexdigest()


def _source(file: SourceFile, hashes: list[str]) -> ImportSource:
    return ImportSource(
        path=storable(file.path),
        sha256=hashes[0],
        video_path=storable(file.video_path),
        video_sha256=hashes[-1] if file.video_path else "",
        stretch=file.stretch,
    )


def _of_video(file: SourceFile, error: UnusableFileError) -> UnusableFileError:
    """A pair is named by its sound file."""
    return UnusableFileError(f"On its video: {error.one_line}") if file.video_path else error


def _file_sha256(path: Path) -> str:
    with path.open("rb", buffering=0) as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
