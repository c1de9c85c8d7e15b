"""Simulated takes on random devices, with known faults, through the capture's own parts."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipcmd_collect.devices.base import Block
from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.acoustics import Acoustics
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import Cutter
from lipcmd_collect.recorder.capture.setup_check import LISTEN_SECONDS, SetupCheck
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.signals.acoustic.units import amplitude, decibels
from lipcmd_collect.signals.verdict import Verdict
from tests.support.contract import envelope
from tests.support.random_stimuli import RANDOM_STIMULI

WORDS = "add begin camera help line may music nine pause play record run send set stop up"
WORDS = [*WORDS.split(), "good bye", "have a good time", "ありがとう"]
SLOW_JUMP_DEGREES = 30  # The limit for any stimulus but one tone.
MIN_PERIODS = 25  # In a take, as docs/checks.md asks.


class Trial:
    """One participant on one device, from the stimulus's start to one take's verdict."""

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
        self.settings = {"tone": {"frequency_hz": self.carrier_hz}}
        self.channel, self.speaker_gains = 0, None
        self.names = ""  # What the advice must start with.

    def use(self, draw, least_microphones=1, least_speakers=1):
        """Another stimulus, or more microphones. The faintest has the level and the margin."""
        rng = talker.seeded("stimulus", self.room.seed)
        microphones = max(int(rng.choice([1, 2, 2, 4])), least_microphones)
        self.settings |= {"channels": microphones}
        if draw:
            rate, speakers = int(rng.choice([44100, 48000])), int(rng.integers(least_speakers, 3))
            self.settings = {"channels": microphones, "sample_rate": rate}
            self.settings |= draw(rng, rate, speakers)
        stimulus = self.protocol.stimulus
        if self.seconds < MIN_PERIODS * getattr(stimulus, "period_frames", 0) / 44100:
            self.seconds, self.word_seconds = 2.5, 0.65
            self.at = self.start + round(rng.uniform(0.02, 2.48) * self.rate)
        room = replace(
            self.room,
            speakers=stimulus.speakers,
            microphones=microphones,
            slope_db_per_khz=rng.uniform(-4, 0),
            take_seconds=self.seconds,
        )
        (acoustics := Acoustics(replace(room, clock_ppm=0))).loop(stimulus.loop(self.rate))
        heard = acoustics.render(self.rate + 4800)[:, 4800:]
        faintest, loudest = np.sqrt(2 * np.mean(heard**2, axis=1)).min(), np.abs(heard).max()
        lower_db = max(self.tone_dbfs + decibels(loudest / faintest) + 12, 0)  # Room for a smack.
        self.tone_dbfs -= lower_db
        self.room = replace(
            room,
            gain_db=self.tone_dbfs - decibels(faintest),
            noise_dbfs_per_hz=room.noise_dbfs_per_hz - lower_db,
        )
        self.carrier_hz, self.channel = sum(stimulus.band_hz) // 2, int(rng.integers(microphones))

    @property
    def protocol(self):
        return Protocol(words=["a"], take={"seconds": self.seconds}, **self.settings)

    def verdict(self):
        rate, protocol = self.rate, self.protocol
        device, setup_check = (
            Simulator(self.room),
            SetupCheck(protocol.audio, rate, LISTEN_SECONDS, patient=True),
        )
        device.loop(loop := protocol.stimulus.loop(rate))
        if self.fidgets:
            device.room = replace(self.room, take_seconds=2.5)
            device.on_prompt(self.room.seed, "fidgeting", {})
            device.room = self.room
        while not (rest := setup_check.feed(device.capture(rate // 5))):
            pass
        if self.speaker_gains is not None:
            device.loop(loop * self.speaker_gains)
        device.capture(rate)
        self.speak(device)
        if self.beeps:
            device.play(beep(rate))
        heard = device.capture(round(3.5 * rate)).samples
        if "tone" not in self.settings:
            self.at = self._while_it_sounds(heard[self.channel])
        heard = self.spoil(heard).astype(np.float32)
        cutter = Cutter(rate, protocol.sample_rate, protocol.take_frames)
        cut = cutter.feed(Block(heard[:, : self.at], 0))
        cut = cut or cutter.feed(Block(heard[:, self.at :], 0, self.flagged))
        if cut.samples is None or not rest.baseline:
            return Verdict(tuple(cut.faults) or rest.verdict.reasons)
        return protocol.audio.check(cut.samples, cut.faults, rest.baseline)

    def _while_it_sounds(self, heard):
        """The nearest moment from which a millisecond has half the mean power or more."""
        frames, take = self.rate // 1000, heard[self.start :][: round(self.seconds * self.rate)]
        powers = np.mean(take[: len(take) // frames * frames].reshape(-1, frames) ** 2, axis=1)
        loud = self.start + frames * (20 + np.flatnonzero(powers[20:-20] > powers.mean() / 2))
        return loud[np.argmin(np.abs(loud - self.at))]

    def speak(self, device):
        device._rng = talker.seeded("take", self.room.seed)  # The same utterance on any end.
        device.on_prompt(self.room.seed, self.word, {"distance_cm": self.distance_cm})

    def set(self, frames, value):
        self.spoil = lambda heard: np.where(self._within(heard, frames), value, heard)

    def add(self, sound, at):
        self.spoil = lambda heard: heard + np.pad(sound, (at, heard.shape[1]))[: heard.shape[1]]

    def drop(self, frames):
        self.spoil = lambda heard: heard[:, ~self._within(heard, frames)]

    def on_one_channel(self):
        """Confine the fault to it."""
        spoil, self.names = self.spoil, f"Channel {self.channel + 1}:"
        self.spoil = lambda heard: np.where(
            np.arange(len(heard))[:, None] == self.channel, spoil(heard.copy()), heard
        )

    def _within(self, heard, frames):
        return np.abs(np.arange(heard.shape[1]) - self.at - (frames - 1) / 2) < frames / 2


def phase_jump(trial, degrees):
    """Drop a count of frames that turns the stimulus by about so much, and give the true angle.

    For several frequencies, it is the angle by which a tone would change as much.
    """
    counts = trial.rng.permutation(np.arange(1, 2049))
    hz, amplitudes = trial.protocol.stimulus.spectrum.occupied()
    powers = np.sum(np.abs(amplitudes * trial.room.response(hz)) ** 2, axis=0)
    radians = 2 * np.pi * np.outer(counts, hz * (1 + trial.room.clock_ppm * 1e-6)) / trial.rate
    turns = np.degrees(np.arccos(np.clip(np.cos(radians) @ powers / powers.sum(), -1, 1)))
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
    """After the beep, the stimulus falls so far under a margin of 40 dB."""
    gain = amplitude(trial.room.noise_dbfs_per_hz + 19 + 40 - under_db - trial.tone_dbfs)

    def spoil(heard):
        for rest in heard[:, trial.start - trial.rate // 50 :]:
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
            speakers=1,
            microphones=1,
            slope_db_per_khz=0,
            gain_db=trial.tone_dbfs + 12,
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


def silent_channel(trial, _):
    trial.spoil = np.zeros_like
    trial.on_one_channel()


def unplugged_channel(trial, over_db):
    """It gives only noise, so far over the room's."""
    trial.spoil = lambda heard: amplitude(over_db) * trial.room.noise(heard.shape[1], trial.rng)
    trial.on_one_channel()


