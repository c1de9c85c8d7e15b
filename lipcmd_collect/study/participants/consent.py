"""The words that a participant agrees to, and what a consent covers."""

import re
from collections.abc import Collection
from typing import get_args

from lipcmd_collect.errors import DataError, LipcmdError, UsageError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.names import normalise_text
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.stimulus import Stimulus, Sweeps, Tones
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.records import Cover

COVERS: tuple[Cover, ...] = get_args(Cover)

_INAUDIBLE_HZ = 18000  # Many adults hear a lower sound.
_COVER_TEXT = {
    "voice": "your voice",
    "video": "video of your mouth",
    "face": "video of your whole face",
}
_TASKS = {
    "silent": "silently mouth words",
    "whispered": "whisper words",
    "voiced": "say words aloud",
}
_TEXT = """\
You will {task} while {set_up}

{stored} Nothing is stored between takes. Your takes are kept under a code, not your name.

You may agree to "record", for this lab's own use, or to "release", which lets the lab publish \
your takes under that code{published} You may stop or withdraw at any time, and your takes will \
be erased. Copies that others have already downloaded may be beyond recall."""


def parse_covers(typed: str) -> tuple[Cover, ...]:
    """From a list such as `voice, video`."""
    names = set(re.findall(r"[^\s,;|/+&]+", typed.casefold())) - {"and", "echo", "none", "-"}
    if unknown := names.difference(COVERS):
        raise UsageError(
            f'A consent cannot cover "{min(unknown)}".',
            f"List any of {', '.join(COVERS)}. Every consent covers the echo.",
        )
    return tuple(cover for cover in COVERS if cover in names)


def describe_consent(level: str | None, covers: Collection[Cover]) -> str:
    return f"{level} (covering {', '.join(['the echo', *covers])})" if covers else f"{level}"


def consent_text(study: Study, covers: Collection[Cover] = ()) -> str:
    """The study's own `consent.txt`, if its ethics board has supplied one."""
    if not (path := study.root / "consent.txt").exists():
        try:
            return built_in_text(study.protocol, covers)
        except LipcmdError:  # A consent is to the study, so it can be given with no protocol.
            return built_in_text(None, covers)
    if not normalise_text(text := read_text(path).strip()):
        raise DataError(
            f"{path} is empty, so nobody can agree to it.",
            "Write your consent text in it, or delete it to use the built-in text.",
        )
    return text


def built_in_text(protocol: Protocol | None, covers: Collection[Cover] = ()) -> str:
    modes = protocol.speech_modes if protocol else ["silent"]
    hears, silent = not protocol or protocol.has_audio, modes == ["silent"]
    set_up, stored = [], []
    published = f", with {' and '.join(map(_COVER_TEXT.__getitem__, covers))}." if covers else "."
    if hears:
        set_up.append(_echo_text(protocol))
        stored.append(_sound_text(protocol.channels if protocol else 1, silent=silent))
    if hears and "voice" not in covers:
        published += (
            " Audible sound is removed first, and a take with a voice in it is left out."
            if silent
            else " Takes with your voice in them are published only if you agree to that too."
        )
    if protocol and protocol.has_video:
        part = "mouth" if Video.of(protocol).view == "mouth" else "face"
        set_up.append(f"{'A' if hears else 'a'} camera films your {part}.")
        stored.append(
            "You are filmed only if you agree to video. The lab keeps the whole picture, from "
            f"which you may be recognised.{'' if hears else ' No sound is recorded.'}"
        )
        if "face" not in covers:
            published += " Only your mouth is shown, unless you agree to your whole face too."
    return _TEXT.format(
        task=" or ".join(_TASKS[mode] for mode in modes),
        set_up=" ".join(set_up),
        stored=" ".join(stored),
        published=published,
    )


def _echo_text(protocol: Protocol | None) -> str:
    microphones = protocol.channels if protocol else 1
    records = "a microphone records" if microphones == 1 else f"{microphones} microphones record"
    who_hears = (
        "Most adults cannot hear the sound, but some young people and pets can."
        if protocol and protocol.stimulus.band_hz[0] >= _INAUDIBLE_HZ
        else "You may hear the sound, as may young people and pets nearby."
    )
    plays = _what_plays(protocol.stimulus if protocol else None)
    stop = "If it bothers you, say so and we will stop."
    return f"{plays} and {records} the echo. {who_hears} {stop}"


def _sound_text(microphones: int, *, silent: bool) -> str:
    also = "The microphone also {}s" if microphones == 1 else "The microphones also {}"
    if silent:
        return (
            f"{also.format('pick')} up ordinary sound during each take, such as your voice if you "
            "speak."
        )
    return f"{also.format('record')} your voice, and any other sound, during each take."


def _what_plays(stimulus: Stimulus | None) -> str:
    if isinstance(stimulus, Tones):
        count = len(stimulus.frequencies_hz)
        sound = "a very high tone" if count == 1 else f"{count} very high tones at once"
    elif isinstance(stimulus, Sweeps):
        sound = "a very high chirp many times a second"
    else:
        sound = "a very high sound"
    speakers = stimulus.speakers if stimulus else 1
    return f"a speaker plays {sound}" if speakers == 1 else f"{speakers} speakers each play {sound}"
