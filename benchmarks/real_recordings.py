"""The checks on real recordings of movement: `python -m benchmarks.real_recordings FOLDER`.

The files must hold the tone and no dropout. Moving and still stretches are picked by a plain
spectrogram that shares no code with the checks, and each is then judged as a take of its own.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from lipcmd_collect.signals.acoustic.channel import MeasuredChannel
from lipcmd_collect.signals.acoustic.checks import check_baseline, check_take
from lipcmd_collect.signals.acoustic.stimulus import Tones

STRETCH_SECONDS = 0.3
CLEAR_DB = 10  # Between a file's stillest and liveliest stretch, for the two to count as such.


def side_band_db(samples, rate, carrier_hz):
    """The energy 2 to 40 Hz from the carrier, in frames of 0.2 s every 10 ms."""
    mixed = samples * np.exp(-2j * np.pi * carrier_hz * np.arange(len(samples)) / rate)
    slow = signal.resample_poly(mixed, 1, rate // 100, padtype="mean")
    frames = np.lib.stride_tricks.sliding_window_view(slow, 20)
    window = signal.windows.hann(20, sym=False)
    means = frames @ window / window.sum()
    power = np.abs(np.fft.fft((frames - means[:, None]) * window, 100) / window.sum()) ** 2
    offsets = np.abs(np.fft.fftfreq(100, 0.01))
    band = power[:, (offsets >= 2) & (offsets <= 40)].sum(axis=1) / 7.5
    return 10 * np.log10(band / np.median(np.abs(means)) ** 2)


def stretches(samples, rate, side_db):
    """The stillest and the liveliest stretch, and how far apart their peaks are."""
    peaks = np.lib.stride_tricks.sliding_window_view(side_db, 11).max(axis=1)
    still, lively = (int(at) * rate // 100 for at in (peaks.argmin(), peaks.argmax()))
    frames = round(STRETCH_SECONDS * rate)
    return samples[still:][:frames], samples[lively:][:frames], np.ptp(peaks)


def check(samples, rate, carrier_hz, side_db, rng):
    verdict = check_take(samples, rate, Tones((carrier_hz,)))
    found = {
        "The tone is found": "no_tone" not in verdict.reasons,
        "Movement is not taken for a dropout": "gap" not in verdict.reasons,
        "Movement is found in the whole file": "movement_db" in verdict.figures,
        "No voice is heard": "voice" not in verdict.flags,
    }
    still, lively, apart_db = stretches(samples, rate, side_db)
    if apart_db >= CLEAR_DB:
        _, baseline = check_baseline(still, rate, Tones((carrier_hz,)))
        flags = [
            check_take(part, rate, Tones((carrier_hz,)), (), baseline).flags
            for part in (still, lively)
        ]
        found["The stillest stretch is still"] = "no_movement" in flags[0]
        found["The liveliest stretch moves"] = "no_movement" not in flags[1]
    at = rng.integers(rate // 10, len(samples) - rate // 10)
    holed = np.concatenate([samples[:at], np.zeros(rate // 100, np.float32), samples[at:]])
    skipped = np.delete(samples, slice(at, at + round(rate / carrier_hz * 100.5)))
    found["An added hole of 10 ms is caught"] = (
        "gap" in check_take(holed, rate, Tones((carrier_hz,))).reasons
    )
    found["An added drop of 5 ms is caught"] = (
        "gap" in check_take(skipped, rate, Tones((carrier_hz,))).reasons
    )
    return verdict, found


def draw(files, path):
    from matplotlib.figure import Figure

    rows = -(-len(files) // 3)
    figure = Figure(figsize=(15, 1.6 * rows), layout="constrained")
    for axes, (name, side_db, verdict) in zip(figure.subplots(rows, 3).flat, files, strict=False):
        figures = verdict.figures
        axes.plot(0.1 + np.arange(len(side_db)) / 100, side_db)
        if "movement_db" in figures:
            span = figures["movement_start_seconds"], figures["movement_end_seconds"]
            axes.axvspan(*span, alpha=0.2)
        axes.axhline(figures.get("rest_db", 0), color="grey")
        axes.set_title(f"{name}: {', '.join(verdict.reasons + verdict.flags)}", fontsize=9)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--carrier", type=int, default=20000, metavar="HZ")
    parser.add_argument("--picture", type=Path, metavar="PNG", help="Draw every file's verdict.")
    parser.add_argument(
        "--tone", type=float, metavar="HZ", help="Add one as strong as the carrier."
    )
    asked = parser.parse_args()
    right, tried, files, rng = Counter(), Counter(), [], np.random.default_rng(0)
    for path in sorted(asked.folder.rglob("*.wav")):
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        side_db = side_band_db(samples[:, 0], rate, asked.carrier)
        samples = samples[:, 0].copy()
        if asked.tone:
            size = MeasuredChannel(samples, rate, Tones((asked.carrier,))).amplitude
            samples += size * np.sin(2 * np.pi * asked.tone / rate * np.arange(len(samples)))
        verdict, found = check(samples, rate, asked.carrier, side_db, rng)
        files.append((path.stem, side_db, verdict))
        tried.update(found.keys())
        right.update(name for name, holds in found.items() if holds)
        if missed := [name for name, holds in found.items() if not holds]:
            print(f"{path.name} fails: {'; '.join(missed)}")
    print("\n| Real recordings | Files | Of |\n| --- | --- | --- |")
    for name, count in tried.items():
        print(f"| {name} | {right[name]} | {count} |")
    if asked.picture:
        draw(files, asked.picture)


if __name__ == "__main__":
    main()
