"""Reading and checking the files that a model is asked about, as `import` would."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.inputs.kinds import MouthInput
from lipcmd_collect.names import counted
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.carrier import is_alone
from lipcmd_collect.signals.acoustic.identify import identify
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.inputs import Mouth
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.decoding import DecodedSound, read_sound
from lipcmd_collect.study.importing.description import Description, contradicts, is_only
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.folder import is_frames, is_sound, is_video
from lipcmd_collect.study.importing.missing_stimulus import why_missing
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sound_file import check_channel, check_recording

if TYPE_CHECKING:
    from lipcmd_collect.signals.video.codec import Clip
    from lipcmd_collect.signals.video.mouth_clip import MouthClip

Held = dict[str, Any]  # By signal: (channels, frames) of audio at the model's rate, or a `Mouth`.

_NOUNS = {Audio.name: "WAV", Video.name: "video"}


def take_files(typed: Sequence[Path], study: Path, signals: Sequence[str]) -> list[Path]:
    """A folder stands for its takes. One with none stays, to be refused in its turn."""
    # The manifest's paths are relative to the study.
    paths = [
        study / path if (study / path).exists() and not path.exists() else path for path in typed
    ]
    inside = (_takes_in(path, signals) if path.is_dir() else [] for path in paths)
    return [file for path, found in zip(paths, inside, strict=True) for file in found or [path]]


def read_take(
    path: Path, card: ModelCard, signals: Sequence[str], raw: RawFormat | None = None
) -> tuple[Held, Verdict]:
    """Of two signals, each may be in a file of the same stem, and one that is usable is enough."""
    if not path.is_file():
        wanted = " or ".join(_NOUNS[name] for name in signals)
        raise UnusableFileError(
            f"It holds no {wanted} file." if path.is_dir() else "There is no such file."
        )
    held: Held = {}
    verdicts, errors = [], {}
    for name in signals:
        read = partial(_read_sound, raw=raw) if name == Audio.name else _read_video
        try:
            held[name], verdict = read(file_with(path, name) if signals[1:] else path, card)
            verdicts.append(verdict)
        except UnusableFileError as error:
            errors[name] = error
    if not held:
        raise errors.get(signal_of(path) or "", errors[signals[0]])
    return held, reduce(operator.or_, verdicts)


def mouth_of(clip: "Clip", card: ModelCard, video: Video) -> Mouth | None:
    """Cropped as a study's takes are. None if no face is seen."""
    from lipcmd_collect.signals.video.mouth_clip import MouthClip

    return _mouth(found, card) if (found := MouthClip.of(clip, video)) else None


def _mouth(found: "MouthClip", card: ModelCard) -> Mouth:
    return Mouth(found.crops(_video_part(card).crop), np.array(found.clip.times))


def _takes_in(folder: Path, signals: Sequence[str]) -> list[Path]:
    """A pair of files is named by its sound."""
    files = [path for path in sorted(folder.rglob("[!.]*")) if signal_of(path) in signals]
    heard = {path.with_suffix("") for path in files if signal_of(path) == Audio.name}
    return [p for p in files if signal_of(p) == Audio.name or p.with_suffix("") not in heard]


def signal_of(path: Path) -> str | None:
    if is_video(path.name) and not is_frames(path.name):
        return Video.name
    return Audio.name if is_sound(path.name) else None


def file_with(path: Path, signal: str) -> Path:
    """The file beside it that holds the signal, or else itself: a video may have its own sound."""
    same_stem = (path, *sorted(each for each in path.parent.iterdir() if each.stem == path.stem))
    return next((each for each in same_stem if signal_of(each) == signal), path)


def _video_part(card: ModelCard) -> MouthInput:
    return next(part for part in card.input.parts if isinstance(part, MouthInput))


def _read_video(path: Path, card: ModelCard) -> tuple[Mouth, Verdict]:
    from lipcmd_collect.signals.video.crops import CROP_SIZES
    from lipcmd_collect.signals.video.mouth_clip import MouthClip
    from lipcmd_collect.study.importing.video_file import cut_video

    if signal_of(path) == Audio.name:
        raise UnusableFileError("It holds only sound, and the model reads video.")
    video = Video.of(card)
    (cut,) = cut_video(path, [None], video, None)
    if isinstance(cut, UnusableFileError):
        raise cut
    if next(cut.clip.frames()).picture.size == CROP_SIZES["square"]:  # As a release has it.
        if _video_part(card).crop != "square" and not video.fixed_box:
            raise UnusableFileError(
                "It is a mouth crop, and the model finds the lips by the face.",
                "Give the whole video, or score the release with `bench`.",
            )
        video = Video(view="mouth")
    if not (found := MouthClip.of(cut.clip, video)):
        raise UnusableFileError(
            "No face is seen in it.", "The model reads a whole face, from the eyebrows to the chin."
        )
    if video.view == "mouth" and not video.box and _shows_face(found):
        raise UnusableFileError(
            "It shows a whole face, and the model reads a picture of only the mouth.",
            'Crop it as the model\'s takes were, or train under a protocol with view = "face".',
        )
    return _mouth(found, card), cut.check(video)


def _shows_face(found: "MouthClip") -> bool:
    """A model of the mouth must work where the face models cannot be loaded."""
    try:
        return found.find_face() == "whole"
    except LipcmdError:
        return False


def require_fit(rate: int, channels: int, card: ModelCard) -> None:
    if not card.stimulus.fits(rate):
        raise UnusableFileError(f"Its rate of {rate} Hz cannot carry the {card.stimulus}.")
    if card.channels not in (1, channels):
        has = counted(channels, "channel")
        raise UnusableFileError(f"It has {has}, and the model reads {card.channels}.")


def _read_sound(path: Path, card: ModelCard, raw: RawFormat | None) -> tuple[Samples, Verdict]:
    channels, rate, codec = read_sound(path, raw)
    require_fit(rate, len(channels), card)
    if card.channels < len(channels):
        channels = channels[check_channel(channels, rate, card.stimulus, None)[0] - 1][None]
    verdict = check_recording(channels, rate, card.stimulus)
    if cause := why_unreadable(channels, rate, card.stimulus, verdict, codec):
        raise UnusableFileError(cause)
    return resample(channels, rate, card.sample_rate), only_flagged(verdict)


def only_flagged(verdict: Verdict) -> Verdict:
    """A fault that a model can read past is no reason to refuse a recording."""
    return Verdict((), (*verdict.reasons, *verdict.flags), verdict.figures, imported=True)


def why_unreadable(
    samples: Samples, rate: int, stimulus: Stimulus, verdict: Verdict, lossy_codec: str = ""
) -> str | None:
    """Why a model cannot read them. A clip or a gap is no reason."""
    for reason in ("non_finite", "silence"):
        if reason in verdict.reasons:
            return replace(verdict, imported=True).advice_on(reason)
    unheard = "no_tone" in verdict.reasons
    if (hz := stimulus.one_tone_hz) and not unheard and is_alone(samples[0], rate, hz):
        return None
    cause = f"It holds no {stimulus}, whose echo the model reads."
    heard, sound = identify(samples, rate), DecodedSound(samples, rate, lossy_codec)
    on_all = unheard and not verdict.numbers_with("no_tone")
    if on_all and (why := why_missing(sound, stimulus, heard, verdict)):
        return str(why).strip()
    if heard and _is_another(heard, stimulus, unheard=unheard):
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
