"""Naming the word in a take, with an exported model. It needs onnxruntime, and no PyTorch."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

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
from lipcmd_collect.names import counted
from lipcmd_collect.signals.acoustic.carrier import is_alone
from lipcmd_collect.signals.acoustic.identify import identify
from lipcmd_collect.signals.acoustic.inputs import one_take
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import FLAGS, Verdict
from lipcmd_collect.study.importing.decoding import MIN_SECONDS, UnusableFileError, read_channels
from lipcmd_collect.study.importing.description import Description, contradicts, is_only
from lipcmd_collect.study.importing.sound_file import check_channel, check_recording

TOP = 3
MAX_MODEL_BYTES = 1_000_000_000  # VGG16, the largest, is 280 MB.
_SILENT = 4  # Of onnxruntime's log levels: our own message says what is wrong.


class NoMovementError(DataError):
    """The samples hold the stimulus, and no word."""


class Candidate(NamedTuple):
    word: str
    probability: float


class Recognizer:
    """`path` is a model's folder or its ONNX file. With no `threads`, every core is used."""

    def __init__(self, path: str | os.PathLike[str], threads: int = 0) -> None:
        path = Path(path)
        self.path = path / MODEL_FILE if path.is_dir() else path
        self._session = _open(self.path, threads)
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "")
        self.card = card = parse(ModelCard, text, self.path)
        require_same_settings(card, self.path)
        tensors = [*self._session.get_inputs(), *self._session.get_outputs()]
        found = [(each.name, *each.shape[1:]) for each in tensors]
        parts = zip(card.input.names, card.input.shapes, strict=True)
        if found != [
            *((name, *shape) for name, shape in parts),
            ("probabilities", len(card.words)),
        ]:
            raise not_a_model(self.path)

    def read(self, path: Path) -> tuple[Samples, Verdict]:
        """A file's samples at the model's rate, and the verdict on them."""
        if not path.is_file():
            raise UnusableFileError(
                "It holds no WAV file." if path.is_dir() else "There is no such file."
            )
        channels, rate = read_channels(path)
        card = self.card
        if not card.stimulus.fits(rate):
            raise UnusableFileError(f"Its rate of {rate} Hz cannot carry the {card.stimulus}.")
        if card.channels not in (1, len(channels)):
            has = counted(len(channels), "channel")
            raise UnusableFileError(f"It has {has}, and the model reads {card.channels}.")
        if card.channels < len(channels):
            channels = channels[check_channel(channels, rate, card.stimulus, None)[0] - 1][None]
        verdict = check_recording(channels, rate, card.stimulus)
        if cause := _unreadable(channels, rate, card.stimulus, verdict):
            raise UnusableFileError(cause)
        flagged = Verdict((), (*verdict.reasons, *verdict.flags), verdict.figures, imported=True)
        return resample(channels, rate, card.sample_rate), flagged

    def candidates(self, samples: Samples, verdict: Verdict) -> list[Candidate]:
        """As `recognize`, for a file or a take that has been checked. Empty if it holds no word."""
        return self._ranked(self._run(samples), TOP) if verdict.accepted and moves(verdict) else []

    def probabilities(self, samples: ArrayLike, rate: int | None = None) -> Samples:
        """For each of `card.words`, from (channels, frames) at `rate`, by default the model's.

        It raises NoMovementError for still samples, and another LipcmdError for unusable ones.
        """
        rate = self.card.sample_rate if rate is None else int(rate)
        take = one_take(samples, self.card.channels)
        if not moves(self._check(take, rate)):
            raise NoMovementError(*FLAGS["no_movement"])
        return self._run(resample(take, rate, self.card.sample_rate))

    def recognize(
        self, samples: ArrayLike, top: int = TOP, rate: int | None = None
    ) -> list[Candidate]:
        """The likeliest words of `probabilities`, best first."""
        return self._ranked(self.probabilities(samples, rate), top)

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
        if cause := _unreadable(samples, rate, stimulus, verdict):
            raise DataError(
                f"Read at {rate} Hz, this recording is unusable. {cause}",
                f"Give the samples' true rate, as in rate=48000, or record the model's {stimulus} "
                "on every channel.",
            )
        return verdict

    def _run(self, samples: Samples) -> Samples:
        reads = self.card.input
        parts = zip(reads.names, reads.extract({"audio": samples}) or (), strict=True)
        found: Samples = self._session.run(None, {name: each[None] for name, each in parts})[0][0]
        return found

    def _ranked(self, found: Samples, top: int) -> list[Candidate]:
        return [Candidate(self.card.words[at], float(found[at])) for at in np.argsort(-found)[:top]]


def _unreadable(samples: Samples, rate: int, stimulus: Stimulus, verdict: Verdict) -> str | None:
    """Why a model cannot read them. A clip or a gap is no reason."""
    for reason in ("non_finite", "silence"):
        if reason in verdict.reasons:
            return replace(verdict, imported=True).advice_on(reason)
    low, high = stimulus.band_hz
    unheard = "no_tone" in verdict.reasons
    if low == high and not unheard and is_alone(samples[0], rate, low):
        return None
    cause = f"It holds no {stimulus}, whose echo the model reads."
    if (heard := identify(samples, rate)) and _is_another(heard, stimulus, unheard=unheard):
        return f"{cause} It holds {Description(heard, rate, len(samples)).summary}."
    if unheard:
        return _of("Channel", verdict.numbers_with("no_tone"), cause)
    if "no_speaker" in verdict.reasons:
        return _of("Speaker", verdict.numbers_with("no_speaker"), "It is not heard.")
    return None


def _is_another(heard: Stimulus, played: Stimulus, *, unheard: bool) -> bool:
    """Tones can be read among other tones, and without a few. A sweep must have its shape."""
    if isinstance(heard, Tones) and isinstance(played, Tones) and played.frequencies_hz[1:]:
        found = [is_only(Tones((hz,)), heard) for hz in played.frequencies_hz]
        return 2 * sum(found) <= len(found)
    if unheard or isinstance(played, Periodic):
        return not is_only(heard, played)
    return contradicts(heard, played)


def _of(part: str, numbers: list[int], cause: str) -> str:
    return f"{part} {numbers[0]}: {cause[0].lower()}{cause[1:]}" if numbers else cause


def moves(verdict: Verdict) -> bool:
    """Not by the flag, which a file with a fault is never given."""
    return "movement_db" in verdict.figures


def _open(path: Path, threads: int) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise UsageError(
            f"There is no model at {path}.",
            "Give --model a folder that `train` wrote. If it was stopped, run it again to finish.",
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


def sound_files(typed: Sequence[Path], study: Path) -> list[Path]:
    """A folder stands for its WAV files. One with none stays, to be refused in its turn."""
    # The manifest's paths are relative to the study.
    paths = [
        study / path if (study / path).exists() and not path.exists() else path for path in typed
    ]
    inside = (sorted(path.rglob("[!.]*.[wW][aA][vV]")) if path.is_dir() else [] for path in paths)
    return [file for path, found in zip(paths, inside, strict=True) for file in found or [path]]
