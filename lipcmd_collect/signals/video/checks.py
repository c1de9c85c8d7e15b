"""The verdict on a take's picture."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lipcmd_collect.signals.verdict import FLAGS, REASONS, Verdict
from lipcmd_collect.signals.video.observation import Observation

MAX_GAP_SECONDS = 0.2
MIN_BRIGHTNESS = 40
MIN_OPENING_RANGE = 0.015


def check_picture(seen: Sequence[Observation], seconds: float) -> Verdict:
    """All but the movement, so it serves the set-up too. Times count from the start."""
    mouths = [each for each in seen if each.mouth is not None]
    gap = max(b - a for a, b in pairwise([0.0, *(each.time for each in seen), seconds]))
    figures = {"video_fps": round(len(seen) / seconds, 1), "video_gap_seconds": round(gap, 3)}
    found = {
        "dropped_frames": gap > MAX_GAP_SECONDS,
        "frozen": len({each.checksum for each in seen}) == 1,
        "no_face": len(mouths) < 0.9 * len(seen),
        "mouth_out_of_frame": not all(each.in_frame for each in mouths),
    }
    if mouths:
        figures["mouth_pixels"] = round(float(np.median([m.width_pixels for m in mouths])))
        figures["brightness"] = round(float(np.array([m.mouth for m in mouths]).mean()))
        found["dark"] = figures["brightness"] < MIN_BRIGHTNESS
    reasons, flags = (tuple(filter(found.get, table)) for table in (REASONS, FLAGS))
    return Verdict(reasons, flags, figures)


def check_video(seen: Sequence[Observation], seconds: float) -> Verdict:
    """Times count from the take's start."""
    if not (verdict := check_picture(seen, seconds)).accepted:
        return verdict
    moved = float(np.ptp([each.opening for each in seen if each.mouth is not None]))
    flags = ("no_movement",) if moved < MIN_OPENING_RANGE else ()
    return verdict | Verdict((), flags, {"lip_movement": round(moved, 3)})
