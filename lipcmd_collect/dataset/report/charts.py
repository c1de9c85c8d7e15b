"""The report's tables and charts, as numbers. The page only lays them out."""

import io
import math
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from PIL import Image

from lipcmd_collect.dataset.filmstrip import take_filmstrip
from lipcmd_collect.dataset.report.statistics import ParticipantStatistics
from lipcmd_collect.dataset.review import take_image
from lipcmd_collect.errors import DataError, LipcmdError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.doppler import ROWS
from lipcmd_collect.signals.acoustic.image import COLOURS, ByteImage, resize
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take import Take

_TONE_POINTS = 100  # For one participant, however many takes.
_LOWEST_TONE_DBFS = -90  # One silent take must not flatten everyone's line.
_MAX_MAP_COLUMNS = 300
_TILES, _TILE_PIXELS = 6, 72
_OPENING_POINTS = 100


class Axis(NamedTuple):
    ticks: list[float]

    @classmethod
    def covering(cls, low: float, high: float, max_steps: int) -> "Axis":
        least = (high - low) / max_steps
        step = next(
            size
            for size in (n * 10.0**power for power in range(-2, 9) for n in (1, 2, 5))
            if size >= least
        )
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls([round(n * step, 2) for n in range(first, max(last, first + 1) + 1)])

    def down(self, value: float) -> float:
        """How far from the top, in hundredths."""
        share = (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0])
        return round(100 * min(max(share, 0), 1), 1)


class WordBox(NamedTuple):
    word: str
    takes: int
    seconds: list[float]  # The 5th, 25th, 50th, 75th and 95th percentiles.


class BoxPlot(NamedTuple):
    axis: Axis
    boxes: list[WordBox]
    median: float


def box_plot(seconds: Mapping[str, Sequence[float]], words: Sequence[str]) -> BoxPlot | None:
    found = [
        WordBox(
            word, len(seconds[word]), np.percentile(seconds[word], (5, 25, 50, 75, 95)).tolist()
        )
        for word in words
        if seconds.get(word)
    ]
    if not found:
        return None
    median = float(np.median(np.concatenate(list(seconds.values()))))
    return BoxPlot(Axis.covering(0, max(box.seconds[-1] for box in found), 6), found, median)


class Trace(NamedTuple):
    """One participant's tone, take by take. Places are in hundredths of the chart."""

    person: ParticipantStatistics
    median_dbfs: float
    line: str
    band: str
    session_starts: list[float]


def tone_traces(people: Iterable[ParticipantStatistics]) -> tuple[Axis, list[Trace]] | None:
    """All on one axis."""
    measured = [
        (person, np.maximum(tones, _LOWEST_TONE_DBFS))
        for person in people
        if (tones := [tone for session in person.sessions for tone in session.tones_dbfs])
    ]
    if not measured:
        return None
    everyone = np.concatenate([tones for _, tones in measured])
    axis = Axis.covering(everyone.min() - 1, everyone.max() + 1, 3)
    return axis, [_trace(person, tones, axis) for person, tones in measured]


def _trace(person: ParticipantStatistics, tones: np.ndarray, axis: Axis) -> Trace:
    runs = np.array_split(tones, min(_TONE_POINTS, len(tones)))
    runs = runs if len(runs) > 1 else runs * 2  # A line needs two points.

    def points(levels: Iterable[float]) -> list[str]:
        return [f"{100 * n / (len(runs) - 1):.1f},{axis.down(y)}" for n, y in enumerate(levels)]

    ends = accumulate(len(session.tones_dbfs) for session in person.sessions)
    return Trace(
        person,
        float(np.median(tones)),
        " ".join(points(np.sort(run)[len(run) // 2] for run in runs)),
        " ".join([*points(map(max, runs)), *reversed(points(map(min, runs)))]),
        sorted({round(100 * end / len(tones), 1) for end in ends if 0 < end < len(tones)}),
    )


class SampleCounts(NamedTuple):
    """A row of the paper's table 2. Each list is for training, then testing."""

    group: str
    words: int
    each: list[tuple[int, int]]  # The fewest and the most that a participant has.
    everyone: list[int]


def sample_counts(
    protocol: Protocol, people: Iterable[ParticipantStatistics]
) -> list[SampleCounts]:
    begun, rows = [person for person in people if person.sides], []
    for group, words in protocol.word_groups.items():
        sides = [
            [sum(person.sides[word, test] for word in words) for person in begun] or [0]
            for test in (False, True)
        ]
        each = [(min(counts), max(counts)) for counts in sides]
        rows.append(SampleCounts(group, len(words), each, list(map(sum, sides))))
    return rows


def map_data_urls(study: Study, take: Take) -> list[str]:
    """Each microphone's picture as a data: address, unless the take's file is damaged."""
    try:
        return list(map(_data_url, take_image(study, take)))
    except DataError:
        return []


class FilmChart(NamedTuple):
    address: str = ""  # Of the strip. Empty if it could not be made.
    opening: str = ""  # An SVG path, in hundredths of the chart.
    note: str = ""


def film_chart(take: Take) -> FilmChart:
    """The opening is drawn only where no map is, as it takes a look at every frame."""
    alone = not take.head.settings.has_audio
    try:
        film = take_filmstrip(take, None if alone else _TILES)
    except LipcmdError as error:
        return FilmChart(note=f"No frames are shown. {error.cause}")
    strip = film.strip(take.seconds, _TILES, _TILES * (_TILE_PIXELS + 1) - 1, _TILE_PIXELS)
    shares = film.openings(take.seconds, _OPENING_POINTS if alone else 0) / film.full_opening
    heights = np.maximum(95 * shares, 2)  # Shut lips still show, unlike a missing frame.
    bars = (f"M{x} 100h1v-{y:.0f}h-1z" for x, y in enumerate(heights) if not np.isnan(y))
    note = "Where no mouth is found, the whole picture is shown." if film.faceless else ""
    return FilmChart(_encoded(Image.fromarray(strip), "jpeg"), "".join(bars), note)


def _data_url(image: ByteImage) -> str:
    columns = min(max(image.shape[1], 1), _MAX_MAP_COLUMNS)
    png = Image.fromarray(resize(image, ROWS, columns)[::-1].copy())
    png.putpalette(COLOURS.tobytes())
    return _encoded(png, "png")


def _encoded(image: Image.Image, kind: str) -> str:
    image.save(buffer := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"
