"""What a release does to real faces, and how long `split` takes on them.

python -m benchmarks.video_release GRID
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.video.codec import Clip, Encoder
from lipcmd_collect.signals.video.crops import CROP_SIZES, CropKind, crop, regions_of
from lipcmd_collect.signals.video.landmarks import EYES
from lipcmd_collect.signals.video.media_file import read_frames
from lipcmd_collect.signals.video.mouth_clip import MouthClip
from lipcmd_collect.signals.video.track import track_frames
from lipcmd_collect.signals.video.video import Video

_TAKES = 60
_FPS = 25
_NOSE_TIP = 1


def _clip(path: Path) -> Clip:
    encoder, frames = Encoder(_FPS), list(read_frames(path))
    for frame in frames:
        encoder.add(frame)
    return encoder.finish(len(frames) / _FPS)


def _from_whole_frames(clip: Clip, kind: CropKind) -> Array:
    black, placed = np.zeros(CROP_SIZES[kind][::-1]), regions_of(track_frames(clip.frames()), kind)
    return np.array(
        [crop(f.picture, region, kind) if region else black for f, region in placed], int
    )


def _crops(clips: list[Clip]) -> None:
    mouths = [(clip, mouth) for clip in clips if (mouth := MouthClip.of(clip, Video()))]
    for kind in CROP_SIZES:
        errors = np.concatenate(
            [mouth.crops(kind) - _from_whole_frames(clip, kind) for clip, mouth in mouths]
        )
        print(f"{kind}: {abs(errors).mean():.2f} grey levels off, at most {abs(errors).max()}")


def _faces(clips: list[Clip]) -> None:
    found: dict[str, Counter[str | None]] = {}
    for clip in clips:
        first, points = next(track_frames(clip.frames()))
        if points is None:
            continue
        face = points / first.picture.size
        (left, top), (right, bottom) = face.min(axis=0), face.max(axis=0)
        eyes = face[EYES, 1].mean()
        tops = {"forehead": top, "eyebrows": eyes - 0.06, "cheeks": eyes + 0.06}
        boxes = {"the whole picture": (0.0, 0.0, 1.0, 1.0)}
        for name, y in (tops | {"nose's tip": face[_NOSE_TIP, 1]}).items():
            boxes[f"from the {name} down"] = left, y, right - left, bottom - y
        for name, box in boxes.items():
            mouth = MouthClip.of(clip, Video(box=box))
            found.setdefault(name, Counter())[mouth and mouth.find_face()] += 1
    for name, counts in found.items():
        print(f"{name}: {dict(counts)}")


def _split(folder: Path, study: Path) -> None:
    def run(*arguments: object) -> None:
        before, start = sum(os.times()[2:4]), time.perf_counter()
        command = [sys.executable, "-m", "lipcmd_collect", *arguments, "--protocol", "digits"]
        subprocess.run([*map(str, command), "--study", study], check=True, capture_output=True)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - before
        print(f"{arguments[0]}: {seconds:.1f} s, and {cpu:.1f} s of CPU time")

    with (folder / "digits.csv").open() as file:
        rows = list(csv.DictReader(file))[:_TAKES]
    (table := study / "table.csv").write_text(
        "path,word\n" + "".join(f"{row['path']},{row['word']}\n" for row in rows)
    )
    (study / "protocols").mkdir()
    words = sorted({row["word"] for row in rows})
    (study / "protocols/digits.toml").write_text(f'words = {words}\nsignals = ["video"]\n')
    consent = ("--participant", "s1", "--consent", "release", "--covers", "video")
    run("import", folder, "--table", table, *consent)
    run("split")
    run("split", "--licence", "CC-BY-4.0")  # A new release, from the cache.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path, help="A folder with faces/ and speaker-1/.")
    grid = parser.parse_args().grid
    clips = [_clip(path) for path in sorted((grid / "faces").iterdir())]
    _crops(clips)
    _faces(clips)
    with tempfile.TemporaryDirectory() as study:
        _split(grid / "speaker-1", Path(study))


if __name__ == "__main__":
    main()
