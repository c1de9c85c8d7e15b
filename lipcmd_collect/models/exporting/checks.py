"""The checks in the graph: whether every microphone hears the stimulus, and something moves."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from lipcmd_collect.models.exporting.arithmetic import TINY
from lipcmd_collect.models.exporting.channel import GraphChannel
from lipcmd_collect.models.exporting.gaps import has_gap
from lipcmd_collect.models.exporting.graph import Value, arange, where
from lipcmd_collect.models.exporting.movement import moves
from lipcmd_collect.models.exporting.response import read
from lipcmd_collect.models.exporting.speakers import heard_speakers
from lipcmd_collect.signals.acoustic import checks, movement
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.response import Demodulator, demodulator
from lipcmd_collect.study.importing.decoding import MIN_SECONDS

_MIN_POINTS = 5  # Of a response, to measure its noise and find its clicks in.
_LASTING_SECONDS = 1  # A shorter stimulus must fill half of the take, as in a file.


class GraphFindings(NamedTuple):
    heard: Value  # Every microphone hears the stimulus, and every speaker is heard.
    moved: Value  # That, and something moves.
    unbroken: Value  # No audio seems lost.


def min_frames(audio: Audio) -> int:
    """Of a take that can be judged."""
    reader = demodulator(audio.stimulus, audio.rate)
    window = movement.SideBandWindow.of(reader, movement.LONG_SECONDS, movement.SMOOTH_SECONDS)
    points = max(window.points, _MIN_POINTS)
    return max(math.ceil(MIN_SECONDS * audio.rate), (points + reader.hops - 1) * reader.hop)


def check_channels(channels: Sequence[Value], audio: Audio) -> GraphFindings:
    """They are already without other tones."""
    reader = demodulator(audio.stimulus, audio.rate)
    (first, end), least = _between_ramps(channels, reader), min_frames(audio)
    # A part that is too short is widened, as the arithmetic below runs in any case.
    stop = end.at_least(first + least).at_most(channels[0].length())
    start = first.at_most(stop - least)
    measured = [GraphChannel(each[start:stop], reader, audio.stimulus) for each in channels]
    heard = reduce(operator.and_, [each.found for each in measured])
    if audio.stimulus.speakers > 1:
        speakers = reduce(operator.or_, [heard_speakers(each, audio.stimulus) for each in measured])
        heard = heard & (~speakers).count().equals(0)
    moved = heard & (end - first >= least) & moves(measured)
    return GraphFindings(heard, moved, ~reduce(operator.or_, map(has_gap, measured)))


def _between_ramps(channels: Sequence[Value], reader: Demodulator) -> tuple[Value, Value]:
    """The frames in which the stimulus is up. Digital silence at either end counts as a ramp."""
    sizes = reduce(operator.add, [read(each, reader).power().sum(0) for each in channels]).sqrt()
    sizes = sizes / (_usual_size(sizes, reader) + TINY)

    def ramp_frames(sizes: Value, overshoot_points: int = 0) -> Value:
        come = (sizes > 0.25).argmax()
        risen = come + (sizes[come : come + reader.points(checks.MAX_RAMP_SECONDS)] > 0.9).argmax()
        sudden = risen < max(reader.points(checks.SUDDEN_SECONDS), 3)
        absent = (sizes[0] <= checks.ABSENT) | (sudden & (sizes[0] <= 0.5))
        over = (sizes > 1.1) & (places < risen + overshoot_points)
        points = where(over, places, risen).max().at_least(risen) + (reader.hops - 1)
        frames = points * reader.hop + round(checks.RAMP_END_SECONDS * reader.rate)
        return where((risen > 0) & absent, frames, 0)

    places, frames = arange(sizes.length()), channels[0].length()
    first = ramp_frames(sizes, reader.points(checks.OVERSHOOT_SECONDS))
    last = ramp_frames(sizes[sizes.length() - 1 - places])
    return first, frames - where(last > 0, last + frames % reader.hop, 0)


def _usual_size(sizes: Value, reader: Demodulator) -> Value:
    """The median of what is not digital silence, or of the stimulus if most of that lacks it."""

    def largest(rank: Value) -> Value:
        return -(-sizes).smallest(rank.at_least(1), ordered=False)[0].max()

    half = (sizes > 0).count() // 2
    lasting = largest(half.at_most(reader.points(_LASTING_SECONDS)))
    sounding = (sizes > lasting / 4).count()
    return largest(where(sounding < half, sounding // 2, half))
