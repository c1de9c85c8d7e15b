"""A simulated person who needs no prompt: words, other words, fidgets and long stillness.

A test instrument. The sizes and speeds of the fidgets are guesses, not measurements.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.devices.simulator.talker import TRAVELS_M, MovingMouth, eased, mouth_of, seeded

POSES_PER_SECOND = 1000
OTHER_WORDS = ("window", "because", "table", "yesterday", "coffee", "morning", "people", "garden")

Kind = Literal["word", "unknown", "fidget"]
Values = NDArray[np.float64]
EchoAndPicture = tuple[MovingMouth, Values]  # An act's `echo` and `seen`.

_SHARES: dict[Kind, float] = {"word": 0.5, "unknown": 0.2, "fidget": 0.3}
_FIRST_SECONDS = 1.0
_PAUSE_SECONDS = (1.0, 3.5)
_LONG_PAUSE_SECONDS, _LONG_PAUSE_SHARE = (20, 120), 0.02
_HAND_ECHOES = np.array([0.1, 0.05, 0.04])  # The palm, the fingers and the arm, when near.
_HEAD_ECHO = 1.5  # Against the mouth alone, as the cheeks and the nose move too.
_FACE_PICTURE_M = 0.3  # The height of what a simulated camera sees.


class Act(NamedTuple):
    """One thing that the person does, with `POSES_PER_SECOND` poses."""

    kind: Kind
    name: str  # The word, or the fidget.
    start_seconds: float
    echo: MovingMouth  # Three reflectors: the mouth's parts, or a hand's.
    # (4, poses): the mouth's opening and pout, and the head's shift to the right and down, as
    # shares of the picture. A hand is outside the picture.
    seen: Values

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + len(self.seen[0]) / POSES_PER_SECOND


def free_talk(
    participant: str,
    words: Sequence[str],
    unknown_words: Sequence[str] = OTHER_WORDS,
    *,
    seed: str = "",
    take_seconds: float = 2.5,
) -> Iterator[Act]:
    """Without end. The words come in turn, with the rest between them at random."""
    rng, start = seeded("free talk", seed), _FIRST_SECONDS
    others = [each for each in unknown_words if each not in words]
    names = {"word": cycle(words), "unknown": cycle(others), "fidget": cycle(FIDGETS)}
    kind: Kind = "word"
    while True:
        if name := next(names[kind], None):
            yield (done := act(participant, kind, name, start, rng, take_seconds))
            long = rng.uniform() < _LONG_PAUSE_SHARE
            start = done.end_seconds + rng.uniform(*_LONG_PAUSE_SECONDS if long else _PAUSE_SECONDS)
        kind = list(_SHARES)[rng.choice(len(_SHARES), p=list(_SHARES.values()))]


def act(
    participant: str,
    kind: Kind,
    name: str,
    start_seconds: float,
    rng: np.random.Generator,
    take_seconds: float = 2.5,
) -> Act:
    """A word is mouthed just as after a beep. A fidget is one of `FIDGETS`, never twice alike."""
    mouth = mouth_of(
        participant,
        name,
        {},
        rate=POSES_PER_SECOND,
        take_seconds=take_seconds,
        rng=rng,
        onset_seconds=0,
    )
    if kind == "fidget":
        return Act(kind, name, start_seconds, *FIDGETS[name](mouth, rng))
    return Act(kind, name, start_seconds, mouth, np.pad(mouth.poses, ((0, 2), (0, 0))))


def _lips(mouth: MovingMouth, poses: Values) -> EchoAndPicture:
    return mouth._replace(shifts_m=TRAVELS_M @ poses), np.pad(poses, ((0, 2), (0, 0)))


def _head(
    mouth: MovingMouth, way_m: Values, away: Values, right: float, down: float
) -> EchoAndPicture:
    """`away` is each part's share of the way, towards or from the microphone."""
    echo = MovingMouth(_HEAD_ECHO * mouth.echoes, mouth.rests_m, np.outer(away, way_m))
    return echo, np.outer([0, 0, right, down], way_m / _FACE_PICTURE_M)


