"""Simulated takes on random devices, with known faults, through the capture's own parts."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipcmd_collect.devices.base import Block
from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import Cutter
from lipcmd_collect.recorder.capture.setup_check import LISTEN_SECONDS, SetupCheck
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.signals.acoustic.units import amplitude
from lipcmd_collect.signals.verdict import Verdict
from tests.support.contract import envelope

WORDS = "add begin camera help line may music nine pause play record run send set stop up"
WORDS = [*WORDS.split(), "good bye", "have a good time", "ありがとう"]


class Trial:
    """One participant on one device, from the tone's start to one take's verdict."""

    def __init__(self, rng, others=None):
        self.rng = rng
        self.carrier_hz = int(rng.integers(34, 43)) * 500
        self.seconds = float(rng.choice([0.5, 1, 2, 2.5]))
        self.tone_dbfs, margin_db = rng.uniform(-50, -17), rng.uniform(52, 64)
        self.room = Room(
            rate=int(rng.choice([44100, 48000, 48000, 96000])),
            latency_seconds=rng.uniform(0.02, 0.4),
            gain_db=self.tone_dbfs + 12,
            slope_db_per_khz=0,
            noise_dbfs_per_hz=self.tone_dbfs - margin_db - 19,
            clock_ppm=rng.choice([0, rng.uniform(-100, 100)]),
            spur_db=rng.choice([None, rng.uniform(-60, -40)]),
            take_seconds=self.seconds,
            seed=str(rng.integers(1 << 60)),
        )
        if others:  # Drawn apart, so that the trial is otherwise the same.
            tones = others(talker.seeded("tones", self.room.seed), self.carrier_hz)
            gain = min(amplitude(self.tone_dbfs), 0.5 / sum(size for _, size in tones))
            self.room = replace(self.room, tones=tuple((hz, gain * size) for hz, size in tones))
        self.rate = self.room.rate
        self.start = round((self.room.latency_seconds + 0.12) * self.rate)
        self.at = self.start + round(rng.uniform(0.02, self.seconds - 0.02) * self.rate)
        self.word_seconds = min(0.55 * self.seconds, 0.65)  # No word is shorter.
        self.word, self.distance_cm = rng.choice(WORDS), rng.uniform(2, 4)
        self.beeps, self.flagged, self.fidgets = True, False, False
        self.spoil = lambda heard: heard

    def verdict(self):
        rate, carrier_hz, person = self.rate, self.carrier_hz, self.room.seed
        protocol = Protocol(
            words=["a"], tone={"frequency_hz": carrier_hz}, take={"seconds": self.seconds}
        )
        device, setup_check = (
            Simulator(self.room),
            SetupCheck(protocol.audio, rate, LISTEN_SECONDS, patient=True),
        )
        device.loop(Tones((carrier_hz,), level_dbfs=-12).loop(rate))
        if self.fidgets:
            device.room = replace(self.room, take_seconds=2.5)
            device.on_prompt(person, "fidgeting", {})
            device.room = self.room
        while not (rest := setup_check.feed(device.capture(rate // 5))):
            pass
        device.capture(rate)
        self.speak(device)
        if self.beeps:
            device.play(beep(rate))
        heard = self.spoil(device.capture(round(3.5 * rate)).samples[0]).astype(np.float32)
        cutter = Cutter(rate, 44100, protocol.take_frames)
        cut = cutter.feed(Block(heard[None, : self.at], 0))
        cut = cut or cutter.feed(Block(heard[None, self.at :], 0, self.flagged))
        if cut.samples is None or not rest.baseline:
            return Verdict(tuple(cut.faults) or rest.verdict.reasons)
        return protocol.audio.check(cut.samples, cut.faults, rest.baseline)

    def speak(self, device):
        device._rng = talker.seeded("take", self.room.seed)  # The same utterance on any end.
        device.on_prompt(self.room.seed, self.word, {"distance_cm": self.distance_cm})

    def set(self, frames, value):
        self.spoil = lambda heard: np.where(self._within(heard, frames), value, heard)

    def add(self, sound, at):
        self.spoil = lambda heard: heard + np.pad(sound, (at, len(heard)))[: len(heard)]

    def drop(self, frames):
        self.spoil = lambda heard: heard[~self._within(heard, frames)]

    def _within(self, heard, frames):
        return np.abs(np.arange(len(heard)) - self.at - (frames - 1) / 2) < frames / 2


def phase_jump(trial, degrees):
    """Drop a count of frames that turns the tone by about so much, and give the true angle."""
    counts = trial.rng.permutation(np.arange(1, 2049))
    heard_hz = trial.carrier_hz * (1 + trial.room.clock_ppm * 1e-6)
    turns = np.abs((counts * heard_hz / trial.rate + 0.5) % 1 - 0.5) * 360
    best = np.argmin(np.abs(turns - degrees))
    trial.drop(counts[best])
    return turns[best]


def hole(trial, milliseconds):
    trial.set(round(milliseconds * trial.rate / 1000), 0)


def reported_drop(trial, milliseconds):
    trial.drop(round(milliseconds / 10) * trial.rate // 100)  # Whole periods: no phase jump.
    trial.flagged = True


def clipping(trial, frames):
    trial.set(round(frames), 1)


def non_finite(trial, frames):
    trial.set(round(frames), np.nan)


def no_beep(trial, _):
    trial.beeps = False


def faint_tone(trial, under_db):
    """After the beep, the tone falls so far under a margin of 40 dB."""
    gain = amplitude(trial.room.noise_dbfs_per_hz + 19 + 40 - under_db - trial.tone_dbfs)

    def spoil(heard):
        rest = heard[trial.start - trial.rate // 50 :]
        rest[:] = gain * rest + trial.room.noise(len(rest), trial.rng)
        return heard

    trial.spoil = spoil


def no_movement(trial, under_db):
    trial.room = replace(trial.room, echo_db=-under_db)


def starts_early(trial, percent):
    trial.room = replace(trial.room, onset_seconds=0.12 - percent / 100 * trial.word_seconds)
    return _edge_percent(trial, 0)


def ends_late(trial, percent):
    onset = 0.12 + trial.seconds - (1 - percent / 100) * trial.word_seconds
    trial.room = replace(trial.room, onset_seconds=onset)
    return _edge_percent(trial, -1)


def _edge_percent(trial, edge):
    """How far the true echo travels in the take's first or last 50 ms, against its furthest.

    A mouth that is at a standstill there, or hidden in the noise, cannot be seen to be cut off.
    """
    quiet = Simulator(
        replace(
            trial.room,
            noise_dbfs_per_hz=-200,
            clock_ppm=0,
            spur_db=None,
            latency_seconds=0,
            tones=(),
        )
    )
    quiet.loop(Tones((trial.carrier_hz,), level_dbfs=-12).loop(trial.rate))
    quiet.capture(trial.rate // 5)
    trial.speak(quiet)
    take = quiet.capture(round((0.12 + trial.seconds) * trial.rate)).samples[0]
    echo = envelope(take[round(0.12 * trial.rate) :], trial.rate, trial.carrier_hz)
    travels = np.abs(echo[trial.rate // 20 :] - echo[: -(trial.rate // 20)])
    noise = amplitude(trial.room.noise_dbfs_per_hz) * 80**0.5
    return 100 * travels[edge] / max(travels.max(), 25 * noise)


def voice(trial, over_db):
    level = amplitude(max(trial.room.noise_dbfs_per_hz + 30, -75) + over_db)
    seconds = trial.rng.uniform(0.2, 0.6 * trial.seconds)
    at = trial.start + round(trial.rng.uniform(0, 0.4) * trial.seconds * trial.rate)
    trial.add(level * talker.voice(trial.rate, seconds, trial.rng), at)


def lip_smack(trial):
    """A click with three times the tone's amplitude."""
    ringing = trial.rng.normal(0, 1, trial.rate // 500) * np.exp(-np.arange(trial.rate // 500) / 20)
    trial.add(np.clip(ringing, -1.5, 1.5) * 2 * amplitude(trial.tone_dbfs), trial.at)


def breath(trial):
    """The puff of a "p": 0.1 s of rumble, as strong as the tone."""
    frames = trial.rate // 10
    smoothing = np.hanning(trial.rate // 200)
    rumble = np.convolve(trial.rng.normal(0, 1, frames), smoothing, "same") * np.hanning(frames)
    trial.add(rumble / np.abs(rumble).max() * amplitude(trial.tone_dbfs), trial.at)


def fidgety_baseline(trial):
    trial.fidgets = True


class Kind(NamedTuple):
    spoil: Callable
    finding: str
    unit: str
    sizes: tuple[float, float]  # Drawn evenly in their logarithm.
    limit: float  # As docs/checks.md states it.


KINDS = (
    Kind(phase_jump, "gap", "degrees", (5, 180), 15),
    Kind(hole, "gap", "ms", (0.2, 200), 1),
    Kind(reported_drop, "gap", "ms", (10, 100), 10),
    Kind(clipping, "clipping", "frames", (1, 2000), 1),
    Kind(non_finite, "non_finite", "frames", (1, 2000), 1),
    Kind(no_beep, "no_beep", "beep", (1, 1), 1),
    Kind(faint_tone, "no_tone", "dB under a margin of 40", (10, 60), 17),
    Kind(no_movement, "no_movement", "dB under the usual echo", (25, 80), 40),
    Kind(starts_early, "starts_early", "% of its top speed", (8, 70), 30),
    Kind(ends_late, "ends_late", "% of its top speed", (8, 70), 30),
    Kind(voice, "voice", "dB over the room", (6, 40), 15),
)
CLEAN = {
    "plain": lambda trial: None,
    "lip smack": lip_smack,
    "breath": breath,
    "fidgety baseline": fidgety_baseline,
}


def one_tone(rng, carrier_hz):
    """From 150 Hz to 15 kHz away on either side, and up to the carrier's level."""
    away_hz = np.exp(rng.uniform(*np.log([150, 15000])))
    side = rng.choice([-1, 1]) if carrier_hz + away_hz < 21500 else -1
    return [(carrier_hz + side * away_hz, amplitude(rng.choice([0, rng.uniform(-50, 0)])))]


def five_tones(rng, carrier_hz):
    return [tone for _ in range(5) for tone in one_tone(rng, carrier_hz)]


def comb(rng, carrier_hz):
    """The carrier is one of 15 equal tones, 350 Hz apart."""
    above = rng.integers((21500 - carrier_hz) // 350 + 1)
    return [(carrier_hz + 350 * step, 1) for step in range(above - 14, above + 1) if step]


OTHER_TONES = {"one": one_tone, "five": five_tones, "comb": comb}


def spoiled_take(kind, rng, least=None, others=None):
    """The fault's size, and whether it was caught under its own name."""
    trial = Trial(rng, others)
    size = np.exp(rng.uniform(*np.log([least or kind.sizes[0], kind.sizes[1]])))
    true_size = kind.spoil(trial, size)
    verdict = trial.verdict()
    return size if true_size is None else true_size, kind.finding in verdict.reasons + verdict.flags


def clean_take(name, rng, others=None):
    trial = Trial(rng, others)
    CLEAN[name](trial)
    return trial.verdict()
