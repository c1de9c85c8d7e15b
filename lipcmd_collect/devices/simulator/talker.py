"""How a simulated mouth moves. A test instrument: it says nothing about real lips.

Each letter is a pose of the mouth, so words that are spelt alike move alike. People differ in
pace, reach, accent and the shape of the face, and no two takes are the same.
"""

import hashlib
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS

SOUND_M_PER_SECOND = 343
USUAL_DISTANCE_CM = 3
OPEN_AND_SHUT = "(open and shut)"  # In place of a word: the talker does that for the whole take.

# The upper lip, the lower lip and the jaw.
_ECHOES = np.array([0.022, 0.028, 0.02])  # Against the direct path: 15 dB under a hand's.
_DEPTHS_M = np.array([0.0, 0.001, 0.011])  # Behind the front of the mouth, at rest.
TRAVELS_M = np.array([[0.001, -0.004], [0.005, -0.004], [0.008, 0.0]])  # By opening and pout.
_POSES_OF_SHIFTS = np.linalg.pinv(TRAVELS_M)

# The opening and the pout of each group of letters that look alike.
_POSES = {
    "a": (1.0, 0.0),
    "e": (0.6, -0.4),
    "iy": (0.35, -0.6),
    "o": (0.7, 0.7),
    "uwq": (0.25, 1.0),
    "bmp": (-0.25, 0.15),
    "fv": (0.0, -0.35),
    "dlnt": (0.3, -0.1),
    "csxz": (0.1, -0.3),
    "jr": (0.25, 0.5),
    "ghk": (0.5, 0.0),
}
MAX_PAUSE_SECONDS = 0.4  # Between two words of a phrase.
_MAX_POSES = 12  # A longer word is slurred,
_MAX_POSES_PER_SECOND = 14  # and so is a phrase that its take has no time for.
_MAX_WORD_LETTERS = 30  # Any more are a sentence in a script with no spaces.
_REACTIONS = (0.08, 0.2)  # The quickest and the slowest, as shares of the take.
_MAX_REACTION_TAKE_SECONDS = 2.5  # A longer take does not make a phrase start later.
_LAST_REST_SECONDS = 0.3  # After a phrase that fills its take.


class Face(NamedTuple):
    pace: float
    reach: NDArray[np.float64]
    echoes: NDArray[np.float64]
    depths_m: NDArray[np.float64]
    reaction: float  # As a share of the take.


class MovingMouth(NamedTuple):
    """The upper lip, the lower lip and the jaw, through one utterance."""

    echoes: NDArray[np.float64]  # Against the direct path.
    rests_m: NDArray[np.float64]  # How far away each is at rest.
    shifts_m: NDArray[np.float64]  # (parts, poses): how much further.

    @property
    def poses(self) -> NDArray[np.float64]:
        """(2, poses): the opening and the pout that give those shifts."""
        return _POSES_OF_SHIFTS @ self.shifts_m


