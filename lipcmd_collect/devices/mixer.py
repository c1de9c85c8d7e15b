"""What the speakers play: a loop that fades in and out, and sounds mixed over it."""

from collections import deque

import numpy as np

from lipcmd_collect.signals.acoustic.units import Samples

RAMP_SECONDS = 0.03  # A tone that starts or stops any faster clicks.


class Mixer:
    """Renders (channels, frames). One thread may call `render` while another calls the others."""

    def __init__(self, rate: int, channels: int = 1) -> None:
        self.frames = 0  # Rendered so far. A loop is where it would be, had it begun with them.
        self._channels = channels
        self._ramp_frames = round(RAMP_SECONDS * rate)
        self._wanted: Samples | None = None
        self._looping: Samples | None = None
        self._risen_frames = 0
        self._sounds: deque[Samples] = deque()

    def loop(self, samples: Samples | None) -> None:
        """Fade out what is looping, and fade these in. One row stands for every channel."""
        self._wanted = samples

    def play(self, samples: Samples) -> None:
        """Play one row of samples once, on every channel, over the loop."""
        self._sounds.append(samples)

    def render(self, frames: int) -> Samples:
        out = np.zeros((self._channels, frames), np.float32)
        self._render_loop(out)
        self.frames += frames
        done = 0
        while self._sounds and done < frames:
            sound = self._sounds.popleft()
            part = sound[: frames - done]
            out[:, done : done + len(part)] += part
            done += len(part)
            if len(part) < len(sound):
                self._sounds.appendleft(sound[len(part) :])
        return out

    def _read(self, table: Samples, frames: int) -> Samples:
        start = self.frames % table.shape[1]
        head = table[:, start : start + frames]
        laps, rest = divmod(frames - head.shape[1], table.shape[1])
        return np.concatenate([head, np.tile(table, laps), table[:, :rest]], axis=1)

    def _render_loop(self, out: Samples) -> None:
        wanted, frames = self._wanted, out.shape[1]
        if self._risen_frames == 0:
            self._looping = wanted
        if (table := self._looping) is None:
            return
        out[:] = self._read(table, frames)
        step = 1 if table is wanted else -1
        if step < 0 or self._risen_frames < self._ramp_frames:
            risen = np.clip(
                self._risen_frames + step * np.arange(1, frames + 1), 0, self._ramp_frames
            )
            out *= np.sin(np.pi / 2 * risen / self._ramp_frames) ** 2
            self._risen_frames = int(risen[-1])