def _hand(way_m: Values, rng: np.random.Generator) -> EchoAndPicture:
    echoes = _HAND_ECHOES * 10 ** rng.uniform(-1.2, 0) * rng.uniform(0.7, 1.3, 3)
    rests_m = rng.uniform(0.1, 0.4) + rng.uniform(0, 0.08, 3)
    shares = [1, rng.uniform(1, 1.4), rng.uniform(0.2, 0.7)]
    return MovingMouth(echoes, rests_m, np.outer(shares, way_m)), np.zeros((4, len(way_m)))


def _path(stops: ArrayLike, seconds: ArrayLike) -> Values:
    """From rest through these places and back to rest, slowing down at each."""
    places, knots = np.pad(np.asarray(stops, float), 1), np.cumsum(np.append(0, seconds))
    return eased(knots, places, POSES_PER_SECOND)


def _swings(
    rng: np.random.Generator,
    counts: tuple[int, int],
    size: tuple[float, float],
    seconds: tuple[float, float],
    back: float = -1,
) -> Values:
    """To and fro. Each range is drawn from once, and each swing then differs a little."""
    stops = np.resize([1, back], count := int(rng.integers(*counts, endpoint=True)))
    stops = stops * rng.uniform(*size) * rng.lognormal(0, 0.2, count)
    return _path(stops, rng.uniform(*seconds) * rng.lognormal(0, 0.15, count + 1))


def _stay(
    rng: np.random.Generator,
    size: tuple[float, float],
    seconds: tuple[float, float],
    stay_seconds: tuple[float, float],
) -> Values:
    """There, and after a while back."""
    there, back = rng.uniform(*seconds, 2)
    return _path([rng.uniform(*size)] * 2, [there, rng.uniform(*stay_seconds), back])


def _nod(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    way_m = _swings(rng, (1, 5), (0.004, 0.015), (0.18, 0.4), back=-0.3)
    return _head(mouth, way_m, rng.uniform(0.3, 0.8) * np.array([0.8, 0.9, 1.2]), 0, 1)


def _shake(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    way_m = _swings(rng, (2, 6), (0.005, 0.02), (0.18, 0.35))
    return _head(mouth, way_m, rng.uniform(0.1, 0.5) * rng.uniform(0.8, 1.2, 3), 1, 0)


def _lean(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    way_m = _stay(rng, (0.003, 0.025), (0.4, 1.3), (0.1, 3))
    return _head(mouth, way_m, rng.uniform(0.9, 1.1, 3), *rng.uniform(-0.5, 0.5, 2))


def _wave(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    return _hand(_swings(rng, (2, 8), (0.01, 0.05), (0.18, 0.35)), rng)


def _reach(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    return _hand(-_stay(rng, (0.03, 0.1), (0.35, 0.9), (0.05, 2)), rng)


def _scratch(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    return _hand(_swings(rng, (4, 16), (0.002, 0.008), (0.09, 0.16)), rng)


def _yawn(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    opening = _stay(rng, (1, 1.6), (0.5, 1.2), (0.2, 1.5))
    return _lips(mouth, np.outer([1, rng.uniform(-0.2, 0.3)], opening))


def _chew(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    opening = _swings(rng, (3, 11), (0.2, 0.5), (0.25, 0.4), back=0)
    return _lips(mouth, np.outer([1, rng.uniform(-0.5, 0.5)], opening))


def _smile(mouth: MovingMouth, rng: np.random.Generator) -> EchoAndPicture:
    spread = _stay(rng, (0.4, 1), (0.25, 0.6), (0.1, 2))
    return _lips(mouth, np.outer([rng.uniform(0, 0.3), -1], spread))


FIDGETS: dict[str, Callable[[MovingMouth, np.random.Generator], EchoAndPicture]] = {
    each.__name__.lstrip("_"): each
    for each in (_nod, _wave, _yawn, _shake, _reach, _chew, _lean, _scratch, _smile)
}