def clipped_channel(trial, frames):
    clipping(trial, frames)
    trial.on_one_channel()


def rail_to_rail_channel(trial, frames):
    trial.set(round(frames), trial.rng.choice([-1, 32767 / 32768], round(3.5 * trial.rate)))
    trial.on_one_channel()


def non_finite_channel(trial, frames):
    non_finite(trial, frames)
    trial.on_one_channel()


def hole_in_a_channel(trial, milliseconds):
    hole(trial, milliseconds)
    trial.on_one_channel()


def noise_in_a_channel(trial, milliseconds):
    """In the signal's place, from 30 dB under it up to 20 dB over it."""
    size = min(amplitude(trial.tone_dbfs + trial.rng.uniform(-30, 20)), 0.9)
    noise = trial.rng.uniform(-size, size, round(3.5 * trial.rate))
    trial.at = min(trial.at, trial.start + round((trial.seconds - 0.1) * trial.rate))
    trial.set(round(milliseconds * trial.rate / 1000), noise)
    trial.on_one_channel()


def copied_channel(trial, under_db):
    source = (trial.channel + 1) % trial.room.microphones
    trial.spoil = lambda heard: heard[source] * amplitude(1 - under_db)
    trial.on_one_channel()
    trial.names = "Channels {} and {}:".format(*sorted([source + 1, trial.channel + 1]))


