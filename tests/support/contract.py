"""What an accepted take must be, whichever end it came from. Measured without the product's DSP."""

import numpy as np
import soundfile
from scipy import signal

from lipcmd_collect.signals.acoustic.beep import beep


def envelope(samples, rate, frequency_hz, seconds=0.002):
    """The complex amplitude at one frequency, frame by frame."""
    window = signal.windows.blackmanharris(round(seconds * rate))
    mixed = samples * np.exp(-2j * np.pi * frequency_hz * np.arange(len(samples)) / rate)
    return 2 * signal.fftconvolve(mixed, window / window.sum(), "valid")


def assert_good_take(path, frames, rate=44100, carrier_hz=20000, swing_db=2.0):
    """The exact length, a steady tone, and no trace of the beep. Gives the tone's level."""
    info = soundfile.info(path)
    assert (info.channels, info.subtype, info.samplerate, info.frames) == (
        1,
        "PCM_16",
        rate,
        frames,
    )
    samples, _ = soundfile.read(path)
    tone = envelope(samples, rate, carrier_hz)
    level_db = 20 * np.log10(np.abs(tone))
    assert np.ptp(level_db) < swing_db
    assert np.abs(np.angle(tone[100:] / tone[:-100])).max() < 0.2
    # The beep is played 10 dB under the tone. Any third of it would show.
    for third in np.array_split(beep(rate) / np.abs(beep(rate)).max(), 3):
        trace = np.abs(signal.correlate(samples, third)).max() / (third @ third)
        assert 20 * np.log10(trace + 1e-12) < np.median(level_db) - 38
    return float(np.median(level_db))
