"""`import` of video, beside a loop of ffmpeg that cuts and encodes the same takes.

python -m benchmarks.video_import GRID MIRACL [--ffmpeg PROGRAM] [--rows N]

GRID holds speaker-1/digits.csv, and MIRACL holds PERSON/WORD_NN.mkv. The loop checks nothing.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks.timing import print_table
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.signals.video.picture import grey_of
from lipcmd_collect.study.folder import Study

CONTEXT = 0.2
X264 = ("-an", "-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-threads", "1")


def run_all(commands):
    """CPU seconds, and seconds on the clock."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), time.perf_counter() - began


def compare(name, folder, rows, view, ffmpeg, root):
    """`rows` have a path, a word, and perhaps a start and an end."""
    Study.create(root)
    words = json.dumps(sorted({row[1] for row in rows}))
    (root / "protocols/p.toml").write_text(
        f'words = {words}\nrepetitions = 500\nsignals = ["video"]\n[video]\nview = "{view}"\n'
    )
    with (table := root / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "word", "start_seconds", "end_seconds"), *rows])
    timed = len(rows[0]) > 2
    ours = [sys.executable, "-m", "lipcmd_collect", "import", folder, "--table", table]
    ours += ["--participant", "p01", "--consent", "record", "--covers", "video"]
    ours += ["--context", CONTEXT if timed else 0, "--study", root, "--protocol", "p"]
    loop = []
    for path, _, *times in rows:
        cut = ("-ss", max(times[0] - CONTEXT, 0), "-to", times[1] + CONTEXT) if timed else ()
        read = (ffmpeg, "-v", "error", "-nostdin", "-threads", 1, *cut, "-i", folder / path)
        loop.append((*read, *X264, "-crf", 18, "-pix_fmt", "yuv420p", "-y", root / "out.mp4"))
    (cpu, wall), (their_cpu, their_wall) = run_all([ours]), run_all(loop)
    assert len(scan(Study(root, "p")).rows) == len(rows)
    times = (f"{cpu:.1f} ({wall:.1f})", f"{their_cpu:.1f} ({their_wall:.1f})")
    return name, len(rows), *times, f"{their_cpu / cpu:.1f}x"


def join(grid, digits, ffmpeg, folder):
    """The digits' rows, in one file of all their clips. Each clip lasts 3 s."""
    folder.mkdir()
    (folder / "list.txt").write_text("".join(f"file '{grid / row[0]}'\n" for row in digits))
    concat = (ffmpeg, "-v", "error", "-f", "concat", "-safe", 0, "-i", folder / "list.txt")
    run_all([(*concat, "-c", "copy", folder / "long.mp4")])
    return [("long.mp4", w, a + 3 * n, b + 3 * n) for n, (_, w, a, b) in enumerate(digits)]


def grey_errors(miracl, paths, root):
    by_word = sorted(paths, key=lambda path: path.stem.partition("_")[0])  # As the manifest is.
    for path, row in zip(by_word, scan(Study(root, "p")).rows, strict=True):
        with av.open(str(miracl / path)) as source:
            frames = zip(source.decode(video=0), row.files[0].load(root).frames(), strict=True)
            yield from (grey_of(b.picture.luma).astype(int) - a.to_ndarray() for a, b in frames)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path)
    parser.add_argument("miracl", type=Path)
    parser.add_argument("--ffmpeg", default="ffmpeg")
    parser.add_argument("--rows", type=int, default=200)
    given = parser.parse_args()
    grid, miracl, ffmpeg = given.grid.resolve() / "speaker-1", given.miracl, given.ffmpeg
    with (grid / "digits.csv").open() as file:
        listed = list(csv.reader(file))[1:][: given.rows]
    digits = [(path, word, float(start), float(end)) for path, word, start, end in listed]
    paths = sorted(each.relative_to(miracl) for each in miracl.glob("*/*.mkv"))[: given.rows]
    words = [(path.as_posix(), path.stem.partition("_")[0]) for path in paths]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        joined = join(grid, digits, ffmpeg, long := scratch / "long")
        cases = [
            ("Whole clips of a mouth, 64 x 32", miracl, words, "mouth"),
            ("A digit from each clip, 360 x 288, with a face", grid, digits, "face"),
            ("The same from one long file", long, joined, "face"),
        ]
        print_table(
            ("Input", "Takes", "`import`, CPU s (clock)", "The loop", "As fast, by CPU"),
            [compare(*case, ffmpeg, scratch / str(n)) for n, case in enumerate(cases)],
        )
        errors = np.array(list(grey_errors(miracl, paths, scratch / "0")))
        print(f"Mouths' grey levels change by {errors.std():.2f} rms, {abs(errors).max()} at most.")


if __name__ == "__main__":
    main()
