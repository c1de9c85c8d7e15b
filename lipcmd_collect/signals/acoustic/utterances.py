"""Finding utterances in a stream: movement opens one, and stillness closes it.

It reads a `ResponseStream`, as (paths, points). A tone has one path. The measure is the share of a
short window's power that is left once the steady part is taken away, on the path that moves most.
That part may turn, as two clocks make it do, at a speed that each window finds for itself.
"""

import heapq
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import Baseband, quantile
from lipcmd_collect.signals.acoustic.movement import MIN_REST_DB
from lipcmd_collect.signals.acoustic.response import POINTS_PER_SECOND

WORD_HOLD_SECONDS = 0.4  # Well over the halt of a stop consonant.
PHRASE_HOLD_SECONDS = 0.8  # A pause of 0.4 s, and the slow movement on either side of it.

_MOVING_OVER_REST_DB = 6  # Noise alone seldom gets this far.
# Of an utterance that is not clear, whole syllables may pass for stillness. So it needs more.
_CLEAR_OVER_REST_DB = 20
_HOLD_SECONDS_PER_DB = 0.05
_FAINTEST_OVER_REST_DB = 10  # Any fainter, and its end cannot be told.
_MOVING_UNDER_USUAL_DB = 20  # Weaker movement is the mouth settling.
_MIN_POINTS = 45  # With the window's length, 0.25 s of movement. Anything shorter is a twitch.
_MIN_UNCUED_POINTS = 30  # Still more than a gap or a click fills.
_BASELINE_POINTS = 1000
_WINDOW_POINTS = 15
_CALM_POINTS = 8  # With the window's length, about the time that a person takes to react.
_CALM_UNDER_REST_DB = 5  # The calmest such run of mere noise.
_REST_RISE_DB_PER_SECOND = 0.2  # Else one unusually calm moment would lower the limits for good.
_FLOOR = 1e-20  # It only keeps a ratio or a logarithm finite.


class Utterance(NamedTuple):
    """Times count from the stream's start."""

    start_seconds: float
    end_seconds: float
    closed_seconds: float  # When the stillness had lasted long enough.


