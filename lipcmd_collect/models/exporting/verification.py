"""Before an export is written, it must answer as the `Recognizer` does on simulated takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnxruntime

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DataError
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.importing.sound_file import check_recording

TOLERANCE = 1e-3  # Of each probability.
_HEARD_DBFS = -20
_WHINE_BELOW_HZ, _WHINE_AMPLITUDE = 700, 0.002


def verify(exported: bytes, recognizer: Recognizer) -> None:
    card, options = recognizer.card, onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    session = onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    for name, samples in _takes(card):
        (found,), (known,) = session.run(["probabilities", "known"], {"samples": samples[None]})
        # As for a file, a clip or a gap is no reason to give no word.
        verdict = Verdict(figures=check_recording(samples, card.sample_rate, card.stimulus).figures)
        answer = recognizer.answer({Audio.name: samples}, verdict)
        errors = [abs(found[card.words.index(word)] - p) for word, p in answer.candidates]
        if known != answer.known or not np.max(errors, initial=0) <= TOLERANCE:
            raise DataError(
                f"The export of {recognizer.path} would answer otherwise than `recognize` on "
                f"{name}, so nothing was written.",
                "Use `recognize` for this model, and report this with its protocol.",
            )


def _takes(card: ModelCard) -> Iterator[tuple[str, Samples]]:
    usual = Room(card.sample_rate, card.stimulus.speakers, card.channels, slope_db_per_khz=0)
    # However faint or high the stimulus, it is heard: no word would leave nothing to compare.
    usual = replace(usual, gain_db=_HEARD_DBFS - card.stimulus.level_dbfs)
    whine = (card.stimulus.band_hz[0] - _WHINE_BELOW_HZ, _WHINE_AMPLITUDE)
    rooms = {
        "a simulated word": usual,
        "a simulated word with drift and a whine": replace(usual, clock_ppm=40, tones=(whine,)),
        "a long simulated take": replace(usual, take_seconds=4),
        "simulated stillness": replace(usual, echo_db=-np.inf),
        "simulated noise without the stimulus": replace(usual, gain_db=-np.inf),
    }
    for at, (name, room) in enumerate(rooms.items()):
        yield name, simulated_take(Audio.of(card), room, card.words[at % len(card.words)])


def simulated_take(audio: Audio, room: Room, word: str) -> Samples:
    device = Simulator(room)
    device.loop(audio.stimulus.loop(audio.rate))
    device.capture(audio.rate // 7)  # The latency, and then some of a period.
    device.on_prompt("export", word, {})
    device.capture(audio.rate // 7)  # Where the beep would be.
    return device.capture(round(room.take_seconds * audio.rate)).samples
