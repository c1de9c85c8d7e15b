"""The verdict on a take's picture. It goes by capture times, never by counts of frames."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import cast

from lipcmd_collect.signals.verdict import FLAGS, REASONS, Verdict
from lipcmd_collect.signals.video.mouth_shape import MouthShape, PixelShape
from lipcmd_collect.signals.video.observation import Observation
from lipcmd_collect.signals.video.track import BRIDGE_SECONDS

MAX_GAP_SECONDS = 0.19  # A longer one can hide a syllable.
# Dark skin in good light is as dark as light skin in poor light. The rest of the picture differs.
MIN_HIGHLIGHTS = 56
MIN_BRIGHTNESS = 20  # Under it nothing shows, whatever the cause.
MIN_SHARPNESS = 0.16

_SLOW_GAP_FRAMES, _MAX_SLOW_GAP_SECONDS = 2.5, 0.5  # A slow camera may still lose one frame.
_MAX_FROZEN_SECONDS = 0.25
_REPEATED, _LIVELY = 0.002, 0.1  # Shares of the pixels that change.
_LIVELY_FRAMES = 3
# At a fixed step, or a fast camera's noise would add up.
_START_TIMES = [0.04 * n for n in range(7)]
_MIN_DETOUR, _MIN_BOX_DETOUR = 0.9, 1.3  # Distances between shapes.
_AJAR, _SHUTTING = 0.015, 0.06  # Changes in the opening.
# For so long before the end, in seconds and at most as a share of the take, so much is movement.
_END_LIMITS = ((0.125, 0.15, 0.8), (0.325, 0.25, 1.6))


def check_picture(seen: Sequence[Observation], seconds: float) -> Verdict:
    """All but the movement, so it serves the set-up too. Times count from the start."""
    if not seen:
        return Verdict(("dropped_frames",))
    times, mouths = [each.time for each in seen], [e for e in seen if e.mouth is not None]
    gap = _longest_gap(times, seconds)
    usual = median([b - a for a, b in pairwise(times)] or [0])
    max_gap = max(MAX_GAP_SECONDS, min(_SLOW_GAP_FRAMES * usual, _MAX_SLOW_GAP_SECONDS))
    figures = {"video_fps": round(len(seen) / seconds, 1), "video_gap_seconds": round(gap, 3)}
    found = {
        "dropped_frames": gap > max_gap,
        "frozen": bool(mouths) and _freezes(seen, seconds),
        "no_face": _lacks(seen, [each.mouth is None for each in seen]),
        "mouth_out_of_frame": _lacks(seen, [not each.in_frame for each in seen])
        and not all(each.in_frame for each in mouths),
        "dark": median(each.highlights for each in seen) < MIN_HIGHLIGHTS,
    }
    found["no_face"] &= not found["mouth_out_of_frame"]
    if mouths:
        figures["mouth_pixels"] = round(median(each.width_pixels for each in mouths))
        figures["brightness"] = round(fmean(each.brightness for each in mouths))
        figures["sharpness"] = round(median(each.sharpness for each in mouths), 3)
        found["dark"] |= figures["brightness"] < MIN_BRIGHTNESS
        found["blurred"] = figures["sharpness"] < MIN_SHARPNESS and not found["dark"]
    reasons, flags = (tuple(filter(found.get, table)) for table in (REASONS, FLAGS))
    return Verdict(reasons, flags, figures)


def check_video(seen: Sequence[Observation], seconds: float) -> Verdict:
    """Times count from the take's start."""
    if not (verdict := check_picture(seen, seconds)).accepted:
        return verdict
    shapes = [(each.time, each.shape) for each in seen if each.shape]
    times = [time for time, _ in shapes]
    (_, first), (_, last) = shapes[0], shapes[-1]
    from_first = [first.distance(shape) for _, shape in shapes]
    if (moved := max(from_first)) < 1:  # The first shape may lie half way between two others.
        moved = max(moved, _reach(shapes[from_first.index(moved)][1], shapes))
    figures = {"lip_movement": math.floor(100 * moved) / 100}
    if moved < 1:
        return verdict | Verdict((), ("no_movement",), figures)
    if "dark" in verdict.flags:  # Its noise would pass for movement at the edges.
        return verdict | Verdict((), (), figures)
    ends_late = any(
        _reach(last, shapes[bisect(times, seconds - min(most, share * seconds)) :]) > limit
        for most, share, limit in _END_LIMITS
    )
    cut = {"starts_early": _starts_in_a_word(seen), "ends_late": ends_late}
    return verdict | Verdict((), tuple(filter(cut.get, cut)), figures)


def _starts_in_a_word(seen: Sequence[Observation]) -> bool:
    """Lips often part well before a word, which loses nothing. Within one they are already further
    open than they end, and at once they turn back or shut."""
    mouths = [each for each in seen if each.shape]
    start = [min(mouths, key=lambda each: abs(each.time - time)) for time in _START_TIMES]
    shapes, opening = [each.shape for each in start if each.shape], start[0].opening
    detour = sum(a.distance(b) for a, b in pairwise(shapes)) - shapes[0].distance(shapes[-1])
    if isinstance(shapes[0], PixelShape):  # Dark pixels tell too little of real lips' opening.
        return (
            detour > _MIN_BOX_DETOUR and shapes[0].distance(cast(PixelShape, mouths[-1].shape)) > 1
        )
    shuts = opening - min(each.opening for each in start) > _SHUTTING
    return opening - mouths[-1].opening > _AJAR and (shuts or detour > _MIN_DETOUR)


def _reach(shape: MouthShape, others: Sequence[tuple[float, MouthShape]]) -> float:
    return max((shape.distance(other) for _, other in others), default=0)


def _longest_gap(times: Sequence[float], seconds: float) -> float:
    return max(b - a for a, b in pairwise([0, *times, seconds]))


def _runs(marks: Sequence[bool]) -> list[tuple[int, int]]:
    """Where each run of marks starts and stops."""
    runs = (list(run) for marked, run in groupby(range(len(marks)), marks.__getitem__) if marked)
    return [(run[0], run[-1] + 1) for run in runs]


def _lacks(seen: Sequence[Observation], lost: Sequence[bool]) -> bool:
    """Half of the frames are lost, or more in a row than a crop bridges."""
    for start, stop in _runs(lost):
        apart = seen[min(stop, len(seen) - 1)].time - seen[max(start - 1, 0)].time
        if apart > BRIDGE_SECONDS / (1 if start and stop < len(seen) else 2):
            return True
    return sum(lost) >= len(lost) / 2


def _freezes(seen: Sequence[Observation], seconds: float) -> bool:
    """A codec too repeats a picture in which little moves, but it gets there by degrees. A camera
    that freezes goes straight from lively frames to none, or back."""
    changes = [each.changed for each in seen[1:]]
    if changes and not any(changes):
        return True
    times = [*(each.time for each in seen), seconds]
    for start, stop in _runs([each < _REPEATED for each in changes]):
        if stop - start > 1 and times[stop + 1] - times[start] > _MAX_FROZEN_SECONDS:
            sides = changes[:start][-_LIVELY_FRAMES:], changes[stop:][:_LIVELY_FRAMES]
            if any(len(side) > 1 and sorted(side)[-2] > _LIVELY for side in sides):
                return True
    return False
