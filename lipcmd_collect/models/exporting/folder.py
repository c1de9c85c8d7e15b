"""What `export` writes, and where it may."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import disk_errors, make_folder, write_durably
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.exporting.checks import min_frames
from lipcmd_collect.models.exporting.model import with_front_end
from lipcmd_collect.models.exporting.verification import verify
from lipcmd_collect.models.paths import MODEL_FILE, registered_export, require_out_folder
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.study.folder import is_study

FACTS_FILE = "model.json"
STIMULUS_FILE = "stimulus.wav"
_HOW_TO_PLAY = (
    "Loop this file with no gap, at its own rate, from before a recording starts until it ends. "
    "Play one channel on the speakers that the training takes were made with, or several on a "
    "speaker each, in order. Record with echo cancellation, noise suppression and automatic gain "
    "turned off."
)


def export_model(
    model: Path,
    out: Path,
    *,
    study: Path = Path(),
    audio_only: bool = False,
    reasons: bool = False,
    more_files: Callable[[], dict[str, bytes]] = dict,
) -> Path:
    """Write `out`/model.onnx, and give that path. A withdrawal in `study` will point to it.

    `audio_only` leaves out the video of a model that reads both signals. `reasons` adds the
    outputs `heard`, `moved` and `unbroken`, for a program that tells its user what went wrong.
    `more_files` gives others to write, by name, and is called only if the model can be exported.
    """
    recognizer = Recognizer(model)
    _require_audio(card := recognizer.card, audio_only=audio_only)
    _require_apart_from_models(require_out_folder(out), recognizer.path)
    network = onnx.load_model_from_string(recognizer.path.read_bytes())
    exported = with_front_end(network, card, reasons=reasons).SerializeToString()
    files = {STIMULUS_FILE: _stimulus(card), FACTS_FILE: _facts(card), MODEL_FILE: exported}
    files = more_files() | files
    with disk_errors(out):
        new = {name: data for name, data in files.items() if not _is_written(out / name, data)}
        verify(exported, recognizer)
        # A withdrawal meanwhile erases what is registered, so that must be nobody else's.
        shared = out.is_dir() and any(each.name not in files for each in out.iterdir())
        ours = out / MODEL_FILE if shared else out
        with registered_export(study, recognizer.path, ours):
            make_folder(out)
            for name, data in new.items():
                write_durably(out / name, data)
    return out / MODEL_FILE


def _require_audio(card: ModelCard, *, audio_only: bool) -> None:
    if not card.has_video or (card.has_audio and audio_only):
        return
    raise UsageError(
        f"{card.model} reads video, and an export cannot hold the tracker that finds the mouth.",
        "Add --signal audio to export what it reads of the sound alone."
        if card.has_audio
        else f"Use `lipcmd-collect recognize`, or give your own mouth crops to its {MODEL_FILE}, "
        "as docs/export.md describes.",
    )


def _require_apart_from_models(out: Path, model: Path) -> None:
    place = out.resolve()
    if place == model.resolve().parent:
        cause = "is the model's own folder"
    elif place.parent.name == "models" and is_study(place.parent.parent):
        cause = "would be taken for a trained model"
    else:
        return
    raise UsageError(f"{out} {cause}.", "Give --out a new folder, such as exported.")


def _is_written(path: Path, data: bytes) -> bool:
    """The same export may be made again. Nothing else is ever replaced."""
    if not os.path.lexists(path):
        return False
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return True
    raise UsageError(
        f"{path} is there already, and `export` replaces nothing.",
        "Give another --out, or delete the files of an earlier export.",
    )


def _stimulus(card: ModelCard) -> bytes:
    """Whole periods for at least a second, as some players stumble over a shorter loop."""
    loop = card.stimulus.loop(rate := card.sample_rate)
    return wav.encode(np.tile(loop, -(-rate // loop.shape[1])), rate)


def _facts(card: ModelCard) -> bytes:
    facts = {
        "model": card.model,
        "words": card.words,
        "sample_rate": card.sample_rate,
        "channels": card.channels,
        "min_frames": min_frames(Audio.of(card)),
        "simulated": card.simulated,
        "stimulus": {
            "file": STIMULUS_FILE,
            "description": str(card.stimulus),
            "speakers": card.stimulus.speakers,
            "how_to_play": _HOW_TO_PLAY,
        },
    }
    return (json.dumps(facts, ensure_ascii=False, indent=2) + "\n").encode()
