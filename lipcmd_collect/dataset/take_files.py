"""The one reader of a take's file. It gives only the bytes that the record vouches for."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import read_stored
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.study.take_index import Take

MISSING = "The file is missing."
CHANGED = "The file's bytes have changed: its SHA-256 is not the one on record."


class StoredFile(NamedTuple):
    """What a journal promises of one WAV file."""

    path: str
    participant: str
    take: str
    sample_rate: int
    frames: int
    sha256: str

    @classmethod
    def of(cls, take: Take) -> "StoredFile":
        head, record = take.head, take.record
        return cls(
            take.path or "",
            head.participant,
            take.id,
            head.settings.sample_rate,
            record.frames,
            record.sha256,
        )


class DamagedTakeError(DataError):
    pass


def read_take(root: Path, take: Row | StoredFile) -> bytes:
    data, fault = _read(root, take)
    if fault:
        state = "is missing." if fault == MISSING else f"has changed since it was stored. {fault}"
        raise DamagedTakeError(
            f"{take.path} {state}",
            "Restore it from another copy. `lipcmd-collect validate` lists every such file.",
        )
    return data


def file_fault(root: Path, take: Row | StoredFile) -> str | None:
    """How a take's file differs from what was promised, if it does."""
    return _read(root, take)[1]


def _read(root: Path, take: Row | StoredFile) -> tuple[bytes, str | None]:
    try:
        data = read_stored(f"{root}/{take.path}")
    except FileNotFoundError:
        return b"", MISSING
    except OSError as error:
        return b"", f"The file cannot be read: {error.strerror}."
    rate, frames = take.sample_rate, take.frames
    size = wav.HEADER_BYTES + frames * wav.BYTES_PER_FRAME
    as_written = len(data) == size and data.startswith(wav.header(rate, frames))
    if not as_written and (fault := _shape_fault(wav.read_info(data), rate, frames)):
        return data, fault
    return data, None if hashlib.sha256(data).hexdigest() == take.sha256 else CHANGED


def _shape_fault(shape: wav.WavInfo | None, sample_rate: int, frames: int) -> str | None:
    if shape is None:
        return "The file is not a PCM WAV file."
    if shape[:3] != (1, 16, sample_rate):
        found = f"{shape.channels} channels of {shape.bits} bits at {shape.rate} Hz"
        return f"The file has {found}, not 1 channel of 16 bits at {sample_rate} Hz."
    if shape.frames != frames:
        return f"The file holds {shape.frames} frames, not {frames}."
    return None
