"""A large study: `status`, resuming, `validate` and `import`, each beside its floor."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import timed, usage_of
from lipcmd_collect.files.disk import make_folder
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import EncodedTrack, SessionStore, UnsavedTake
from tests.support.processes import COMMAND
from tests.support.studies import tone

FIGURES = dict.fromkeys(
    ("tone_dbfs", "margin_db", "movement_db", "movement_start_seconds", "movement_end_seconds"), 1.5
)
START = "import numpy, pydantic"
RESUME = """
import sys, pathlib
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.runner import SessionRunner
from lipcmd_collect.study.folder import Study
from lipcmd_collect.wire import Open
study = Study(pathlib.Path(sys.argv[1]))
runner = SessionRunner(study, Capture(Simulator(Room()), study.protocol), Open(participant="p001"))
assert runner.session.progress.filled
"""
# On every core, in batches: the fastest plain way that we know.
HASH = """
import hashlib, os, sys
from concurrent.futures import ThreadPoolExecutor
paths = [f"{top}/{n}" for top, _, names in os.walk(sys.argv[1]) for n in names if n[-4:] == ".wav"]
def work(start):
    for path in paths[start : start + 64]:
        with open(path, "rb", buffering=0) as file:
            hashlib.sha256(file.read()).digest()
list(ThreadPoolExecutor(os.cpu_count()).map(work, range(0, len(paths), 64)))
"""
SOX = 'cd "$0" && for f in */*.wav; do sox "$f" -b 16 -r 44100 "$1/${f##*/}" remix 1; done'


def write_unsynced(files):
    make_folder(files[0][0].parent)
    for path, data in files:
        path.write_bytes(data)


def fill(folder, takes):
    """Each take has samples of its own, or it would not count: 6.6 GB for 30,000."""
    study = Study.create(folder, "lipcmd")
    slots, audio = study.protocol.slots, study.protocol.audio
    for number in range(1, max(takes // len(slots), 1) + 1):
        samples = tone(study.protocol.take_frames + len(slots), seed=number)[None]
        enrol(study, participant := f"p{number:03}", "release", simulated=True)
        with SessionStore(study, participant, simulated=True, protocol_checked=True) as store:
            tracks = (Track(samples[:, n : n - len(slots)], time.time()) for n in range(len(slots)))
            unsaved = [
                UnsavedTake(
                    slot, {"audio": EncodedTrack.of(audio, track)}, Verdict(figures=FIGURES)
                )
                for slot, track in zip(slots, tracks, strict=True)
            ]
            store.save_all(unsaved, write_unsynced)
    return study


def importing(folder, files):
    """Files of 2.5 s at 48 kHz. The rival converts them, but checks and flushes nothing."""
    study, source = Study.create(folder / "study", "lipcmd"), folder / "source"
    slots = study.protocol.slots
    for n in range(files):
        slot = slots[n % len(slots)]
        make_folder(home := source / f"p{n // len(slots)}")
        take = wav.encode(tone(120_000, 48000, seed=n)[None], 48000)
        (home / f"{slot.word}_{slot.repetition}.wav").write_bytes(take)
    make_folder(folder / "converted")
    pattern = ("--pattern", "{participant}/{word}_{repetition}.wav", "--consent", "record")
    ours = usage_of(*COMMAND, "import", source, *pattern, "--study", study.root)
    return ours, usage_of("sh", "-c", SOX, source, folder / "converted")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30_000)
    parser.add_argument("--files", type=int, default=1000, help="to import; 0 for none")
    given, python = parser.parse_args(), (sys.executable, "-c")
    with tempfile.TemporaryDirectory() as scratch:
        root = fill(Path(scratch, "large"), given.takes).root
        status, validate = ((*COMMAND, name, "--study", root) for name in ("status", "validate"))
        start, hashing = timed(*python, START, runs=5), timed(*python, HASH, root, runs=2)
        rows = [
            ("`status`", timed(*status, runs=5), f"`{START}`", start, 6),
            ("Resuming a session", timed(*python, RESUME, root, runs=5), f"`{START}`", start, 6),
            ("`validate`", timed(*validate, runs=2), "Reading and hashing", hashing, 1.5),
        ]
        if given.files:
            ours, sox = importing(Path(scratch), given.files)
            job, rival = f"`import` of {given.files:,} files", "A loop of sox"
            rows.append((job, ours.seconds, rival, sox.seconds, 0.33))
            rows.append(("The same, in CPU time", ours.cpu_seconds, rival, sox.cpu_seconds, "None"))
    print(f"{given.takes:,} simulated takes, in the page cache.\n")
    print("| Job | Seconds | Against | Seconds | Ratio | Target |\n" + "| --- " * 6 + "|")
    for job, ours, rival, theirs, target in rows:
        print(f"| {job} | {ours:.2f} | {rival} | {theirs:.2f} | {ours / theirs:.2f} | {target} |")


if __name__ == "__main__":
    main()
