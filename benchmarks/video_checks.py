"""The picture's checks, on GRID's real faces with faults put in.

python -m benchmarks.video_checks GRID [--view mouth] [--tuning] [--miracl FOLDER]

GRID holds faces/*.mpg, and speaker-1/ with *.mp4 and words.csv. The limits were set on every second
clip of the first and three in five of the second, which only `--tuning` takes.
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from lipcmd_collect.recorder.capture.video_cutter import LEAD_IN_SECONDS
from lipcmd_collect.signals.acoustic.utterances import PHRASE_HOLD_SECONDS, WORD_HOLD_SECONDS
from lipcmd_collect.signals.video.checks import check_video
from lipcmd_collect.signals.video.crops import mouth_region
from lipcmd_collect.signals.video.landmarks import MOUTH_CORNERS, FaceTracker
from lipcmd_collect.signals.video.media_file import read_frames
from lipcmd_collect.signals.video.observation import Observer
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.utterances import LipDetector
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.video_file import is_blank
from tests.support.pictures import blurred, compressed, dimmed, moved, noisy

FPS = 25
MIN_LEAD_SECONDS = 0.2  # A clip whose first word starts sooner is not clean.


def variants(frames, words, mouth_y, rng):
    """Each has a name, the findings that catch it (none, if it is sound), and its frames."""
    pictures, start = [each.picture for each in frames], rng.integers(5, len(frames) - 27)
    stretch = range(start, start + rng.integers(8, 25))
    height, still, radius = pictures[0].size[1], pictures[-1], rng.uniform(2, 4)

    def changed(change, among=None):
        among = among or range(len(frames))
        return [Frame(change(p, n) if n in among else p, t) for n, (p, t) in enumerate(frames)]

    def nodding(_, n):
        turn = np.sin(2 * np.pi * n / FPS)
        return noisy(moved(still, 2 * turn, 6 * turn, 2 * turn), rng)

    gain, down = rng.uniform(0.08, 0.2), height - mouth_y + rng.uniform(-3, 15)
    lost = ("no_face", "mouth_out_of_frame")
    yield "No face", lost, changed(lambda p, _: noisy(dimmed(p, 0), rng), stretch)
    yield "Mouth out of frame", lost, changed(lambda p, _: moved(p, down=down), stretch)
    yield "Dark", ("dark",), changed(lambda p, _: noisy(dimmed(p, gain), rng, 1))
    yield "Blurred", ("blurred",), changed(lambda p, _: noisy(blurred(p, radius), rng))
    yield "Frozen", ("frozen",), changed(lambda *_: pictures[start], stretch)
    yield "Dropped frames", ("dropped_frames",), frames[:start] + frames[stretch.stop :]
    yield "Still lips", ("no_movement",), changed(lambda *_: noisy(still, rng))
    yield "Still lips, nodding", ("no_movement",), changed(nodding)
    if words:
        cut = round(FPS * rng.uniform(words[0][1], words[-1][0]))
        late = [Frame(picture, time - frames[cut].time) for picture, time in frames[cut:]]
        yield "Start cut off", ("starts_early",), late
        yield "End cut off", ("ends_late",), frames[:cut]
    yield "Half the frame rate", (), frames[::2]
    repeated = [Frame(pictures[n * FPS // 30], n / 30) for n in range(len(frames) * 30 // FPS)]
    yield "25 fps repeated at 30", (), repeated
    yield "One frame in 20 lost", (), [each for each in frames if rng.uniform() > 0.05]
    yield "Noise of 4 levels", (), changed(lambda p, _: noisy(p, rng, 4))
    yield "Compressed at CRF 33", (), compressed(frames, 33)


def observed(frames, video):
    return list(map(Observer(video).observe, frames))


def findings(seen):
    verdict = check_video(seen, 2 * seen[-1].time - seen[-2].time)
    return verdict.reasons + verdict.flags


def detected(seen, hold_seconds):
    detector = LipDetector(hold_seconds)
    for each in seen:
        detector.feed(each)
    return detector


def setting(frames, view):
    """The protocol's [video], and how far down the mouth is."""
    points = FaceTracker().track(frames[-1])
    x, y, side, *_ = mouth_region(points)
    box = np.divide(
        (x - 0.6 * side, y - 0.55 * side, 1.2 * side, 0.9 * side), frames[0].picture.size * 2
    )
    return Video(box=tuple(box.tolist()) if view == "mouth" else None), points[
        MOUTH_CORNERS, 1
    ].mean()


def grid_clips(folder, tuning):
    words = defaultdict(list)
    with (folder / "speaker-1/words.csv").open() as table:
        for row in csv.DictReader(table):
            words[row["path"]].append((float(row["start_seconds"]), float(row["end_seconds"])))
    for pattern, tuned, step in (("faces/*.mpg", 1, 2), ("speaker-1/*.mp4", 3, 5)):
        for number, path in enumerate(sorted(folder.glob(pattern))):
            if (number % step < tuned) == tuning and (path.suffix == ".mpg" or path.name in words):
                yield path, words.get(path.name)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("grid", type=Path)
    parser.add_argument("--view", choices=("face", "mouth"), default="face")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--every", type=int, default=10, help="speaker 1's clips that get faults")
    parser.add_argument("--miracl", type=Path, help="a folder of mouth clips, all of speech")
    given = parser.parse_args()
    results, others, rng = defaultdict(list), defaultdict(Counter), np.random.default_rng(0)

    def note(name, wanted, found):
        results[name].append(bool(set(wanted) & set(found) if wanted else found))
        others[name].update(code for code in found if code not in wanted)

    for number, (path, words) in enumerate(grid_clips(given.grid, given.tuning)):
        frames = list(read_frames(path))
        video, mouth_y = setting(frames, given.view)
        seen = observed(frames, video)
        if words and words[0][0] < MIN_LEAD_SECONDS:
            note("Untouched, with speech in the first 0.2 s: questioned", (), findings(seen))
            continue
        if any(is_blank(frame.picture) for frame in frames):
            note("Damaged at the source: caught", ("no_face", "frozen"), findings(seen))
            continue
        note("Untouched: questioned", (), findings(seen))
        for hold in (WORD_HOLD_SECONDS, PHRASE_HOLD_SECONDS) if words else ():
            lips = detected(seen, hold)
            results[f"Stillness of {hold} s: ends the take"].append(lips.closed is not None)
            results[f"Stillness of {hold} s: cuts a word"].append((lips.closed or 9) < words[-1][1])
        if words:
            late = lips.opened is None or lips.opened - LEAD_IN_SECONDS > words[0][0]
            results["Start by the lips: cuts a word"].append(late)
        if not words or number % given.every == 0:
            for name, wanted, spoilt in variants(frames, words, mouth_y, rng):
                found = findings(observed(spoilt, video))
                note(f"{name}: {'caught' if wanted else 'questioned'}", wanted, found)
    results["All faults: caught"] = [
        r for k, v in results.items() if "caught" in k and "source" not in k for r in v
    ]
    for path in sorted(given.miracl.glob("*/*.mkv")) if given.miracl else ():
        found = findings(observed(read_frames(path), Video("mouth")))
        note("MIRACL-VC1: flagged no_movement", ("no_movement",), found)
    rows = [
        (name, f"{sum(hits)} of {len(hits)}", f"{np.mean(hits):.1%}", dict(others[name]) or "")
        for name, hits in results.items()
    ]
    print_table(("Clips", "Count", "Share", "Other findings"), rows)


if __name__ == "__main__":
    main()
