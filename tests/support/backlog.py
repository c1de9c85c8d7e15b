"""Stalling a virtual sound card's stream, and timing a beep on it."""

import asyncio
import os
import signal
import time
from contextlib import asynccontextmanager

import numpy as np

from lipcmd_collect.devices.soundcard.device import SoundCard
from lipcmd_collect.devices.soundcard.selection import SoundCardOptions
from lipcmd_collect.signals.acoustic.beep import beep

RATE = 48000


@asynccontextmanager
async def opened_card():
    card = SoundCard(SoundCardOptions(rate=RATE))
    try:
        await card.open()
        await _read_for(card, 1)
        yield card
    finally:
        await card.close()


async def stall(card, seconds):
    os.kill(pid := card._process._process.pid, signal.SIGSTOP)
    try:
        await asyncio.sleep(seconds)
    finally:
        os.kill(pid, signal.SIGCONT)


def onset(samples):
    loud = np.abs(samples) > 0.02
    return loud.argmax() / RATE if loud.any() else None


async def beep_time(card):
    """When a beep was sent, when its block says that it was captured, and when that arrived."""
    await _read_for(card, 1.5)
    sent = time.perf_counter()
    card.play(beep(RATE))
    async with asyncio.timeout(10):
        while (at := onset((block := await card.read()).samples[0])) is None:
            pass
    return sent, block.time + at, time.perf_counter()


async def _read_for(card, seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        await card.read()
