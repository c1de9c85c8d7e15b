"""What the speaker plays: a loop that fades in and out, and sounds mixed over it."""

from collections import deque

import numpy as np

from lipcmd_collect.signals.acoustic.units import Samples

RAMP_SECONDS = 0.03  # A tone that starts or stops any faster clicks.


class Mixer:
    """Renders the speaker's signal. One thread may call `render` while another calls the others."""

    def __init__(self, rate: int) -> None:
        self._ramp_frames = round(RAMP_SECONDS * rate)
        self._wanted: Samples | None = None
        self._looping: Samples | None = None
        self._position = 0
        self._risen_frames = 0
        self._sounds: deque[Samples] = deque()

    def loop(self, samples: Samples | None) -> None:
        """Fade out what is looping, and fade `samples` in."""
        self._wanted = samples

    def play(self, samples: Samples) -> None:
        """Play `samples` once, over the loop."""
        self._sounds.append(samples)

    def render(self, frames: int) -> Samples:
        out = self._render_loop(frames)
        done = 0
        while self._sounds and done < frames:
            sound = self._sounds.popleft()
            part = sound[: frames - done]
            out[done : done + len(part)] += part
            done += len(part)
            if len(part) < len(sound):
                self._sounds.appendleft(sound[len(part) :])
        return out

    def _render_loop(self, frames: int) -> Samples:
        wanted = self._wanted
        if self._risen_frames == 0:
            self._looping = wanted
        if (table := self._looping) is None:
            return np.zeros(frames, np.float32)
        start = self._position % len(table)
        head = table[start : start + frames]
        laps, rest = divmod(frames - len(head), len(table))
        out = np.concatenate([head, *[table] * laps, table[:rest]])
        self._position = start + frames
        step = 1 if table is wanted else -1
        if step < 0 or self._risen_frames < self._ramp_frames:
            risen = np.clip(
                self._risen_frames + step * np.arange(1, frames + 1), 0, self._ramp_frames
            )
            out *= np.sin(np.pi / 2 * risen / self._ramp_frames) ** 2
            self._risen_frames = int(risen[-1])
        return out
