"""Takes that end when the lips stop: `python -m benchmarks.stillness [--recordings FOLDER]`.

Every simulated person has their own rate, carrier, level, noise, clock offset and spurs.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.real_recordings import side_band_db
from benchmarks.timing import print_table
from lipcmd_collect.devices.simulator.talker import MAX_PAUSE_SECONDS
from lipcmd_collect.signals.acoustic.response import ResponseStream
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.signals.acoustic.utterances import (
    PHRASE_HOLD_SECONDS,
    WORD_HOLD_SECONDS,
    UtteranceDetector,
    rest_level_db,
)
from lipcmd_collect.study.folder import Study
from tests.support.hands_free import Speaker, session_seconds
from tests.support.injected_faults import Trial, five_tones
from tests.support.random_stimuli import RANDOM_STIMULI
from tests.support.studies import make_study

TAKES_EACH = 10
STILL_POINTS = 11  # Of `side_band_db`: with its frame, the stillest 0.3 s.
GESTURE_UNDER_PEAK_DB, GESTURE_OVER_REST_DB = 18, 9  # As for the flag `ends_late`.


def cases(words, phrases):
    """What is said, in takes of how many seconds, from how far, and what else differs."""
    sentences = [" ".join(np.roll(phrases, shift)[:4]) for shift in range(len(phrases))]
    longest = {"pause_seconds": MAX_PAUSE_SECONDS}
    return {
        "Words, 2 to 4 cm": (words, 2.5, (2, 4), {}),
        "Words, 5 to 10 cm": (words, 2.5, (5, 10), {}),
        "Words, started 1.5 s late": (words, 4, (2, 4), {"onset_seconds": 1.62}),
        "Words, voiced": (words, 2.5, (2, 4), {"mode": "voiced"}),
        "Words, beside five other tones": (words, 2.5, (2, 4), {"others": five_tones}),
        "Words, after a fidgety baseline": (words, 2.5, (2, 4), {"fidgets": True}),
        "Phrases, pauses of up to 0.4 s": (phrases, 5, (2, 4), {}),
        "Phrases, every pause 0.4 s": (phrases, 5, (2, 4), longest),
        "The same, 5 to 10 cm": (phrases, 5, (5, 10), longest),
        "Sentences of about 12 words": (sentences, 10, (2, 4), {}),
    }


def one_person(rng, texts, seconds, distances_cm, options, stimulus):
    options = dict(options)
    trial, counts = Trial(rng, options.pop("others", None)), Counter()
    if stimulus != "tone":
        trial.use(RANDOM_STIMULI[stimulus])
    speaker = Speaker(
        replace(trial.room, take_seconds=seconds),
        texts,
        fidgets=options.pop("fidgets", False),
        **trial.settings,
    )
    for text in rng.choice(texts, TAKES_EACH).tolist():
        taken = speaker.take(text, rng.uniform(*distances_cm), **options)
        counts["Takes"] += 1
        counts["Ended by stillness"] += taken.ending == "stillness"
        counts["Cut"] += speaker.is_cut(taken)
        counts["Rejected or doubted"] += bool(
            taken.verdict.in_mode(options.get("mode", "silent")).advice
        )
    return counts


def count_cuts(words, phrases, people, seed, stimulus):
    rng, rows = np.random.default_rng(seed), {}
    for name, case in cases(words, phrases).items():
        rows[name] = Counter()
        for _ in range(people):
            rows[name].update(one_person(rng, *case, stimulus))
    rows["All (target: under 1 in 200 cut)"] = sum(rows.values(), Counter())
    columns = ("Takes", "Ended by stillness", "Cut", "Rejected or doubted")
    print_table(
        ("Simulated", *columns), [(name, *(row[c] for c in columns)) for name, row in rows.items()]
    )


def time_sessions(folder, vocabularies, people, seed):
    rows = []
    for number, (name, (texts, seconds)) in enumerate(vocabularies.items()):
        totals = []
        for end in ("fixed", "stillness"):
            study = make_study(folder / f"{number}-{end}", texts, 1, seconds, f'end = "{end}"\n')
            text = study.protocol_path.read_text("utf-8").replace("prompt_seconds = 0.05\n", "")
            study.protocol_path.write_text(text, "utf-8")
            study = Study(study.root, study.name)
            totals.append(sum(session_seconds(study, f"s{seed}n{n}") for n in range(people)))
        fixed, still = totals
        rows.append(
            (name, people * len(texts), f"{fixed:.0f} s", f"{still:.0f} s", f"{still / fixed:.3f}")
        )
    print_table(("Simulated sessions", "Takes", "Fixed", "Stillness", "Ratio (target 0.8)"), rows)


def real_recording(path, carrier_hz, hold_seconds):
    """Whether the detector ends it, and whether its gesture goes on after that.

    A file has no set-up check, so its stillest stretch stands in. Most files end with their
    gesture, so they are given a second of that stretch more, forwards and backwards.
    """
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    side_db = side_band_db(samples[:, 0], rate, carrier_hz)
    peaks = np.lib.stride_tricks.sliding_window_view(side_db, STILL_POINTS).max(axis=1)
    level_db = max(side_db.max() - GESTURE_UNDER_PEAK_DB, peaks.min() + GESTURE_OVER_REST_DB)
    over_seconds = 0.1 + np.flatnonzero(side_db >= min(level_db, side_db.max()))[-1] / 100
    response = ResponseStream(rate, Tones((carrier_hz,))).feed(samples[:, 0])
    still = response[:, peaks.argmin() :][:, : STILL_POINTS + 15]
    after = np.pad(still, ((0, 0), (0, 100 - still.shape[1])), "reflect")
    detector = UtteranceDetector(rest_level_db(still), hold_seconds)
    within = detector.feed(response)
    closed = within or detector.feed(after * response[0, -1] / after[0, 0])
    cut = bool(within) and within[0].closed_seconds < over_seconds
    if cut:
        print(f"{path.name}: ended at {within[0].closed_seconds} s of {over_seconds:.2f} s\n")
    return 1, bool(within), bool(closed), cut


def count_real_cuts(folder, carrier_hz):
    paths, rows = sorted(folder.rglob("*.wav")), []
    for name, hold in (("As words", WORD_HOLD_SECONDS), ("As phrases", PHRASE_HOLD_SECONDS)):
        rows.append((name, *np.sum([real_recording(p, carrier_hz, hold) for p in paths], axis=0)))
    print_table(("Real recordings", "Files", "Ended within it", "With 1 s more", "Cut"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=40, help="in each row of the cuts")
    parser.add_argument("--sessions", type=int, default=8, help="of each kind")
    parser.add_argument("--seed", type=int, default=9001, help="the limits were set on 0 to 9")
    parser.add_argument("--stimulus", choices=RANDOM_STIMULI, default="tone", help="of the cuts")
    parser.add_argument("--recordings", type=Path, metavar="FOLDER", help="Measure only these.")
    parser.add_argument("--carrier", type=int, default=20000, metavar="HZ", help="Of those.")
    asked = parser.parse_args()
    if asked.recordings:
        count_real_cuts(asked.recordings, asked.carrier)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words, phrases = (
            Study.create(folder / each, each).protocol.active_words
            for each in ("lipcmd", "ouluvs-phrases")
        )
        count_cuts(words, phrases, asked.people, asked.seed, asked.stimulus)
        if asked.stimulus != "tone":
            return
        vocabularies = {
            "`lipcmd`, 2.5 s": (words, 2.5),
            "`ouluvs-phrases`, 2.5 s": (phrases, 2.5),
            "`ouluvs-phrases`, 4 s": (phrases, 4),
        }
        time_sessions(folder, vocabularies, asked.sessions, asked.seed)


if __name__ == "__main__":
    main()
