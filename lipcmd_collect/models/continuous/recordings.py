"""The utterances of a file, or of a caller's blocks of samples. Neither is ever held whole."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.devices.base import Block
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.continuous.echo import SEARCH_SECONDS, EchoSegmenter
from lipcmd_collect.models.continuous.listener import NamedSegment, NoticeCallback, StreamListener
from lipcmd_collect.models.take_files import file_with, require_fit, signal_of
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.inputs import one_take
from lipcmd_collect.signals.acoustic.units import Samples, finite
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.decoding import open_sound
from lipcmd_collect.study.importing.errors import TooLongError, UnusableFileError
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sound_file import check_channel

if TYPE_CHECKING:
    from lipcmd_collect.models.recognizer import Answer, Recognizer

T = TypeVar("T")

_BLOCK_SECONDS = 0.5
_MAX_WAIT_SECONDS = 10  # For the stimulus, in blocks that may never end.
_USE_CONTINUOUS = "Add --continuous, which names each word in a recording of any length."
_TOO_SHORT = "It is too short for a word."


def in_blocks(
    recognizer: "Recognizer", blocks: Iterable[ArrayLike], rate: int, notice: NoticeCallback
) -> Iterator[NamedSegment]:
    card = recognizer.card
    if not card.has_audio:
        raise UsageError("This model reads video, not samples.", "Give a video file, or a camera.")
    remedy = f"Give the samples' true rate, as in rate=48000, and play the {card.stimulus}."
    if not card.stimulus.fits(rate):
        raise UsageError(f"A rate of {rate} Hz cannot carry the model's {card.stimulus}.", remedy)
    echo = EchoSegmenter(Audio.of(card), rate, card.take.seconds)
    listener = StreamListener(recognizer, echo, None, notice)
    for block in _timed((one_take(each, card.channels) for each in blocks), rate):
        listener.hear(block)
        yield from listener.results()
        if block.time > _MAX_WAIT_SECONDS and not echo.found:
            break
    yield from listener.finish()
    if not echo.found:
        cause = _why_unheard(echo, card)
        raise DataError(f"Read at {rate} Hz, this stream is unusable. {cause}", remedy)


def in_file(
    recognizer: "Recognizer",
    path: Path,
    signals: Sequence[str],
    notice: NoticeCallback,
    raw: RawFormat | None = None,
) -> Iterator[NamedSegment]:
    """Of two signals, each may be in a file of the same stem, and one that is usable is enough."""
    if not path.is_file():
        raise UnusableFileError("It is a folder." if path.is_dir() else "There is no such file.")
    card, errors = recognizer.card, dict[str, UnusableFileError]()
    echo, blocks, lips, frames = None, iter(list[Block]()), None, iter(list[Frame]())
    with ExitStack() as stack:
        for name in signals:
            file = file_with(path, name) if signals[1:] else path
            try:
                if name == Audio.name:
                    sound = stack.enter_context(open_sound(file, raw))
                    require_fit(sound.rate, sound.channels, card)
                    samples = sound.blocks(round(_BLOCK_SECONDS * sound.rate))
                    if card.channels < sound.channels:
                        samples = _with_stimulus(samples, sound.rate, card)
                    blocks = _timed(samples, sound.rate)
                    echo = EchoSegmenter(Audio.of(card), sound.rate, card.take.seconds)
                else:
                    from lipcmd_collect.models.continuous.lips import LipSegmenter

                    frames = _frames(file)
                    frames, lips = chain([next(frames)], frames), LipSegmenter(card)
            except UnusableFileError as error:
                errors[name] = error
        yield from _read(StreamListener(recognizer, echo, lips, notice), card, blocks, frames)
    if echo and not echo.found:
        errors[Audio.name] = UnusableFileError(_why_unheard(echo, card, sound.lossy_codec))
    if lips and lips.face_seen is None:
        errors[Video.name] = UnusableFileError("No face is seen in it.")
    if len(errors) == len(signals):
        raise errors.get(signal_of(path) or "", errors[signals[0]])


def as_one_word(
    recognizer: "Recognizer", path: Path, signals: Sequence[str], raw: RawFormat | None
) -> tuple["Answer", Verdict, list[str]]:
    """With the signals that were read. A word among other movements is not the file's one word."""
    try:
        held, verdict = recognizer.read(path, signals, raw)
    except TooLongError as error:
        raise UnusableFileError(error.cause, _USE_CONTINUOUS) from None
    card, answer, found = recognizer.card, recognizer.answer(held, verdict), []
    sound = held.get(Audio.name)
    seconds = held[Video.name].times[-1] if sound is None else sound.shape[1] / card.sample_rate
    if seconds > card.take.seconds:
        with suppress(UnusableFileError):  # It has no clean moment to judge stillness by.
            found = list(in_file(recognizer, path, [*held], lambda _: None, raw))
    several = found[1:] and found[-1][0].end - found[0][0].start > card.take.seconds
    if several and (answer.known or any(each.known for _, each in found)):
        cause = f"It holds {len(found)} separate movements, not one word."
        raise UnusableFileError(cause, _USE_CONTINUOUS)
    return answer, verdict, [*held]


