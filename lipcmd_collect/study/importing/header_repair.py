"""Finding the samples of a file whose header is wrong.

libsndfile and FFmpeg both believe a stated size, and so drop sound or play metadata without a word.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.study.importing.errors import (
    COPY_AGAIN,
    OPEN_AS_RAW,
    IncompleteFileError,
    UnusableFileError,
)
from lipcmd_collect.study.importing.pcm import ByteOrder, Pcm, RawFormat

UNKNOWN_SIZE = 0x7FFF0000  # And above: what a program that writes to a pipe puts in a header.
HEADER_BYTES = 44  # Some programs count the header into the size that it gives.
WAV = re.compile(rb"(RIFF|RIFX|RF64|BW64)....WAVE", re.S)

_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDEST_DECODED = 4  # libsndfile reads no integers of more bytes.
_MAX_CHUNKS = 200
_MAX_METADATA_BYTES = 2**24
_NEAR_BYTES = 2048  # A size that seems right may still take in some metadata.
_CHUNK = rb"[A-Za-z_][\w ]{3}"
# These are metadata even if their own sizes are wrong. Noise spells one in 10^11 places.
_TAG = re.compile(
    rb"\0?(LIST....(INFO|adtl)|ID3[\2-\4]\0|APETAGEX|TAG[ -~\0]{3}.{122}\Z|<\?xml)", re.S
)
_MAY_BE_METADATA = re.compile(rb"[A-Za-z_<](?=[\w ]{3}(\0|...\0)|D3|AG|PET|\?xml)", re.S)
_BRIEF_SECONDS = 0.1
_NOISE_RMS = 0.25  # Other data, read as samples, is louder.

Bytes = NDArray[np.uint8]


class _StatedFormat(NamedTuple):
    form: RawFormat
    bits: int
    is_usual: bool  # libsndfile reads it without guessing.


def repair_wav(file: Bytes) -> Pcm | None:
    """None if the decoder can be left to it: the header is right, or its format is a codec's."""
    order: ByteOrder = ">" if _name_at(file, 0) == b"RIFX" else "<"
    found: dict[bytes, tuple[int, int]] = {}
    for name, start, size in _chunks(file, 12, order):
        found[name] = start, size
        if name == b"data":
            break
    else:
        if _size_at(file, 4, order) > len(file):
            raise UnusableFileError("It is cut short before its first sample.", COPY_AGAIN)
        return None
    if b"fmt " not in found or not (stated := _format(file[found[b"fmt "][0] : start], order)):
        return None
    form, whole = stated.form, _size_at(file, 4, order)
    if b"ds64" in found and start - found[b"ds64"][0] >= 16:
        whole, size = struct.unpack_from("<QQ", file.data, found[b"ds64"][0])
    if WAV.match(file.data, start) and _name_at(file, 2 * start - 8) == b"data":  # Written twice.
        start, size, whole = 2 * start, _size_at(file, 2 * start - 4, order), 0
    is_whole = whole in (len(file), len(file) - 8)
    stop = _end_of_samples(file, start, size, form, order, is_whole=is_whole)
    pcm = Pcm(file[start:stop], form)
    if (form.width, stated.bits) == (4, 24):  # ALSA pads them above, and the standard below.
        lowest = pcm.data[3 if order == ">" else 0 : _MAX_METADATA_BYTES : 4]
        return pcm._replace(padding_bits=8) if lowest.any() else pcm
    pcm = pcm.with_true_type().with_true_scale()
    as_stated = (len(file) - 8, stop - start, pcm.format, pcm.gain) == (whole, size, form, 1)
    return None if as_stated and stated.is_usual else pcm


def beyond_stated_size(file: Bytes, start: int, frames: int, form: RawFormat) -> Pcm | None:
    """For a header that the decoder has read, such as AIFF's. None if no more sound follows."""
    size = frames * form.frame_bytes
    if len(file) - start - size < _BRIEF_SECONDS * form.rate * form.frame_bytes:
        return None
    stop = _end_of_samples(file, start, size, form, ">", is_whole=True)
    return Pcm(file[start:stop], form) if stop > start + size else None


def _name_at(file: Bytes, at: int) -> bytes:
    return bytes(file.data[at : at + 4])


def _size_at(file: Bytes, at: int, order: ByteOrder) -> int:
    return int.from_bytes(file.data[at : at + 4], "big" if order == ">" else "little")


