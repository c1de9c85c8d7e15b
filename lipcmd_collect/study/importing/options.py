"""What an import is asked to do, and whether the protocol allows it."""

from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.errors import UsageError
from lipcmd_collect.extras import require_extra
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sources import PathOptions
from lipcmd_collect.study.records import ConsentLevel, Cover

_MIN_FPS, _MAX_FPS = 1, 1000


@dataclass(frozen=True)
class ImportOptions:
    folder: Path
    paths: PathOptions
    consent: ConsentLevel
    channel: int | None = None
    keep_faulty: bool = False
    dry_run: bool = False
    new_consent: bool = False  # Of someone who withdrew, to the use of their old files.
    covers: tuple[Cover, ...] = ()
    raw: RawFormat | None = None
    fps: float | None = None  # Of folders of frames.


def require_fitting(study: Study, options: ImportOptions) -> None:
    protocol = study.protocol
    if protocol.has_video:
        require_extra("video", "Importing video")
        if not {"video", "face"}.intersection(options.covers):
            raise UsageError(
                "Video is imported only with a consent that covers it. Nothing was written.",
                "If everyone in it has agreed, add --covers "
                f"{','.join([*options.covers, 'video'])}.",
            )
    if options.fps is not None and not _MIN_FPS <= options.fps <= _MAX_FPS:
        raise UsageError(f"--fps must be from {_MIN_FPS} to {_MAX_FPS}.", "Give frames a second.")
    for name, given, signal in (
        ("--channel", options.channel, "audio"),
        ("--raw", options.raw, "audio"),
        ("--fps", options.fps, "video"),
    ):
        if given and signal not in protocol.signals:
            raise UsageError(
                f'{name} is for {signal}, and "{study.name}" has none.',
                "Leave it out, or name another --protocol.",
            )
    if options.channel and protocol.channels > 1:
        raise UsageError(
            f"--channel picks one, and the protocol has channels = {protocol.channels}.",
            "Leave it out, or import into a protocol with channels = 1.",
        )