class UtteranceDetector:
    """`rest_db` is `rest_level_db` of the same set-up. Brief or faint movement is ignored.

    With no cue, a word that it passes over is lost, where a take would only run to its full time.
    So `uncued` counts briefer movement, and renews the baseline as the hours go by.
    """

    def __init__(
        self, rest_db: float, hold_seconds: float = PHRASE_HOLD_SECONDS, *, uncued: bool = False
    ) -> None:
        self._baseline_db = self.rest_db = rest_db
        self._min_points = _MIN_UNCUED_POINTS if uncued else _MIN_POINTS
        self._since_baseline: list[float] | None = [] if uncued else None
        self._recent_db = deque([rest_db] * _CALM_POINTS, _CALM_POINTS)
        self._hold_seconds = hold_seconds
        self._tail: Baseband | None = None  # The points that the next window starts with.
        self._windows = 0
        self._moved: deque[tuple[int, float]] = deque()  # The open utterance's windows and levels,
        self._strongest: list[float] = []  # and a heap of its highest levels. Empty: none is open.

    def feed(self, response: Baseband) -> list[Utterance]:
        """Take in the next points, and give the utterances that they close."""
        if self._tail is not None:
            response = np.concatenate([self._tail, response], axis=-1)
        self._tail = response[:, 1 - _WINDOW_POINTS :].copy()
        closed = [self._step(level_db) for level_db in _levels_db(response).tolist()]
        return [utterance for utterance in closed if utterance]

    def finish(self) -> list[Utterance]:
        """The stream has ended, so an utterance that is open waits for no more stillness."""
        return [utterance] if self.is_open and (utterance := self._close()) else []

    @property
    def is_open(self) -> bool:
        return bool(self._strongest)

    @property
    def settled_seconds(self) -> float:
        """No utterance that is still to be given starts earlier."""
        window = self._moved[0][0] if self.is_open else self._windows
        return (window + _WINDOW_POINTS - 1) / POINTS_PER_SECOND

    @property
    def _usual_db(self) -> float:
        """The level that it has kept up for long enough, which no click or gap can raise."""
        return self._strongest[0] if len(self._strongest) == _MIN_POINTS else self.rest_db

    @property
    def _over_rest_db(self) -> float:
        """The level that it has kept up for as long as the briefest utterance."""
        levels = sorted(self._strongest, reverse=True)[self._min_points - 1 :]
        return levels[0] - self.rest_db if levels else 0

    @property
    def _counts(self) -> bool:
        return self._over_rest_db >= _FAINTEST_OVER_REST_DB

    def _follow_rest(self, level_db: float) -> None:
        """A stream that is calmer than its baseline shows that the participant was not still."""
        self._recent_db.append(level_db)
        if (levels := self._since_baseline) is not None:
            levels.append(level_db)
            if len(levels) == _BASELINE_POINTS:
                self._baseline_db, self._since_baseline = _rest_db(np.array(levels)), []
        calm_db = max(max(self._recent_db) + _CALM_UNDER_REST_DB, MIN_REST_DB)
        risen_db = self.rest_db + _REST_RISE_DB_PER_SECOND / POINTS_PER_SECOND
        self.rest_db = min(self._baseline_db, calm_db, risen_db)

    def _step(self, level_db: float) -> Utterance | None:
        self._follow_rest(level_db)
        window, self._windows = self._windows, self._windows + 1
        if level_db > max(
            self.rest_db + _MOVING_OVER_REST_DB, self._usual_db - _MOVING_UNDER_USUAL_DB
        ):
            self._moved.append((window, level_db))
            heapq.heappush(self._strongest, level_db)
            if len(self._strongest) > _MIN_POINTS:
                heapq.heappop(self._strongest)
            self._trim_start()
        if not self.is_open:
            return None
        still_seconds = (window + _WINDOW_POINTS - self._moved[-1][0]) / POINTS_PER_SECOND
        if still_seconds < self._hold_seconds:
            return None
        faint_db = max(_CLEAR_OVER_REST_DB - self._over_rest_db, 0) if self._counts else 0
        waits = still_seconds < self._hold_seconds + _HOLD_SECONDS_PER_DB * faint_db
        return None if waits else self._close()

    def _trim_start(self) -> None:
        """Faint movement that only ran into an utterance, such as breathing, is no part of it."""
        moved, weak_db = self._moved, self._usual_db - _MOVING_UNDER_USUAL_DB
        faint = self._usual_db - self.rest_db < _FAINTEST_OVER_REST_DB
        while moved[0][1] <= weak_db or (faint and moved[0][0] < moved[-1][0] - POINTS_PER_SECOND):
            moved.popleft()

    def _close(self) -> Utterance | None:
        counts, (first, _), (last, _) = self._counts, self._moved[0], self._moved[-1]
        self._strongest, self._moved = [], deque()
        # Movement enters a window at its end, and leaves it at its start.
        points = first + _WINDOW_POINTS - 1, last + 1, self._windows + _WINDOW_POINTS - 1
        return Utterance(*(point / POINTS_PER_SECOND for point in points)) if counts else None


def rest_level_db(response: Baseband) -> float:
    """The detector's measure while the participant keeps still, for half of the time at least."""
    return _rest_db(_levels_db(response))


def _rest_db(levels_db: NDArray[np.float64]) -> float:
    return max(quantile(levels_db, 0.35), MIN_REST_DB)


def hold_seconds(text: str) -> float:
    """How long the lips must keep still to end this text. Only a single word has no pauses.

    Scripts that have capitals put spaces between their words. Others may not.
    """
    single = text.isalpha() and text.lower() != text.upper()
    return WORD_HOLD_SECONDS if single else PHRASE_HOLD_SECONDS


def _levels_db(response: Baseband) -> NDArray[np.float64]:
    """The measure in each window. With no signal it is 0 dB, so that is never stillness."""
    if response.shape[-1] < _WINDOW_POINTS:
        return np.zeros(0)
    windows = sliding_window_view(response, _WINDOW_POINTS, axis=-1)
    # This lag tells a drift of up to 10 Hz, or 500 parts in a million.
    lag = _WINDOW_POINTS // 3
    speeds = np.angle((windows[..., lag:] * windows[..., :-lag].conj()).sum(axis=(0, 2))) / lag
    turned = windows * np.exp(-1j * np.outer(speeds, np.arange(_WINDOW_POINTS)))
    moving = turned.var(axis=2).max(axis=0)
    whole = np.square(np.abs(windows)).mean(axis=2).max(axis=0)
    return np.asarray(10 * np.log10((moving + _FLOOR) / (whole + _FLOOR)))
