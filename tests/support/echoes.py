"""Simulated recordings of reflectors at known distances."""

import numpy as np

from lipcmd_collect.devices.simulator.acoustics import HOP, Acoustics
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.devices.simulator.talker import MovingMouth
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps
from lipcmd_collect.signals.acoustic.units import amplitude

RATE = 48000
ONE_SWEEP = Sweeps(576, RATE, (Sweep(18000, 21000, 576),))
TWO_SWEEPS = Sweeps(576, RATE, (Sweep(17000, 19000, 576), Sweep(19200, 21200, 576)))


def heard(stimulus, seconds=1.0, *, moving=None, start=0, seed=0, rate=RATE, microphones=2, **room):
    """(microphones, frames), from `start` frames into the loop.

    `moving` is a reflector's centimetres and gain. In the middle third, it sways by 3 mm each way.
    """
    room = Room(rate=rate, speakers=stimulus.speakers, microphones=microphones, **room)
    acoustics, frames = Acoustics(room), round(seconds * rate)
    acoustics.loop(stimulus.loop(rate))
    acoustics.render(rate // 10 + start)  # Past the fade.
    echo = 0
    if moving:
        (cm, gain), third = moving, np.linspace(-1, 2, frames // HOP + 2).clip(0, 1)
        shifts_m = np.tile(0.003 * np.sin(2 * np.pi * third), (3, 1))
        mouth = MovingMouth(np.array([gain, 0, 0]), np.full(3, cm / 100), shifts_m)
        echo = acoustics.echo_of(mouth)[:, :frames]
    rng = np.random.default_rng(seed)
    noise = np.stack([room.noise(frames, rng) for _ in range(microphones)])
    return (acoustics.render(frames) + echo) * np.float32(amplitude(room.gain_db)) + noise


def plain_correlation(samples, period):
    """Of one microphone with one speaker, by its definition: (delays, periods)."""
    period = np.asarray(period, np.float64)
    periods = samples[: len(samples) // len(period) * len(period)].reshape(-1, len(period))
    shifted = np.array([np.roll(period, delay) for delay in range(len(period))])
    return shifted @ periods.T / (period @ period)
