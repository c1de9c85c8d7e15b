"""`split` with a release, against sox's high-pass on every core followed by bagit.

python -m benchmarks.split                        1,500 simulated takes
python -m benchmarks.split --participants 20      30,000 takes; needs 20 GB of disk
python -m benchmarks.split --recordings FOLDER    what the filter does to real WAV files
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.timing import print_table, usage_of
from lipcmd_collect import doppler_map
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.acoustic.highpass import remove_audible
from lipcmd_collect.signals.acoustic.stimulus import Tones
from tests.support.processes import COMMAND

CORES = os.cpu_count() or 1
ROUNDS = 3
TARGET = 3


def split(study):
    shutil.rmtree(study / "releases", ignore_errors=True)
    os.sync()
    return usage_of(*COMMAND, "split", "--study", study)


def sox_and_bagit(study, bag):
    """It checks no take, makes no table or card, and does not wait for the disk."""
    shutil.rmtree(bag, ignore_errors=True)
    bag.mkdir()
    os.sync()
    began, cpu_began = time.perf_counter(), sum(os.times()[2:4])
    commands = (
        ["sox", "-D", path, bag / f"{number}.wav", "sinc", "-a", "100", "-t", "500", "15750"]
        for number, path in enumerate((study / "recordings").rglob("*.wav"))
    )
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(subprocess.check_call, commands))
    options = ("--quiet", "--sha256", "--processes", str(CORES))
    subprocess.check_call([sys.executable, "-m", "bagit", *options, bag])
    return time.perf_counter() - began, sum(os.times()[2:4]) - cpu_began


def speed(participants):
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study")
        for arguments in (
            ("init", study),
            ("simulate", "--participants", str(participants), "--study", study),
        ):
            subprocess.run([*COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
        rounds = [
            (*split(study), *sox_and_bagit(study, Path(folder, "bag"))) for _ in range(ROUNDS)
        ]
        takes = sum(1 for _ in (study / "releases").rglob("*.wav"))
    ours, megabytes, our_cpu, theirs, their_cpu = np.median(rounds, axis=0)
    print(f"{takes:,} simulated takes. `split` peaks at {megabytes:.0f} MB in one process.\n")
    print_table(
        ("Measure", "`split`", "sox and bagit", f"As fast (target: {TARGET}x)"),
        (
            (name, f"{mine:.2f}", f"{other:.2f}", f"{other / mine:.1f}x")
            for name, mine, other in (
                ("Seconds", ours, theirs),
                ("CPU seconds", our_cpu, their_cpu),
            )
        ),
    )


def harm(folder):
    """Each file whole, and cut in mid-tone to an odd length, with loud noise under 8 kHz added."""
    leaks, errors, rng = [], [], np.random.default_rng(0)
    paths = sorted(folder.rglob("*.wav"))
    for path in paths:
        whole, rate = soundfile.read(path, dtype="float32")
        for take in (whole, whole[len(whole) // 4 :][: rate + 1]):
            spectrum = np.fft.rfft(rng.normal(0, 0.1, 2 * len(take)))
            spectrum[len(spectrum) * 16000 // rate :] = 0
            noisy = take + np.fft.irfft(spectrum)[: len(take)].astype(np.float32)
            released = wav.decode(wav.encode(remove_audible(noisy[None], rate, Tones()), rate))[0]
            # With silence on both sides and no window, so that a click at an edge counts in full.
            power = np.abs(np.fft.rfft(released.astype(float), 2 * len(take))) ** 2
            low = power[np.fft.rfftfreq(2 * len(take), 1 / rate) < 14000].sum()
            leaks.append(10 * np.log10(2 * low / len(take) ** 2))
            before = doppler_map(take, rate)
            errors.append(np.abs(doppler_map(released, rate) - before).max() / before.max())
    print("| Files | Most left under 14 kHz | Target | Most change in the map | Target |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    print(f"| {len(paths)} | {max(leaks):.1f} dBFS | -85 dBFS | {max(errors):.1e} | 1e-3 |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=1)
    parser.add_argument("--recordings", type=Path, help="WAV files with a 20 kHz tone")
    given = parser.parse_args()
    harm(given.recordings) if given.recordings else speed(given.participants)
