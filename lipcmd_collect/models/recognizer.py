"""Naming the word in a take, with an exported model. It needs onnxruntime, and no PyTorch."""

import os
from collections.abc import Collection, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.card import (
    METADATA_KEY,
    ModelCard,
    not_a_model,
    parse,
    require_same_settings,
)
from lipcmd_collect.models.paths import MODEL_FILE
from lipcmd_collect.models.take_files import Held, only_flagged, read_take, why_unreadable
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.inputs import one_take
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import FLAGS, Verdict
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.decoding import MIN_SECONDS
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sound_file import check_recording

if TYPE_CHECKING:
    from lipcmd_collect.models.continuous.api import DeviceChoice, Source
    from lipcmd_collect.models.continuous.segment import StreamResult

TOP = 3
MAX_MODEL_BYTES = 1_000_000_000  # VGG16, the largest, is 280 MB.
_SILENT = 4  # Of onnxruntime's log levels: our own message says what is wrong.


class NoMovementError(DataError):
    """The samples hold the stimulus, and no word."""


class Candidate(NamedTuple):
    word: str
    probability: float


class Answer(NamedTuple):
    candidates: list[Candidate]  # Best first. Empty if the take was rejected, or nothing moved.
    known: bool  # The model takes it for one of its words.

    @property
    def word(self) -> str | None:
        return self.candidates[0].word if self.known else None


class Recognizer:
    """`path` is a model's folder or its ONNX file. With no `threads`, every core is used."""

    def __init__(self, path: str | os.PathLike[str], threads: int = 0) -> None:
        path = Path(path)
        self.path = path / MODEL_FILE if path.is_dir() else path
        self._session = _open(self.path, threads)
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "")
        self.card = card = parse(ModelCard, text, self.path)
        require_same_settings(card, self.path)
        if self._session.get_inputs()[0].name == "samples":
            raise UsageError(
                f"{self.path} is an export, which is for other programs.",
                "Give the trained model that it was exported from: its folder in models/.",
            )
        tensors = [*self._session.get_inputs(), *self._session.get_outputs()]
        found = [(each.name, *each.shape[1:]) for each in tensors]
        parts = zip(card.input.names, card.input.shapes, strict=True)
        wanted = [*((name, *shape) for name, shape in parts), ("probabilities", len(card.words))]
        if found not in (wanted, [*wanted, ("known",)]):
            raise not_a_model(self.path)

    def read(
        self,
        path: str | os.PathLike[str],
        signals: Sequence[str] = (),
        raw: RawFormat | None = None,
    ) -> tuple[Held, Verdict]:
        """What a file holds of the model's signals, or of only those named, and its verdict."""
        return read_take(Path(path), self.card, signals or self.card.signals, raw)

    def read_samples(self, samples: ArrayLike, rate: int | None = None) -> tuple[Held, Verdict]:
        """As `read`, from (channels, frames) at `rate`, by default the model's."""
        if not self.card.has_audio:
            raise UsageError(
                "This model reads video, not samples.",
                "Call `recognizer.answer(*recognizer.read(path))` with a video file.",
            )
        rate = self.card.sample_rate if rate is None else int(rate)
        verdict = self._check(take := one_take(samples, self.card.channels), rate)
        return {Audio.name: resample(take, rate, self.card.sample_rate)}, only_flagged(verdict)

    def answer(self, held: Held, verdict: Verdict) -> Answer:
        """For a file or a take that has been checked."""
        if not (held and verdict.accepted and _moves(held, verdict)):
            return Answer([], known=False)
        found, known = self._run(held)
        return Answer(self._ranked(found, TOP), known)

    def probabilities(self, samples: ArrayLike, rate: int | None = None) -> Samples:
        """For each of `card.words`, from (channels, frames) at `rate`, by default the model's.

        It raises NoMovementError for still samples, and another LipcmdError for unusable ones.
        """
        held, verdict = self.read_samples(samples, rate)
        if not _moves(held, verdict):
            raise NoMovementError(*FLAGS["no_movement"])
        return self._run(held)[0]

    def recognize(
        self, samples: ArrayLike, top: int = TOP, rate: int | None = None
    ) -> list[Candidate]:
        """The likeliest words of `probabilities`, best first, even if `answer` would name none."""
        return self._ranked(self.probabilities(samples, rate), top)

    def stream(
        self,
        source: "Source" = None,
        rate: int | None = None,
        *,
        audio: "DeviceChoice" = None,
        camera: "DeviceChoice" = None,
    ) -> "Generator[StreamResult, None, None]":
        """Each utterance as it ends: of a file, of blocks of samples at `rate`, or else live.

        `audio` and `camera` name the devices, as the command's options do.
        """
        from lipcmd_collect.models.continuous.api import stream

        return stream(self, source, rate, audio, camera)

    def _check(self, samples: Samples, rate: int) -> Verdict:
        """As a file is checked."""
        stimulus = self.card.stimulus
        if not stimulus.fits(rate):
            raise UsageError(
                f"A rate of {rate} Hz cannot carry the model's {stimulus}.",
                f"Give the samples' true rate, or record at {self.card.sample_rate} Hz.",
            )
        if samples.shape[1] < MIN_SECONDS * rate:
            raise UsageError(
                f"{samples.shape[1]} samples are under {MIN_SECONDS} s, too short for a word.",
                "Give the whole of one word.",
            )
        verdict = check_recording(samples, rate, stimulus)
        if cause := why_unreadable(samples, rate, stimulus, verdict):
            raise DataError(
                f"Read at {rate} Hz, this recording is unusable. {cause}",
                f"Give the samples' true rate, as in rate=48000, or record the model's {stimulus} "
                "on every channel.",
            )
        return verdict

    def _run(self, held: Held) -> tuple[Samples, bool]:
        """A model of format 1 has no limit, and knows everything."""
        reads = self.card.input
        parts = zip(reads.names, reads.extract(held) or (), strict=True)
        found, *known = self._session.run(None, {name: each[None] for name, each in parts})
        return found[0], all(each[0] for each in known)

    def _ranked(self, found: Samples, top: int) -> list[Candidate]:
        return [Candidate(self.card.words[at], float(found[at])) for at in np.argsort(-found)[:top]]


def _moves(signals: Collection[str], verdict: Verdict) -> bool:
    """Not by the flag, which a file with a fault is never given. Such a video has no figure."""
    seen = Video.name in signals and verdict.figures.get("lip_movement", 1) >= 1
    return seen or "movement_db" in verdict.figures


def _open(path: Path, threads: int) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise UsageError(
            f"There is no model at {path}.",
            "Give a folder that `train` wrote. If it was stopped, run it again to finish.",
        )
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise not_a_model(path)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _SILENT
    options.intra_op_num_threads = threads
    # Between words, spinning threads would hold the cores that live audio needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    data = path.read_bytes()
    try:
        return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    except Exception:  # Its errors have no base class of their own.
        raise not_a_model(path) from None
