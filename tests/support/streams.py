"""Simulated streams with no cue, and what is known to be in them."""

import os
import subprocess
from contextlib import contextmanager
from itertools import takewhile

import numpy as np
import soundfile

from lipcmd_collect.devices.simulator.free_talker import act, free_talk
from lipcmd_collect.devices.simulator.rig import SimulatedRig
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.devices.simulator.talker import seeded
from lipcmd_collect.signals.acoustic.units import amplitude


def in_turn(words, pause=1.0, first=1.0, seed="", kind="word"):
    """The acts of sim01, who does these one after another."""
    rng, acts = seeded("in turn", seed), []
    for word in words:
        acts.append(act("sim01", kind, word, acts[-1].end_seconds + pause if acts else first, rng))
    return acts


def talk(seconds, *arguments, **more):
    """The acts of `free_talk` that are well over by then."""
    return takewhile(lambda each: each.end_seconds < seconds - 1, free_talk(*arguments, **more))


def blocks_of(protocol, acts, seconds, seed="", who="sim01"):
    stream = SimulatedRig(protocol, seed).perform(who, acts, seconds)
    return (block.samples for name, block in stream if name == "audio")


def sound_of(protocol, acts, seconds=None, seed=""):
    """(channels, frames), by default until a second after the last act."""
    return np.hstack([*blocks_of(protocol, acts, seconds or acts[-1].end_seconds + 1, seed)])


def write_echo(path, protocol, acts, seconds):
    """The echo of the acts alone, to be played into a virtual card that has the stimulus."""
    moving, still = (sound_of(protocol, each, seconds) for each in (acts, []))
    echo = (moving - still).T / amplitude(Room.gain_db)
    soundfile.write(path, echo, protocol.sample_rate, "FLOAT")


@contextmanager
def room_noise(card, path, seconds):
    """While it lasts, a virtual card is as noisy as the simulated room, against the stimulus."""
    room = Room(card.rate)
    noise = room.noise(round(seconds * card.rate), seeded("noise")) / amplitude(room.gain_db)
    soundfile.write(path, noise, card.rate)
    with subprocess.Popen(["paplay", path], env=os.environ | card.env) as player:
        try:
            yield
        finally:
            player.kill()
