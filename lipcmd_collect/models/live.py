"""Naming words live. The takes are cut and checked as a session's are, and never stored."""

from collections.abc import AsyncIterator
from functools import partial
from itertools import count
from typing import NamedTuple

from lipcmd_collect.models.recognizer import Candidate, Recognizer
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.verdict import Verdict

MAX_STILL = 10  # Takes in a row: nobody is there, and the tone should not play to an empty room.
_REST_SECONDS = 1.0  # Between takes: time to read the last word.


class LiveResult(NamedTuple):
    number: int
    verdict: Verdict
    candidates: list[Candidate]  # Empty for a take that was rejected, or in which nothing moved.
    mouthed: str | None  # By the simulator.
    abandoned: bool  # Nothing has moved for so long that this is the last.


async def recognize_live(
    recognizer: Recognizer, capture: Capture, takes: int | None
) -> AsyncIterator[LiveResult]:
    """The simulator mouths each of the model's words in turn, by default once."""
    device, words, still = capture.device, recognizer.card.words, 0
    takes = takes or (len(words) if device.simulated else None)
    for number in range(1, takes + 1) if takes else count(1):
        word = words[(number - 1) % len(words)]
        tracks, verdict, error, _ = await capture.take(
            _REST_SECONDS, partial(device.on_prompt, "sim01", word, {})
        )
        if error:
            raise error
        still = still + 1 if "no_movement" in verdict.flags else 0
        audio = tracks.get(Audio.name)
        candidates = recognizer.candidates(audio.samples[0], verdict) if audio else []
        yield LiveResult(
            number, verdict, candidates, word if device.simulated else None, still == MAX_STILL
        )
        if still == MAX_STILL:
            return
