"""What the microphones hear of a loop, over paths with true delays.

A delay turns each frequency by its own angle, so one sum serves any stimulus.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.devices.mixer import Mixer
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.devices.simulator.talker import SOUND_M_PER_SECOND, MovingMouth, seeded
from lipcmd_collect.signals.acoustic.baseband import rotation
from lipcmd_collect.signals.acoustic.synthesis import Spectrum, spectrum_of
from lipcmd_collect.signals.acoustic.units import Samples

HOP = 64  # Frames between the talker's poses.
_FAINTEST_DB = -100  # Of a loop's frequencies, against its strongest.
_FAINTEST_ECHO_DB = -50
_SPACING_M = 0.04  # Between neighbouring speakers, and between neighbouring microphones.


class Acoustics(Mixer):
    """It renders what reaches each microphone directly, and from anything that keeps still."""

    def __init__(self, room: Room) -> None:
        super().__init__(room.rate, room.microphones)
        self.room = room
        self._played: Spectrum | None = None
        self._heard = self._drifting = Spectrum(np.zeros(0), np.zeros((0, 0), np.complex128))

    def loop(self, samples: Samples | None) -> None:
        if samples is None:
            self._played = None
            return super().loop(None)
        room = self.room
        samples = np.broadcast_to(samples, (room.speakers, samples.shape[1]))
        hz, amplitudes = spectrum_of(samples, room.rate).occupied(_FAINTEST_DB)
        self._played = Spectrum(hz, amplitudes * room.response(hz))
        paths = self._direct(self._played)
        still = 1 + sum(gain * _delayed(hz, np.array(2 * cm / 100)) for cm, gain in room.reflectors)
        heard = Spectrum(hz, paths.sum(axis=0) * still)
        table = np.zeros((room.microphones, samples.shape[1] // 2 + 1), np.complex128)
        table[:, np.rint(hz * samples.shape[1] / room.rate).astype(np.intp)] = heard.amplitudes
        self._heard = heard
        return super().loop(
            np.fft.irfft(table / 2, samples.shape[1], norm="forward").astype(np.float32)
        )

    def echo_of(self, mouth: MovingMouth) -> Samples:
        """What a mouth that starts to move now adds to its echo at rest: (microphones, frames)."""
        microphones, poses = self.room.microphones, mouth.shifts_m.shape[1]
        if self._played is None:
            return np.zeros((microphones, (poses - 1) * HOP), np.float32)
        played = self._played.occupied(_FAINTEST_ECHO_DB)
        hz, paths = played.frequencies_hz, self._direct(played)
        # Each path sees the lips and the jaw from its own side.
        views = np.array([[_view(s, m) for m in range(microphones)] for s in range(len(paths))])
        rests = _delayed(hz, 2 * (mouth.rests_m + views[:, :, 1]))  # (speakers, mics, parts, hz)
        at_rest = ((mouth.echoes * views[:, :, 0])[..., None] * rests * paths[:, :, None]).sum(
            axis=0
        )
        changes = _delayed(hz, 2 * mouth.shifts_m) - 1  # (parts, poses, hz)
        return self._sum(
            hz, np.einsum("mpf,ptf->mtf", at_rest.astype(np.complex64), changes), self.frames
        )

    def _read(self, table: Samples, frames: int) -> Samples:
        if not self.room.clock_ppm:
            return super()._read(table, frames)
        if table is self._wanted:
            self._drifting = self._heard
        hz, amplitudes = self._drifting
        steady = np.broadcast_to(amplitudes[:, None], (len(table), frames // HOP + 2, len(hz)))
        return self._sum(hz, steady, self.frames)[:, :frames]

    def _direct(self, played: Spectrum) -> NDArray[np.complex128]:
        """(speakers, microphones, frequencies)."""
        speakers, microphones = np.ogrid[: len(played.amplitudes), : self.room.microphones]
        further_m = _SPACING_M * np.hypot(speakers - microphones, (speakers + microphones) / 3)
        gains = _delayed(played.frequencies_hz, further_m) / (1 + further_m / 0.12)[..., None]
        return np.asarray(played.amplitudes[:, None] * gains)

    def _sum(
        self, hz: NDArray[np.float64], amplitudes: NDArray[np.complexfloating], first: int
    ) -> Samples:
        """The frequencies from frame `first` on, with amplitudes given at every hop."""
        turns = hz * (1 + self.room.clock_ppm * 1e-6) / self.room.rate
        hops = first + HOP * np.arange(amplitudes.shape[1] - 1)
        starts = rotation(np.outer(hops, turns))
        ends = np.concatenate([amplitudes[:, :-1] * starts, amplitudes[:, 1:] * starts], axis=2)
        rise, waves = np.arange(HOP) / HOP, rotation(np.outer(turns, np.arange(HOP)))
        fades = np.concatenate([waves * (1 - rise), waves * rise], dtype=np.complex64)
        # Only the real part is wanted, which takes half the arithmetic.
        real = np.stack([fades.real, -fades.imag], axis=1).reshape(-1, HOP)
        pairs = np.ascontiguousarray(ends, np.complex64).view(np.float32)
        return np.asarray((pairs @ real).reshape(len(amplitudes), -1))


def _delayed(hz: NDArray[np.float64], metres: NDArray[np.float64]) -> NDArray[np.complex64]:
    """What so much more way multiplies each frequency by. Those are the last axis."""
    return rotation(np.multiply.outer(-metres / SOUND_M_PER_SECOND, hz))


@cache
def _view(speaker: int, microphone: int) -> NDArray[np.float64]:
    """How much stronger each part of the mouth is on a path, and how many metres further."""
    rng = seeded("view", speaker, microphone)
    spread = bool(speaker or microphone) * rng.uniform(-1, 1, (2, 3))
    return np.asarray(spread * [[0.5], [0.003]] + [[1], [0]])
