"""Protocol settings for a random stimulus of each kind."""

from base64 import b64encode

import numpy as np


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(*np.log([low, high])))


def tones(rng, rate, speakers):
    """2 to 15, evenly spaced or not, from 150 Hz apart."""
    count = int(rng.integers(2, 16))
    spacing = _log_uniform(rng, 150, 4500 / (count - 1) / 1.3)
    steps = np.ceil(spacing * (1 + rng.choice([0, 0.3]) * rng.random(count - 1)))
    lowest = rng.integers(16400, 21001 - steps.sum())
    return {"tone": {"frequency_hz": [int(hz) for hz in lowest + np.cumsum([0, *steps])]}}


def sweeps(rng, rate, speakers):
    """Periods of 5 to 100 ms, up or down. A quarter are half silence."""
    period = round(_log_uniform(rng, 0.005, 0.1) * rate)
    frames = period // 2 if rng.random() < 0.25 and period > rate // 100 else period
    width = int(rng.uniform(1700, 4500 / speakers))
    lowest = int(rng.integers(16400, 21001 - speakers * width))
    bands = [(lowest + n * width, lowest + (n + 1) * width) for n in range(speakers)]
    return {
        "sweep": [
            {"from_hz": a, "to_hz": b, "period_frames": period, "sweep_frames": frames}
            for a, b in (band[:: rng.choice([1, -1])] for band in bands)
        ]
    }


def waveform(rng, rate, speakers):
    """Zadoff-Chu codes or random phases, all in one band, with periods of 1 to 40 ms.

    Codes that share a band need 8 ms to be told apart.
    """
    period = round(_log_uniform(rng, 0.001 if speakers == 1 else 0.008, 0.04) * rate)
    bins = np.arange(int(17000 * period / rate) + 1, int(21000 * period / rate))
    at, spectrum = np.arange(len(bins)), np.zeros((speakers, period // 2 + 1), complex)
    chirped = rng.random() < 0.5
    for row, root in zip(spectrum, (1, -1), strict=False):
        turns = root * at * (at + len(at) % 2) / len(at) / 2 if chirped else rng.random(len(at))
        row[bins] = np.exp(2j * np.pi * turns)
    data = np.fft.irfft(spectrum, period).astype("<f4").tobytes()
    return {"waveform": {"period_frames": period, "samples": b64encode(data).decode()}}


RANDOM_STIMULI = {"tone": None, "tones": tones, "sweeps": sweeps, "waveform": waveform}
