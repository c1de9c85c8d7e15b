"""Exports against `recognize`: `python -m benchmarks.export [--real FOLDER] [--keep DIR]`.

Each model learns a few simulated words under each stimulus, and is compared with its export on
every test take. The models of one tone are also compared on FOLDER's recordings of a 20 kHz tone.
The check for movement is compared in simulated rooms, in many of which the echo is barely there.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table, timed
from lipcmd_collect import open_dataset
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.models.exporting import export_model
from lipcmd_collect.models.exporting.verification import simulated_take
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.take_files import why_unreadable
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.inputs import baseband_input
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.sound_file import check_recording
from tests.support.exports import front_end_session, run, session_of
from tests.support.processes import COMMAND
from tests.support.stimuli import study_with
from tests.support.studies import make_study

WORDS, REPETITIONS, SECONDS = ("help", "up", "music", "good bye"), 20, 2.0
ROOMS = 100
SPLIT = "[split]\ntest_fraction = 0.7\n"
STIMULI = {
    "mini": "One tone",
    "tone": "One tone, two microphones",
    "tones": "Five tones, two microphones",
    "sweeps": "Two sweeps, two microphones",
    "waveform": "Two codes, two microphones",
}


def simulated_study(root, kind):
    if root.exists():
        return Study(root, kind)
    if kind == "mini":
        study = make_study(root, WORDS, REPETITIONS, SECONDS, SPLIT)
    else:
        study = study_with(root, kind, WORDS, REPETITIONS, SECONDS, SPLIT)
    simulate(study, 1)
    return study


def compare(model, exported, paths):
    recognizer, session = Recognizer(model, threads=1), session_of(exported)
    errors, same, named, milliseconds = [], 0, 0, []
    for path in paths:
        held, verdict = recognizer.read(path)
        began = time.process_time()
        (found,), (known,) = run(session, held["audio"])
        milliseconds.append(1000 * (time.process_time() - began))
        errors.append(np.abs(found - recognizer.probabilities(held["audio"])).max())
        same += known == recognizer.answer(held, verdict).known
        named += known
    size = f"{exported.stat().st_size / 1e6:.1f}"
    return len(paths), f"{max(errors):.1e}", same, named, f"{np.median(milliseconds):.1f}", size


def same_movement(audio, rng):
    """In how many random rooms something moves by the checks, and in how many the graph agrees."""
    session, moving, same = front_end_session(audio, baseband_input), 0, 0
    for at in range(ROOMS):
        room = Room(
            *(audio.rate, audio.stimulus.speakers, audio.channels),
            gain_db=rng.uniform(-40, -5),
            echo_db=rng.uniform(-40, 0),
            clock_ppm=rng.uniform(-100, 100),
            spur_db=rng.uniform(-70, -30),
            tones=((rng.uniform(16000, 21000), 10 ** rng.uniform(-5, -2)),),
            take_seconds=SECONDS,
            seed=str(at),
        )
        samples = simulated_take(audio, room, WORDS[at % len(WORDS)])
        verdict = check_recording(samples, audio.rate, audio.stimulus)
        unreadable = why_unreadable(samples, audio.rate, audio.stimulus, verdict)
        moves = "movement_db" in verdict.figures and not unreadable
        moving, same = moving + moves, same + (moves == run(session, samples)[2])
    return ROOMS, moving, same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--keep", type=Path, help="Keep the studies and models here, or use them.")
    parser.add_argument("--models", default="compact,lipreader")
    parser.add_argument("--epochs", type=int, default=12)
    given, rows, rooms = parser.parse_args(), [], []
    with tempfile.TemporaryDirectory() as scratch:
        for kind, title in STIMULI.items():
            study = simulated_study((given.keep or Path(scratch)) / kind, kind)
            dataset = open_dataset(study.root, kind)
            audio = Audio.of(study.protocol)
            rooms.append((title, *same_movement(audio, np.random.default_rng(1))))
            takes = {title: [dataset.root / row.path for row in dataset.folds()[0].test]}
            if given.real and kind == "mini":
                takes["One tone, real recordings"] = sorted(given.real.rglob("*.wav"))
            for name in given.models.split(","):
                if not ((model := study.root / "models" / name) / "model.onnx").exists():
                    options = ("--epochs", given.epochs, "--batch-size", 8, "--out", model)
                    where = ("--study", study.root, "--protocol", kind)
                    timed(*COMMAND, "train", "--model", name, *options, *where)
                exported = export_model(model, Path(scratch) / f"{kind}-{name}")
                rows += [(of, name, *compare(model, exported, takes[of])) for of in takes]
    headings = "Takes", "Largest difference", "Same `known`", "Known", "CPU ms", "MB"
    print_table(("Stimulus", "Model", *headings), rows)
    print_table(("Stimulus", "Rooms", "With movement", "The graph agrees"), rooms)


if __name__ == "__main__":
    main()
