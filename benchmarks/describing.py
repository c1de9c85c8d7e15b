"""How often a simulated recording is described correctly, and imports under the lines proposed."""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile

from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.toml_lines import WAVEFORM_FILE
from lipcmd_collect.signals.acoustic.stimulus import Waveform
from lipcmd_collect.study.importing.decoding import read_sound
from lipcmd_collect.study.importing.sound_file import check_sound, describe
from tests.support.recordings import KINDS, is_same, random_recording


def trial(seed: int, folder: Path) -> dict[str, float]:
    played, samples, rate = random_recording(seed)
    soundfile.write(path := folder / "take.wav", samples.T, rate)
    start = time.process_time()
    found = describe(*read_sound(path)[:2])
    seconds = time.process_time() - start
    if not (found and found.lines):
        return {"seconds": seconds}
    if isinstance(played, Waveform):
        soundfile.write(folder / WAVEFORM_FILE, played.period.T, rate)
    (folder / "pasted.toml").write_text(f'words = ["a"]\n{found.lines}')
    try:
        sound = check_sound(
            read_sound(path), read_protocol(folder / "pasted.toml"), None, keep_faulty=False
        )
        imported = sound.samples.shape == samples.shape and "gap" not in sound.verdict.flags
    except LipcmdError:
        imported = False
    return {"described": is_same(found.heard, played), "imported": imported, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=240_000)
    parser.add_argument("--each", type=int, default=100, help="Recordings of each kind.")
    options = parser.parse_args()
    totals: dict[int, Counter[str]] = defaultdict(Counter)
    with TemporaryDirectory() as folder:
        for seed in range(options.first_seed, options.first_seed + options.each * len(KINDS)):
            totals[seed % len(KINDS)].update(trial(seed, Path(folder)))
    print("| Simulated stimulus | Described | Imported whole | CPU ms |\n| --- | --- | --- | --- |")
    for at, (make, count) in enumerate(KINDS):
        described, imported = (f"{totals[at][key]:d}" for key in ("described", "imported"))
        ms = 1000 * totals[at]["seconds"] / options.each
        print(f"| {count} {make.__name__[1:]} | {described} | {imported} | {ms:.0f} |")


if __name__ == "__main__":
    main()
