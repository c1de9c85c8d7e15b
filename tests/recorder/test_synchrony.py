"""The match, on echoes and mouths that are not the simulator's."""

import numpy as np
import pytest

from lipcmd_collect.recorder.doctor.camera import PROMPT_SECONDS
from lipcmd_collect.recorder.doctor.synchrony import lip_change, match_delay
from lipcmd_collect.signals.video.observation import Observation
from tests.support.synchrony import echo_of

TIMES = np.arange(0, 13, 0.002)


def movement(rng, holds=None):
    """From 0 to 1 and back. It opens faster than it shuts."""
    holds = rng.uniform(0.3, 0.9, 30) if holds is None else holds
    knots = np.cumsum(np.column_stack([holds, np.resize([0.12, 0.3], len(holds))]))
    return np.interp(TIMES, knots, np.resize([0, 1, 1, 0], len(knots)))


def seen(opening, delay, rng, fps=30):
    """A dark slit, under a lamp that flickers."""
    rows, times = np.abs(np.arange(96) - 48)[:, None], np.arange(0, 13, 1 / fps)
    frames = []
    for time in times[rng.uniform(size=len(times)) > 0.05]:
        slit = np.clip(rows - 15 * np.interp(time, TIMES, opening), 0.2, 1) * np.ones(96)
        pixels = 150 * rng.normal(1, 0.02) * slit + rng.normal(0, 3, slit.shape)
        frames.append(Observation(time + delay, mouth=pixels.astype(np.uint8)))
    return lip_change(frames)


@pytest.mark.parametrize("seed", range(8))
def test_any_delay_in_the_range_is_found_whatever_the_echos_phases(seed):
    rng = np.random.default_rng(seed)
    opening = movement(rng, np.array(PROMPT_SECONDS) - rng.uniform(0.1, 0.3, len(PROMPT_SECONDS)))
    delay = np.linspace(-0.18, 0.58, 8)[seed]
    lips = seen(opening, delay, rng, fps=(15, 30)[seed % 2])
    found = match_delay(echo_of(TIMES, [opening, opening**2], rng), lips)
    assert found.seconds == pytest.approx(delay, abs=1 / 30)


@pytest.mark.parametrize("seed", range(8))
def test_another_mouths_echo_gives_no_delay(seed):
    rng = np.random.default_rng(seed)
    echo = echo_of(TIMES, [movement(rng)], rng)
    assert match_delay(echo, seen(movement(rng), 0.1, rng)).seconds is None


def test_an_even_rhythm_gives_no_delay_as_it_matches_at_several():
    rng = np.random.default_rng(0)
    opening = np.clip(0.5 + np.sin(2 * np.pi * TIMES / 0.9), 0, 1)
    found = match_delay(echo_of(TIMES, [opening], rng), seen(opening, 0.1, rng))
    assert found.seconds is None
    assert found.correlation > 0.6


@pytest.mark.parametrize("mouth", [None, np.zeros((96, 96), np.uint8)])
def test_no_face_or_a_frozen_picture_gives_no_delay(mouth):
    rng = np.random.default_rng(0)
    lips = lip_change([Observation(time, mouth=mouth) for time in TIMES[::16]])
    assert match_delay(echo_of(TIMES, [movement(rng)], rng), lips).seconds is None