def dead_speaker(trial, under_db):
    dead = trial.rng.integers(trial.room.speakers)
    trial.speaker_gains = np.where(np.arange(2)[:, None] == dead, amplitude(-under_db), 1)
    trial.names = f"Speaker {dead + 1}:"


class Kind(NamedTuple):
    spoil: Callable
    finding: str | None  # None: any fault.
    unit: str
    sizes: tuple[float, float]  # Drawn evenly in their logarithm.
    limit: float  # As docs/checks.md states it.
    microphones: int = 1  # At least.
    speakers: int = 1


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
CHANNEL_KINDS = (
    Kind(silent_channel, "silence", "channel", (1, 1), 1, 2),
    Kind(unplugged_channel, "no_tone", "dB over the room's noise", (1, 30), 1, 2),
    Kind(clipped_channel, "clipping", "frames", (1, 2000), 1, 2),
    Kind(rail_to_rail_channel, "clipping", "frames", (1, 2000), 1, 2),
    Kind(non_finite_channel, "non_finite", "frames", (1, 2000), 1, 2),
    Kind(hole_in_a_channel, "gap", "ms", (0.2, 200), 1, 2),
    Kind(noise_in_a_channel, None, "ms", (10, 2000), 100, 2),
    Kind(copied_channel, "copied_channel", "dB of gain", (1, 12), 1, 2),
    Kind(dead_speaker, "no_speaker", "dB under the other", (20, 100), 45, 1, 2),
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


def kinds_for(stimulus):
    several_speakers = stimulus in ("sweeps", "waveform")
    kinds = [kind for kind in (*KINDS, *CHANNEL_KINDS) if kind.speakers == 1 or several_speakers]
    return kinds if stimulus == "tone" else [kinds[0]._replace(limit=SLOW_JUMP_DEGREES), *kinds[1:]]


def spoiled_take(kind, rng, least=None, others=None, stimulus="tone"):
    """The fault's size, and whether it was caught under its own name, and on its own channel."""
    trial = Trial(rng, others)
    if stimulus != "tone" or kind.microphones > 1:
        trial.use(RANDOM_STIMULI[stimulus], kind.microphones, kind.speakers)
    size = np.exp(rng.uniform(*np.log([least or kind.sizes[0], kind.sizes[1]])))
    true_size = kind.spoil(trial, size)
    verdict = trial.verdict()
    found = kind.finding in verdict.reasons + verdict.flags if kind.finding else verdict.reasons
    named = verdict.advice.startswith(trial.names)
    return size if true_size is None else true_size, bool(found and named)


def clean_take(name, rng, others=None, stimulus="tone", microphones=1):
    trial = Trial(rng, others)
    if stimulus != "tone" or microphones > 1:
        trial.use(RANDOM_STIMULI[stimulus], microphones)
    CLEAN[name](trial)
    return trial.verdict()
