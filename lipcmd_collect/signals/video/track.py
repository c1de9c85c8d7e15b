"""A face's track through a clip, with the frames that lack a face bridged."""

import math
from collections.abc import Iterable, Iterator
from copy import copy

from lipcmd_collect.signals.video.landmarks import MOUTH_CORNERS, FaceTracker, eye_distance
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.warp import Points

Tracked = tuple[Frame, Points | None]

BRIDGE_SECONDS = 0.25  # The longest time between two frames that show the face.
# How far the mouth may move, in eye distances, for its place in between to be known.
_MAX_BRIDGED_SHIFT = 0.4
_MAX_SKIPPED_SHIFT = 0.06


def track_frames(frames: Iterable[Frame], step_seconds: float = 0) -> Iterator[Tracked]:
    """With a step, the landmarks of a steady mouth are found only so often, and interpolated in
    between. Those tell where the mouth is, but not how it moves."""
    return _bridged(_found(frames, step_seconds))


def _found(frames: Iterable[Frame], step_seconds: float) -> Iterator[Tracked]:
    tracker, last = FaceTracker(), None
    for *skipped, frame in _groups(frames, step_seconds):
        if skipped and last and (before := last[1]) is not None:
            after = (ahead := copy(tracker)).track(frame)
            if after is not None and _shift(before, after) < _MAX_SKIPPED_SHIFT:
                yield from _between((last[0].time, before), skipped, (frame.time, after))
                yield (last := (frame, after))
                tracker = ahead
                continue
        for each in (*skipped, frame):
            yield (last := (each, tracker.track(each)))


def _groups(frames: Iterable[Frame], seconds: float) -> Iterator[list[Frame]]:
    """The first frame alone. Then each group ends so long after the one before."""
    group, due = [], -math.inf
    for frame in frames:
        group.append(frame)
        if not seconds or frame.time >= due:
            yield group
            group, due = [], frame.time + seconds
    if group:
        yield group


def _bridged(found: Iterable[Tracked]) -> Iterator[Tracked]:
    """At an end of the clip, the nearest landmarks are held for half as long."""
    lost: list[Frame] = []
    before: Points | None = None
    since: float | None = None  # When those were found, or else when the clip began.
    for frame, points in found:
        since = frame.time if since is None else since
        near = frame.time - since <= BRIDGE_SECONDS / (2 if before is None else 1)
        if points is None:
            lost.append(frame)
        elif lost and near and (before is None or _shift(before, points) < _MAX_BRIDGED_SHIFT):
            first = points if before is None else before
            yield from _between((since, first), lost, (frame.time, points))
            lost = []
        if points is not None or not near:
            yield from ((each, None) for each in lost)
            lost = []
        if points is not None:
            before, since = points, frame.time
            yield frame, points
    held = lost and since is not None and lost[-1].time - since <= BRIDGE_SECONDS / 2
    yield from ((each, before if held else None) for each in lost)


def _between(
    first: tuple[float, Points], frames: list[Frame], last: tuple[float, Points]
) -> Iterator[Tracked]:
    (start, before), (end, after) = first, last
    for frame in frames:
        yield frame, before + (after - before) * ((frame.time - start) / ((end - start) or 1))


def _shift(before: Points, after: Points) -> float:
    """Of the mouth's corner that moved further."""
    return max(math.dist(before[n], after[n]) for n in MOUTH_CORNERS) / eye_distance(before)