def _chunks(file: Bytes, at: int, order: ByteOrder) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and stated size of each, for as long as there is one."""
    for _ in range(_MAX_CHUNKS):
        if at + 8 > len(file) or not re.fullmatch(_CHUNK, name := _name_at(file, at)):
            return
        yield name, at + 8, (size := _size_at(file, at + 4, order))
        at += 8 + size
        at += bool(size % 2 and at < len(file) and not file[at])  # Not all programs pad.


def _format(chunk: Bytes, order: ByteOrder) -> _StatedFormat | None:
    """It goes by the bits of a sample, which are wrong less often than byte rate and alignment."""
    if len(chunk) < 16:
        return None
    kind, channels, rate, byte_rate, frame_bytes, bits = struct.unpack_from(
        f"{order}HHIIHH", chunk.data
    )
    if kind == _EXTENSIBLE and len(chunk) >= 28:
        kind = _size_at(chunk, 24, order)
    if not (rate and channels):
        raise UnusableFileError(
            f"Its header gives {rate} Hz and {channels} channels.",
            OPEN_AS_RAW,
        )
    width = -(-bits // 8) or frame_bytes // channels
    if bits == 24 and (frame_bytes, byte_rate) == (4 * channels, 4 * channels * rate):
        width = 4
    if width not in {_INTEGERS: range(1, 9), _FLOATS: (4, 8)}.get(kind, ()):
        return None
    form = RawFormat(rate, channels, width, kind == _FLOATS, order)
    decoded = bits and (form.is_float or width <= _WIDEST_DECODED)
    return _StatedFormat(form, bits, bool(decoded and frame_bytes == form.frame_bytes))


def _end_of_samples(
    file: Bytes, start: int, size: int, form: RawFormat, order: ByteOrder, *, is_whole: bool
) -> int:
    """`is_whole`: the file is as long as its header says."""
    stated = start + size
    after = stated + (size % 2 and stated < len(file) and not file[stated])
    seems_right = after == len(file) or (after < len(file) and _is_metadata(file, after, order))
    # Only the file's end is searched, and the stated one, so that hours take no longer.
    near, end = max(start, stated - _NEAR_BYTES), max(start, len(file) - _MAX_METADATA_BYTES)
    places = (near,) if seems_right else (min(near, len(file)), end)
    joined = any(WAV.search(file.data, at, at + _MAX_METADATA_BYTES) for at in places)
    if joined or _name_at(file, after) == b"data":
        raise UnusableFileError(
            "It is several recordings joined end to end, each with its own header.",
            "Import the separate files, or join them in a sound editor.",
        )
    span = (near, stated + _NEAR_BYTES) if seems_right else (end, len(file))
    starts = (each.start() for each in _MAY_BE_METADATA.finditer(file.data, *span))
    stop = next((at for at in starts if _is_metadata(file, at, order)), len(file))
    if seems_right:
        return min(stated, stop)
    if stated < stop:
        return stop if _is_more_sound(Pcm(file[start:stop], form), size) else stated
    counts_header = stated - stop <= max(start, HEADER_BYTES)
    if is_whole or counts_header or size >= UNKNOWN_SIZE or stop < len(file):
        return stop
    promised, held = (each / form.frame_bytes / form.rate for each in (size, stop - start))
    raise IncompleteFileError(
        f"It is cut short: its header promises {promised:.3f} s, and it holds {held:.3f} s."
    )


def _is_metadata(file: Bytes, at: int, order: ByteOrder) -> bool:
    """Whether the rest of the file is: a known tag, or chunks up to such a tag or to its end."""
    ends = (start + size for _, start, size in _chunks(file, at, order))
    return bool(_TAG.match(file.data, at)) or any(
        0 <= len(file) - end <= 1 or (end < len(file) and _TAG.match(file.data, end))
        for end in ends
    )


def _is_more_sound(pcm: Pcm, stated_bytes: int) -> bool:
    """Whether what lies past the stated size goes on like sound. A crash leaves an old size."""
    rate, edge = pcm.format.rate, stated_bytes // pcm.format.frame_bytes
    pcm = pcm.with_true_type().with_true_scale()
    before, after = pcm.read(max(edge - rate, 0), edge), pcm.read(edge, edge + rate)
    if edge < _BRIEF_SECONDS * rate or not before.any():  # That was never the whole recording.
        return True
    if len(rest := pcm.data[stated_bytes:]) < _MAX_METADATA_BYTES and not rest.any():
        return False
    if after.shape[1] < _BRIEF_SECONDS * rate:
        return bool(np.abs(after).max(initial=0) <= 1.1 * np.abs(before).max())
    with np.errstate(all="ignore"):
        level, usual = (np.sqrt(np.square(each).mean()) for each in (after, before))
    if level < max(_NOISE_RMS, 1.2 * usual):
        return True
    raise UnusableFileError(
        f"Its header gives {edge / rate:.3f} s, and {len(rest):,} bytes follow "
        "that may or may not be sound.",
        "To keep only what the header gives, save it anew in a sound editor.",
    )
