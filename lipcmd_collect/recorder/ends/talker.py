"""How a simulated mouth moves. A test instrument: it says nothing about real lips."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.study.protocol import Attributes

RATE = 1000  # Of the movement's own samples.
SOUND_M_A_SECOND = 343
_USUAL_DISTANCE_CM = 3
_ECHOES = np.array([0.05, 0.03])  # Of lips and jaw, against the direct path.
_REACHES_M = np.array([0.004, 0.007])
_GESTURES = 4


def seeded(*parts: object) -> np.random.Generator:
    digest = hashlib.sha256("\n".join(map(str, parts)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def echo_change(
    participant: str,
    word: str,
    attributes: Attributes,
    carrier_hz: float,
    seconds: float,
    rng: np.random.Generator,
    onset_seconds: float | None = None,
) -> NDArray[np.complex128]:
    """How one utterance changes the echo, from the start of the beep, against the direct path."""
    of_word, of_person = seeded("word", word), seeded("person", participant)
    shape = (len(_ECHOES), _GESTURES)
    sizes = (
        of_word.uniform(-1, 1, shape) * of_person.normal(1, 0.1, shape) * rng.normal(1, 0.05, shape)
    )
    centres = np.sort(of_word.uniform(0.2, 0.8, shape)) + rng.normal(0, 0.01, shape)
    lasts = min(of_word.uniform(0.9, 1.4) * of_person.uniform(0.9, 1.1), 0.55 * seconds)
    onset = 0.12 + rng.uniform(0.1, 0.18) * seconds if onset_seconds is None else onset_seconds
    progress = (np.arange(round((onset + lasts) * RATE) + 1) / RATE - onset) / lasts
    bumps = np.cos(np.pi / 2 * np.clip((progress - centres[..., None]) / 0.17, -1, 1)) ** 2
    shifts_m = _REACHES_M[:, None] * np.sum(sizes[..., None] * bumps, axis=1)
    distance_cm = attributes.get("distance_cm", _USUAL_DISTANCE_CM)
    distance_cm = (
        max(distance_cm, 1) if isinstance(distance_cm, int | float) else _USUAL_DISTANCE_CM
    )
    rests_m = distance_cm / 100 + of_person.normal(0, 0.0005, len(_ECHOES))
    radians_a_metre = 4 * np.pi * carrier_hz / SOUND_M_A_SECOND
    at_rest = _ECHOES * _USUAL_DISTANCE_CM / distance_cm * np.exp(-1j * radians_a_metre * rests_m)
    return np.asarray(at_rest @ (np.exp(-1j * radians_a_metre * shifts_m) - 1))
