"""The words that a participant agrees to, and what a consent covers."""

import re
from collections.abc import Collection
from typing import get_args

from lipcmd_collect.errors import DataError, LipcmdError, UsageError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.names import normalise_text
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.records import Cover

COVERS: tuple[Cover, ...] = get_args(Cover)

_INAUDIBLE_HZ = 18000  # Many adults hear a lower tone.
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
You will {task} while a speaker plays a very high tone and a microphone records its \
echo. {who_hears} If it bothers you, say so and we will stop.

{sound} {other_signals}Nothing is stored between takes. Your takes are kept under a code, \
not your name.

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
    inaudible = protocol and protocol.stimulus.band_hz[0] >= _INAUDIBLE_HZ
    others = " and ".join(protocol.signals[1:] if protocol else ())
    published = f", with {' and '.join(map(_COVER_TEXT.__getitem__, covers))}." if covers else "."
    modes = protocol.speech_modes if protocol else ["silent"]
    silent = modes == ["silent"]
    if "voice" not in covers:
        published += (
            " Audible sound is removed first, and a take with a voice in it is left out."
            if silent
            else " Takes with your voice in them are published only if you agree to that too."
        )
    return _TEXT.format(
        task=" or ".join(_TASKS[mode] for mode in modes),
        sound="The microphone also picks up ordinary sound during each take, such as your voice if "
        "you speak."
        if silent
        else "The microphone also records your voice, and any other sound, during each take.",
        who_hears="Most adults cannot hear the tone, but some young people and pets can."
        if inaudible
        else "You may hear the tone, as may young people and pets nearby.",
        other_signals=f"Each take also records {others}. " if others else "",
        published=published,
    )
