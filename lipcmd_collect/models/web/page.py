"""The files of the page, apart from the model and the runtime."""

import json
import math
from base64 import b64encode
from importlib.resources import files
from typing import Any

import numpy as np

from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.devices.phone.messages import PlayMode, Welcome
from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS, resample, survives
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.importing.decoding import MIN_SECONDS

INDEX_FILE = "index.html"
SETTINGS_FILE = "page.json"
RATES = (44100, 48000, 88200, 96000, 192000)  # At which a browser may run, beside the model's own.
_SHARED = ("audio.js", "cue.js", "microphone.js", "page.js", "phone.css", "style.css", "worklet.js")
_SPARE_SECONDS = 2.5  # A hold may be so much longer than the model's takes.
_FROZEN_SECONDS = 20  # The sound stops if the page is busy for so long, as no model should be.
_MIN_TAP = 1e-7  # Of the resampler's filter. What is smaller adds up to less than 16 bits show.


def page_files(card: ModelCard, channels: ChannelMap) -> dict[str, bytes]:
    """By name. The audio code and the look are those of the recorder's phone page."""
    shared, own = files("lipcmd_collect.recorder.server") / "static", files(__package__) / "static"
    sources = [*(shared / name for name in _SHARED), *own.iterdir()]
    found = {file.name: file.read_bytes() for file in sources if not file.name.startswith(".")}
    return found | {SETTINGS_FILE: json.dumps(_settings(card, channels)).encode()}


def _settings(card: ModelCard, channels: ChannelMap) -> dict[str, Any]:
    stimulus, own = card.stimulus, card.sample_rate
    rates = [r for r in {own, *RATES} if stimulus.fits(r) and survives(stimulus.band_hz[1], r, own)]
    return {
        "words": card.words,
        "simulated": card.simulated,
        "sample_rate": own,
        "min_seconds": MIN_SECONDS,
        "max_seconds": card.take.seconds + _SPARE_SECONDS,
        "welcome": Welcome.of(channels, _FROZEN_SECONDS).model_dump(),
        "rates": {rate: _at_rate(card, rate) for rate in sorted(rates)},
    }


def _at_rate(card: ModelCard, rate: int) -> dict[str, Any]:
    loop, taps = card.stimulus.loop(rate), resampling_filter(rate, card.sample_rate)
    (sound,) = (PlayMode.LOOP_EACH if len(loop) > 1 else PlayMode.LOOP).pack(loop, loop.size)
    return {
        "loop": b64encode(sound).decode(),
        "up": len(taps),
        "down": rate * len(taps) // card.sample_rate,
        "taps": b64encode(taps.astype("<f4").tobytes()).decode(),
    }


def resampling_filter(rate: int, new_rate: int) -> Samples:
    """What `resample` does, as measured from its answers to impulses: (up, width).

    The rates are as `down` to `up`. Output `n` is row `n % up` times the inputs from
    `n * down // up` on, which is that of `resample` but for a fixed delay.
    """
    if rate == new_rate:
        return np.ones((1, 1), np.float32)
    up, down = (each // math.gcd(rate, new_rate) for each in (new_rate, rate))
    reach = math.ceil(CONTEXT_SECONDS * rate / down) * down
    impulses = np.zeros((down, 2 * reach + 2 * down), np.float32)
    impulses[:, reach : reach + down] = np.eye(down)
    answers = np.concatenate([resample(each[None], rate, new_rate) for each in impulses])
    outputs = np.arange(up)[:, None]
    inputs = outputs * down // up + np.arange(-reach + down, reach - down + 1)
    periods, phases = np.divmod(inputs, down)
    taps: Samples = answers[phases, outputs + (reach // down - periods) * up]
    used = np.flatnonzero(np.abs(taps).max(axis=0) > _MIN_TAP)
    return taps[:, used[0] : used[-1] + 1]
