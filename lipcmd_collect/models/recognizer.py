"""Naming the word in a take, with an exported model. It needs onnxruntime, and no PyTorch."""

import os
from collections.abc import Sequence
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
from lipcmd_collect.signals.acoustic.carrier import find_carrier
from lipcmd_collect.signals.acoustic.doppler import one_channel
from lipcmd_collect.signals.acoustic.inputs import INPUTS, SHAPES
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import FILE_ADVICE, FLAGS, Verdict
from lipcmd_collect.study.importing.sound_file import (
    MIN_SECONDS,
    UnusableFileError,
    check_channel,
    read_sound,
)

TOP = 3
MAX_MODEL_BYTES = 1_000_000_000  # VGG16, the largest, is 280 MB.
_SILENT = 4  # Of onnxruntime's log levels: our own message says what is wrong.


class NoMovementError(DataError):
    """The samples hold the tone, and no word."""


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
        if found != [("features", *SHAPES[card.features]), ("probabilities", len(card.words))]:
            raise not_a_model(self.path)

    def read(self, path: Path) -> tuple[Samples, Verdict]:
        """A file's samples at the model's rate, and the verdict on them."""
        if not path.is_file():
            raise UnusableFileError(
                "It holds no WAV file." if path.is_dir() else "There is no such file."
            )
        sound = read_sound(path, self.card.protocol, None, keep_faulty=True)
        if "no_tone" in sound.verdict.flags:
            raise UnusableFileError(
                f"It holds no {self.card.stimulus}, whose echo the model reads."
            )
        return sound.samples[0], sound.verdict

    def candidates(self, samples: Samples, verdict: Verdict) -> list[Candidate]:
        """As `recognize`, for a file or a take that has been checked. Empty if it holds no word."""
        return self._ranked(self._run(samples), TOP) if verdict.accepted and moves(verdict) else []

    def probabilities(self, samples: ArrayLike, rate: int | None = None) -> Samples:
        """For each of `card.words`, from mono samples at `rate`, by default the model's.

        It raises NoMovementError for still samples, and another LipcmdError for unusable ones.
        """
        rate = self.card.sample_rate if rate is None else int(rate)
        if not moves(self._check(mono := one_channel(samples), rate)):
            raise NoMovementError(*FLAGS["no_movement"])
        return self._run(resample(mono, rate, self.card.sample_rate))

    def recognize(
        self, samples: ArrayLike, top: int = TOP, rate: int | None = None
    ) -> list[Candidate]:
        """The likeliest words of `probabilities`, best first."""
        return self._ranked(self.probabilities(samples, rate), top)

    def _check(self, samples: Samples, rate: int) -> Verdict:
        """As a file is checked."""
        stimulus = self.card.protocol.stimulus
        if not stimulus.fits(rate):
            raise UsageError(
                f"A rate of {rate} Hz cannot carry the model's {stimulus}.",
                f"Give the samples' true rate, or record at {self.card.sample_rate} Hz.",
            )
        if len(samples) < MIN_SECONDS * rate:
            raise UsageError(
                f"{len(samples)} samples are under {MIN_SECONDS} s, too short for a word.",
                "Give the whole of one word.",
            )
        _, verdict = check_channel(samples[None], rate, stimulus, None)
        remedy = f"Record while a speaker plays the model's {stimulus}."
        if verdict.reasons in (("non_finite",), ("silence",)):
            raise DataError(
                f"This recording is unusable. {FILE_ADVICE[verdict.reasons[0]]}", remedy
            )
        if "no_tone" not in verdict.reasons:
            return verdict
        cause = f"Read at {rate} Hz, the samples hold no {stimulus}."
        if (other_hz := find_carrier(samples, rate)) not in (None, stimulus.carrier_hz):
            cause += f" They have one at {other_hz} Hz."
            remedy = (
                f"Give their true rate, as in rate=48000, or record with the model's {stimulus}."
            )
        raise DataError(cause, remedy)

    def _run(self, samples: Samples) -> Samples:
        inputs = INPUTS[self.card.features](samples[None], self.card.protocol.audio)
        found: Samples = self._session.run(None, {"features": inputs[None]})[0][0]
        return found

    def _ranked(self, found: Samples, top: int) -> list[Candidate]:
        return [Candidate(self.card.words[at], float(found[at])) for at in np.argsort(-found)[:top]]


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
