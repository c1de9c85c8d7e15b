"""The Doppler map of a 2 s take on one thread, beside librosa and nnAudio at the same resolution.

Give a folder of recordings of a 20 kHz tone to check each against the definition too.
"""

import sys
import timeit
from pathlib import Path

import librosa
import numpy as np
import soundfile
import torch
from nnAudio.features import STFT
from threadpoolctl import threadpool_limits

from lipcmd_collect import doppler_map, signal_gradient
from tests.signals.acoustic.test_doppler import direct_map
from tests.support.studies import tone

RATE, CARRIER_HZ = 44100, 20000
WINDOW, HOP = RATE // 5, RATE // 100
ROW_HZ = 80 / 68
ROUNDS = 10


def with_librosa(samples):
    size = round(RATE / ROW_HZ)  # Its bins fall exactly on the rows.
    padded = np.pad(samples, ((size - WINDOW) // 2, (size - WINDOW + 1) // 2))
    spectra = librosa.stft(padded, n_fft=size, hop_length=HOP, win_length=WINDOW, center=False)
    lowest = round(CARRIER_HZ / ROW_HZ) - 34
    return np.abs(spectra[lowest : lowest + 68]) / (WINDOW / 2)


def nnaudio():
    """Its kernels are made once, and only for the 68 rows."""
    layer = STFT(
        n_fft=WINDOW,
        hop_length=HOP,
        freq_bins=68,
        freq_scale="linear",
        fmin=CARRIER_HZ - 40,
        fmax=CARRIER_HZ + 40,
        sr=RATE,
        center=False,
        output_format="Magnitude",
        verbose=False,
    )
    return lambda samples: layer(torch.from_numpy(samples))[0].numpy() / (WINDOW / 2)


def error(found, expected):
    return np.abs(found - expected).max() / expected.max()


def main():
    take = tone(2 * RATE) + tone(2 * RATE, RATE, CARRIER_HZ + 23, 0.01)
    expected, batch = direct_map(take, RATE, CARRIER_HZ), np.tile(take, (200, 1))
    rival = nnaudio()
    entries = {  # The job, the takes in it, and the ratio to reach.
        "doppler_map": (lambda: doppler_map(take, RATE), 1, ""),
        "doppler_map, batch of 200": (lambda: doppler_map(batch, RATE), len(batch), ""),
        "signal_gradient": (lambda: signal_gradient(take, RATE), 1, ""),
        "librosa.stft": (lambda: with_librosa(take), 1, "150x"),
        "nnAudio STFT": (lambda: rival(take), 1, "20x"),
    }
    # In turns, so that a busy moment costs every entry alike.
    turns = [
        [min(timeit.repeat(job, number=1, repeat=5)) / takes for job, takes, _ in entries.values()]
        for _ in range(ROUNDS)
    ]
    seconds = np.min(turns, axis=0)
    print("| Simulated 2 s take, one thread | ms a take | Ratio | Target | Error, of the peak |")
    print("| --- | --- | --- | --- | --- |")
    for (name, (job, _, target)), taken in zip(entries.items(), seconds, strict=True):
        wrong = "" if name == "signal_gradient" else f"{error(job(), expected):.0e}"
        print(f"| {name} | {taken * 1000:.3f} | {taken / seconds[0]:.1f}x | {target} | {wrong} |")
    for folder in sys.argv[1:]:
        recordings = [soundfile.read(path) for path in Path(folder).rglob("*.wav")]
        worst = max(error(doppler_map(*each), direct_map(*each, CARRIER_HZ)) for each in recordings)
        print(f"\nWorst error in {len(recordings)} recordings: {worst:.0e} (target 1e-05).")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1), torch.inference_mode():
        main()
