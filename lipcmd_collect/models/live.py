"""Naming words live. The takes are cut and checked as a session's are."""

from collections.abc import AsyncIterator, Callable, Mapping
from itertools import count
from typing import NamedTuple

from lipcmd_collect.devices.phone.device import PhoneAwayError
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.live_screen import CHOICE_SECONDS, LiveScreen
from lipcmd_collect.models.recognizer import Answer, Recognizer
from lipcmd_collect.models.take_files import Held, mouth_of
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.signals.acoustic.utterances import hold_seconds
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.wire import Cue

MAX_STILL = 10  # Takes in a row: nobody is there, and the tone should not play to an empty room.
ABANDONED = f"Nothing moved in {MAX_STILL} takes, so recording is off."
_REST_SECONDS = 1.0  # Between takes: time to read the last word.
_WAIT_FOR_BEEP = Cue(look="ready", title="Get ready", detail="Wait for the beep.")


class LiveResult(NamedTuple):
    number: int
    verdict: Verdict
    answer: Answer
    mouthed: str | None  # By the simulator.
    abandoned: bool  # Nothing has moved for so long that this is the last.


async def check_setup(capture: Capture, ready: Cue = _WAIT_FOR_BEEP) -> None:
    """Switch the tone on, or raise why it cannot record. A phone that is away is waited for."""
    capture.device.show(Cue(title="Keep still", detail="Listening to the sound…"))
    while capture.phase != "ready":
        try:
            if error := (await capture.prepare()).error:
                raise error
        except PhoneAwayError:
            capture.detach()
    capture.device.show(ready)


async def recognize_live(
    recognizer: Recognizer,
    capture: Capture,
    takes: int | None,
    on_cue: Callable[[], None] = lambda: None,
    screen: LiveScreen | None = None,
) -> AsyncIterator[LiveResult]:
    """The simulator mouths each of the model's words in turn, by default once."""
    device, words, still = capture.device, recognizer.card.words, 0
    screen = screen or LiveScreen(capture, words)
    takes = takes or (len(words) if device.simulated else None)
    # Nobody knows which word is coming, so a take ends as one with the longest pauses would.
    ends_like = max(words, key=hold_seconds)
    for number in range(1, takes + 1) if takes else count(1):
        word = words[(number - 1) % len(words)]
        tracks, verdict, error, _ = take = await _take(capture, screen, ends_like, word, on_cue)
        if error:
            raise error
        still = still + 1 if "no_movement" in verdict.flags else 0
        held = _held(recognizer.card, tracks) if verdict.accepted else {}
        answer = recognizer.answer(held, verdict)
        result = LiveResult(
            number, verdict, answer, word if device.simulated else None, still == MAX_STILL
        )
        screen.show_answer(number, answer, take)
        yield result
        if result.abandoned:
            screen.show(Cue(look="fault", title="Stopped", detail=ABANDONED))
            return
    await screen.wait_for_taps()


def _held(card: ModelCard, tracks: Mapping[str, Track]) -> Held:
    held = {name: track.samples for name, track in tracks.items()}
    if (clip := held.pop(Video.name, None)) and (mouth := mouth_of(clip, card, Video.of(card))):
        held[Video.name] = mouth
    return held


async def _take(
    capture: Capture,
    screen: LiveScreen,
    ends_like: str,
    simulated_word: str,
    on_cue: Callable[[], None],
) -> CapturedTake:
    """A take that the phone leaves is made again once it is back."""

    def on_beep() -> None:
        for sensor in capture.sensors.values():
            sensor.device.on_prompt(
                "sim01", simulated_word, {}, seconds=sensor.protocol.take.seconds
            )
        on_cue()
        screen.show(Cue(look="speak", title="Mouth one word"))

    def put_off_beep() -> None:
        if capture.phase == "countdown":
            capture.record(CHOICE_SECONDS + _REST_SECONDS, on_beep, ends_like)

    screen.on_hold = put_off_beep
    while True:
        if capture.phase != "ready":
            await check_setup(capture)
        try:
            rest_seconds = _REST_SECONDS + (CHOICE_SECONDS if screen.offering else 0)
            return await capture.take(rest_seconds, on_beep, ends_like)
        except PhoneAwayError:
            capture.detach()
