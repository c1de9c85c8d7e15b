"""From a video file to mouth crops on one core, beside MediaPipe's own package with OpenCV.

python -m benchmarks.video_crops GRID PYTHON [--picture crops.png]

GRID holds faces/*.mpg and speaker-1/*.mp4. PYTHON is the interpreter of an environment of its own
with mediapipe==0.10.21. Later versions report their usage, and are refused.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import print_table
from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.video.crops import STEP_SECONDS, crop_frames
from lipcmd_collect.signals.video.landmarks import MOUTH_CORNERS, FaceTracker
from lipcmd_collect.signals.video.media_file import read_frames
from lipcmd_collect.signals.video.track import track_frames
from lipcmd_collect.signals.video.video import Video

# It makes the same crop, but does not smooth it. One mesh serves all files, which spares it time.
PEER = """
import sys, time
from importlib.metadata import version
if version("mediapipe") != "0.10.21":
    sys.exit("Use mediapipe==0.10.21.")
import cv2, mediapipe, numpy as np
cv2.setNumThreads(1)
mesh, corners, crops = mediapipe.solutions.face_mesh.FaceMesh(), [], []
mesh.process(np.zeros((64, 64, 3), np.uint8))
began = time.process_time()
for path in sys.argv[2:]:
    video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := video.read()[1]) is not None:
        if not (faces := mesh.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).multi_face_landmarks):
            corners.append(np.full((2, 2), np.nan))
            continue
        marks = [faces[0].landmark[n] for n in (61, 291, 33, 133, 362, 263)]
        points = np.array([(each.x, each.y) for each in marks]) * frame.shape[1::-1]
        (x, y), middle = (points[4:] - points[2:4]).mean(axis=0), points[:2].mean(axis=0)
        angle, scale = np.degrees(np.arctan2(y, x)), 96 / 1.4 / np.hypot(x, y)
        matrix = cv2.getRotationMatrix2D(tuple(middle), angle, scale)
        matrix[:, 2] += (48, 32) - middle
        crops.append(cv2.warpAffine(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), matrix, (96, 96)))
        corners.append(points[:2])
np.savez(sys.argv[1], seconds=time.process_time() - began, corners=corners)
"""


def theirs(python, paths):
    """CPU seconds, and the mouth's corners in every frame."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.npz")
        done = subprocess.run([python, "-c", PEER, result, *paths], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        with np.load(result) as arrays:
            return float(arrays["seconds"]), arrays["corners"]


def ours(paths, kind):
    began = time.process_time()
    for path in paths:
        crop_frames(read_frames(path), Video(), kind)
    return time.process_time() - began


def corners(paths, step_seconds):
    tracks = (track_frames(read_frames(path), step_seconds) for path in paths)
    lost = np.full((2, 2), np.nan)
    return np.array([lost if p is None else p[MOUTH_CORNERS] for each in tracks for _, p in each])


def compare(python, name, paths):
    runs = [(*theirs(python, paths), ours(paths, "square"), ours(paths, "lips")) for _ in range(3)]
    peer, square, lips = (min(run[n] for run in runs) for n in (0, 2, 3))
    frames = len(wanted := runs[0][1])
    for crop, seconds, step in (("Square", square, STEP_SECONDS), ("Lip box", lips, 0)):
        apart = np.linalg.norm(corners(paths, step) - wanted, axis=-1).max(axis=1)
        yield (
            *(name, crop, f"{1e3 * seconds / frames:.2f}", f"{1e3 * peer / frames:.2f}"),
            f"{peer / seconds:.2f}x",
            f"{np.nanmean(apart):.2f}, {np.nanmax(apart):.2f}",
            f"{(apart <= 3).sum()} of {frames}",
        )


def count_faces(paths):
    """With no bridging."""
    found = []
    for path in paths:
        try:
            faces = [each is not None for each in map(FaceTracker().track, read_frames(path))]
        except DataError as error:
            print(error.cause)
            continue
        found += faces
        if not all(faces):
            print(f"{path.name}: no face in {faces.count(False)} of {len(faces)} frames")
    print(f"The mouth is found in {sum(found)} of {len(found)} frames: {np.mean(found):.2%}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("grid", type=Path)
    parser.add_argument("python")
    parser.add_argument("--picture", type=Path, help="where to draw each person's crops")
    given = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    faces, one = sorted(given.grid.glob("faces/*.mpg")), sorted(given.grid.glob("speaker-1/*.mp4"))
    FaceTracker()  # Neither side's time includes its start.
    headings = ("Clips", "Crop", "Ours, ms a frame", "MediaPipe", "Speed")
    rows = [*compare(given.python, "Ten people", faces), *compare(given.python, "One", one[1::50])]
    print_table((*headings, "Corners apart: mean and most, px", "Within 3 px"), rows)
    count_faces(faces + one)
    if given.picture:
        strips = [np.hstack(crop_frames(read_frames(path), Video())[::8][:9]) for path in faces]
        Image.fromarray(np.vstack(strips)).save(given.picture)


if __name__ == "__main__":
    main()