def seeded(*parts: object) -> np.random.Generator:
    digest = hashlib.sha256("\n".join(map(str, parts)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def mouth_of(
    participant: str,
    word: str,
    attributes: Attributes,
    *,
    rate: float,
    take_seconds: float,
    rng: np.random.Generator,
    onset_seconds: float | None = None,
    pause_seconds: float | None = None,
) -> MovingMouth:
    """One utterance, from the start of the beep, with `rate` poses a second."""
    face = _face(participant)
    longest, max_poses = min(0.55 * take_seconds, take_seconds - 0.16), _MAX_POSES
    reaction_scale = take_seconds
    if len(word.split()) > 1 or len(word) > _MAX_WORD_LETTERS:
        reaction_scale = min(take_seconds, _MAX_REACTION_TAKE_SECONDS)
        longest = max(longest, take_seconds - _REACTIONS[1] * reaction_scale - _LAST_REST_SECONDS)
        max_poses = max(max_poses, int(longest * _MAX_POSES_PER_SECOND))
    if word == OPEN_AND_SHUT:
        poses, holds, pauses = _openings(longest, rng)
    else:
        poses, holds, pauses = _word_poses(participant, word, max_poses, pause_seconds)
    poses = poses * rng.normal(1, 0.08) + rng.normal(0, 0.05, poses.shape)
    poses[[0, -1]] = 0
    holds = holds * rng.lognormal(0, 0.08, len(holds)) * face.pace * rng.normal(1, 0.03)
    if len(at := np.flatnonzero(pauses)):
        poses, holds = np.insert(poses, at, poses[at], axis=0), np.insert(holds, at, pauses[at])
    if onset_seconds is None:
        waits = np.clip(face.reaction + rng.normal(0, 0.012), *_REACTIONS) * reaction_scale
        onset_seconds = BEEP_SECONDS + GUARD_SECONDS + max(waits, 0.06)
    knots = onset_seconds + min(longest / holds.sum(), 1) * np.cumsum([0, *holds])
    mouth = [eased(knots, column, rate) for column in poses.T]
    shifts_m = (TRAVELS_M * face.reach) @ mouth
    distance_cm = _distance_cm(attributes)
    rests_m = distance_cm / 100 + face.depths_m + rng.normal(0, 0.0004)
    return MovingMouth(face.echoes * USUAL_DISTANCE_CM / distance_cm, rests_m, shifts_m)


def eased(
    knots: NDArray[np.float64], places: NDArray[np.float64], rate: float
) -> NDArray[np.float64]:
    """A way through the places at those times, which slows to a halt at each."""
    time, numbers = np.arange(int(knots[-1] * rate) + 2) / rate, np.arange(len(knots))
    step, within = np.divmod(np.interp(time, knots, numbers), 1)
    return np.asarray(np.interp(step + np.sin(np.pi / 2 * within) ** 2, numbers, places))


def voice(rate: int, seconds: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """A vowel with a falling pitch, as strong as a full-scale sine."""
    progress = np.linspace(0, 1, round(seconds * rate))
    turns = np.cumsum(rng.uniform(100, 230) * (1 - 0.15 * progress)) / rate
    harmonics = np.arange(1, 13)
    weights = rng.uniform(0.3, 1, len(harmonics)) / harmonics
    vowel = weights @ np.sin(2 * np.pi * np.outer(harmonics, turns)) / np.linalg.norm(weights)
    return np.asarray(vowel * np.clip(np.minimum(progress, 1 - progress) / 0.1, 0, 1))


def _distance_cm(attributes: Attributes) -> float:
    given = attributes.get("distance_cm")
    return max(given, 1) if isinstance(given, int | float) else USUAL_DISTANCE_CM


@lru_cache(maxsize=64)
def _face(participant: str) -> Face:
    rng = seeded("face", participant)
    return Face(
        pace=rng.uniform(0.88, 1.12),
        reach=rng.uniform(0.8, 1.2, TRAVELS_M.shape),
        echoes=_ECHOES * rng.uniform(0.8, 1.2, len(_ECHOES)),
        depths_m=_DEPTHS_M + rng.normal(0, 0.0006, len(_ECHOES)),
        reaction=rng.uniform(0.12, 0.16),
    )


@lru_cache(maxsize=1024)
def _word_poses(
    participant: str, word: str, max_poses: int, pause_seconds: float | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """One person's poses from rest to rest, the seconds between them, and the pause in each."""
    parts = enumerate(unicodedata.normalize("NFKD", word.lower()).split())
    spelt = [(number, each) for number, part in parts for each in part if each.isalnum()]
    numbers, letters = zip(*(spelt[:: len(spelt) // max_poses + 1] or [(0, "a")]), strict=True)
    poses = np.array([(0, 0), *map(_pose, letters), (0, 0)], np.float64)
    of_word, accent = seeded("word", word), seeded("accent", participant, word)
    poses += of_word.normal(0, 0.15, poses.shape) + accent.normal(0, 0.08, poses.shape)
    holds = of_word.uniform(0.7, 1.3, len(poses) - 1) * accent.lognormal(0, 0.06, len(poses) - 1)
    # Half of the words run into the next.
    habits = accent.uniform(-MAX_PAUSE_SECONDS, MAX_PAUSE_SECONDS, len(poses)).clip(0)
    ends_word = np.pad(np.diff(numbers) > 0, (1, 2))
    pauses = ends_word * (habits if pause_seconds is None else pause_seconds)
    return poses, holds * (0.55 + 0.09 * len(letters)) / len(holds), pauses


def _openings(
    seconds: float, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """As `_word_poses`. The mouth opens and shuts at the uneven pace of `doctor`'s prompts."""
    poses = np.array([(0, 0), *[_pose("a"), (0, 0)] * max(round(seconds / 1.6), 1)], np.float64)
    pauses = np.pad(rng.uniform(0.2, 0.9, len(poses) - 2), 1)
    return poses, rng.uniform(0.15, 0.35, len(poses) - 1), pauses


def _pose(letter: str) -> tuple[float, float]:
    if found := [pose for letters, pose in _POSES.items() if letter in letters]:
        return found[0]
    rng = seeded("letter", letter)
    return rng.uniform(0.3, 1), rng.uniform(-0.6, 1)