def _read(
    listener: StreamListener, card: ModelCard, blocks: Iterator[Block], frames: Iterator[Frame]
) -> Iterator[NamedSegment]:
    """The sound runs ahead, so that it is known whether the echo or the lips will find a word."""
    errors: list[UnusableFileError] = []

    def as_far_as_it_goes(parts: Iterator[T]) -> Iterator[T]:
        try:
            yield from parts
        except UnusableFileError as error:  # It is cut short. What it holds until then counts.
            errors.append(error)

    def hear() -> Iterator[float]:
        for block in as_far_as_it_goes(blocks):
            yield block.time - SEARCH_SECONDS
            listener.hear(block)
        listener.finish_hearing()

    def see() -> Iterator[float]:
        from lipcmd_collect.signals.video.observation import Observer

        observer = Observer(Video.of(card))
        for frame in as_far_as_it_goes(frames):
            yield frame.time
            listener.see(frame, observer.observe(frame))

    # Each says when its next step is due, and takes that step when it is asked again.
    for _ in heapq.merge(hear(), see() if listener.lips else ()):
        yield from listener.results()
    yield from listener.finish()
    if errors:
        raise errors[0]


def _frames(path: Path) -> Iterator[Frame]:
    from lipcmd_collect.signals.video.media_file import MediaError, decode_frames

    if signal_of(path) == Audio.name:
        raise UnusableFileError("It holds only sound, and the model reads video.")
    frame = None
    try:
        for frame in decode_frames(path):
            yield Frame(frame.picture(), frame.time)
    except MediaError as error:
        raise UnusableFileError(f"It {error.problem}", error.remedy) from None
    if not frame:
        raise UnusableFileError(_TOO_SHORT)


def _timed(blocks: Iterable[Samples], rate: int) -> Iterator[Block]:
    frames = 0
    for samples in blocks:
        yield Block(samples, frames / rate)
        frames += samples.shape[1]


def _with_stimulus(blocks: Iterator[Samples], rate: int, card: ModelCard) -> Iterator[Samples]:
    """The channel that `import` would choose, once any has the stimulus."""
    number, found = 1, False
    for block in blocks:
        if not found:
            block = np.hstack([block, *islice(blocks, round(SEARCH_SECONDS / _BLOCK_SECONDS))])
            if block.shape[1] >= _BLOCK_SECONDS * rate:
                number, verdict = check_channel(finite(block), rate, card.stimulus, None)
                found = {"no_tone", "silence"}.isdisjoint(verdict.reasons)
        yield block[number - 1 : number]


def _why_unheard(echo: EchoSegmenter, card: ModelCard, lossy_codec: str = "") -> str:
    return echo.failure.cause(Audio.of(card), lossy_codec) if echo.failure else _TOO_SHORT
