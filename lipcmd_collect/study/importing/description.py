"""Saying what a file from elsewhere holds, and which protocol takes it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import ValidationError

from lipcmd_collect.protocol.signal_settings import (
    MAX_RATE,
    MAX_TONES,
    MIN_RATE,
    MIN_TONE_SPACING_HZ,
    SignalSettings,
)
from lipcmd_collect.protocol.toml_lines import (
    WAVEFORM_FILE,
    WHERE_TO_PASTE,
    protocol_keys,
    protocol_lines,
)
from lipcmd_collect.signals.acoustic.carrier import LOWEST_HZ
from lipcmd_collect.signals.acoustic.identify import USUAL_DRIFT
from lipcmd_collect.signals.acoustic.stimulus import (
    MAX_PERIOD_SECONDS,
    MIN_HZ,
    Periodic,
    Stimulus,
    Sweep,
    Sweeps,
    Tones,
    Waveform,
    max_frequency_hz,
)
from lipcmd_collect.signals.acoustic.sweep_fit import part_within
from lipcmd_collect.signals.acoustic.synthesis import spectrum_of

_SAME_HZ = 5  # Two clocks shift a tone so far.
_SAME_SLOPE = 0.1
_MAIN_DB = -20  # A loop's main frequencies, against its strongest.
RECORD_LOUDER = "Record with the speaker louder or nearer, or in a quieter place."


@dataclass(frozen=True)
class Description:
    heard: Stimulus
    file_rate: int
    channels: int  # That a protocol should take: all of the file's, or 1 if they are not all sound.
    faint: str = ""  # How it is too faint for any protocol, if it is.

    @property
    def rate(self) -> int:
        """For the protocol."""
        if isinstance(self.heard, Periodic):
            return self.heard.rate
        return _protocol_rate(self.file_rate)

    @cached_property
    def stimulus(self) -> Stimulus | None:
        """As much of it as a protocol may have. None: nothing."""
        heard, highest = self.heard, max_frequency_hz(self.rate)
        if isinstance(heard, Periodic) and heard.period_frames > MAX_PERIOD_SECONDS * self.rate:
            return None
        if isinstance(heard, Sweeps):
            parts = (part_within(each, (MIN_HZ, highest)) for each in heard.sweeps)
            heard = replace(heard, sweeps=tuple(filter(None, parts)))
        elif isinstance(heard, Tones):
            heard = Tones(_spaced([hz for hz in heard.frequencies_hz if MIN_HZ <= hz <= highest]))
        else:
            return heard if isinstance(heard, Waveform) and _is_playable(heard) else None
        try:
            return SignalSettings(**protocol_keys(heard, self.rate, self.channels)).stimulus
        except ValidationError:
            return None

    @property
    def lines(self) -> str | None:
        if self.faint or not self.stimulus:
            return None
        return protocol_lines(self.stimulus, self.rate, self.channels)

    @property
    def summary(self) -> str:
        """It reads on from "holds"."""
        if not self.faint:
            return self._name
        hz = self.heard.one_tone_hz  # Named to the hertz, it would seem to be off pitch.
        name = f"a tone near {hz / 1000:.1f} kHz" if hz else self._name
        return f"{name} that is {self.faint}"

    @property
    def _name(self) -> str:
        heard = self.heard
        if isinstance(heard, Waveform):
            return (
                f"a loop of {heard.period_frames} frames at {self.rate} Hz that is no linear sweep"
            )
        if isinstance(heard, Sweeps):
            return f"{'' if heard.speakers > 1 else 'a '}{heard} at {self.rate} Hz"
        return f"one tone at {hz} Hz" if (hz := heard.one_tone_hz) else str(heard)

    @property
    def advice(self) -> str:
        """What to do, and then the lines."""
        if self.faint:
            return RECORD_LOUDER
        if not self.lines:
            return (
                f"No protocol can take it: a stimulus lies above {MIN_HZ} Hz, and repeats within "
                f"{MAX_PERIOD_SECONDS:g} s at a rate of {MIN_RATE} to {MAX_RATE} Hz."
            )
        first = ""
        if isinstance(self.heard, Waveform):
            first = f"Save one period of what was played as {WAVEFORM_FILE}, beside the protocol.\n"
        elif self.stimulus != self.heard:
            first = "A protocol can read only a part of that.\n"
        paste = f"To read it, paste these lines into a protocol,\n{WHERE_TO_PASTE}:"
        return f"{first}{paste}\n\n{self.lines}"

    @property
    def record(self) -> dict[str, object]:
        """For `--json`."""
        heard = self.heard
        keys = protocol_keys(heard, self.rate, self.channels)
        return {
            "kind": next(key for key in ("tone", "sweep", "waveform") if key in keys),
            "summary": self.summary,
            "sample_rate": self.rate,
            "channels": self.channels,
            "frequencies_hz": list(heard.frequencies_hz) if isinstance(heard, Tones) else None,
            "sweeps": keys.get("sweep"),
            "period_frames": heard.period_frames if isinstance(heard, Periodic) else None,
            "lines": self.lines,
        }

    def is_like(self, other: "Description") -> bool:
        """Whether they differ no more than two takes of one set-up do."""
        return (
            (type(self.heard), self.rate, self.channels, self.faint)
            == (type(other.heard), other.rate, other.channels, other.faint)
            and is_only(self.heard, other.heard)
            and is_only(other.heard, self.heard)
        )


class Descriptions(dict[Description, list[str]]):
    """The files that hold each. The first of several that are alike stands for them all."""

    def add(self, found: Description, path: str) -> Description:
        first = next((each for each in self if each.is_like(found)), found)
        self.setdefault(first, []).append(path)
        return first


def contradicts(heard: Stimulus, played: Stimulus, *, found: bool = False) -> bool:
    """Whether it cannot have been `played`, though the checks may have `found` that in it."""
    if isinstance(played, Tones):
        if isinstance(heard, Waveform):  # A loop that is so short is a row of tones.
            return heard.rate / heard.period_frames < MIN_TONE_SPACING_HZ
        if not isinstance(heard, Sweeps):
            return False
        # With low-peak phases, a long row of tones is much like a short sweep.
        low, high = heard.band_hz
        return 2 * len(played.frequencies_hz) < (high - low) * heard.period_frames / heard.rate
    assert isinstance(played, Periodic)
    if isinstance(heard, Tones):
        main = played.spectrum.occupied(_MAIN_DB).frequencies_hz
        return 2 * sum(_is_among(hz, heard.frequencies_hz) for hz in main) < len(main)
    assert isinstance(heard, Periodic)
    # A lab's file may hold its period several times over.
    frames = played.period_frames * heard.rate / played.rate
    repeats = max(round(frames / heard.period_frames), 1) if isinstance(played, Waveform) else 1
    if found:  # The checks time all of it. But a loop of half the period repeats after that too.
        return round(frames / repeats / heard.period_frames) > 1
    return abs(frames / repeats - heard.period_frames) > 0.5 + USUAL_DRIFT * frames


def is_only(heard: Stimulus, played: Stimulus, *, found: bool = False) -> bool:
    """Whether `played` accounts for all that was heard."""
    if isinstance(played, Tones):
        return isinstance(heard, Tones) and all(
            _is_among(hz, played.frequencies_hz) for hz in heard.frequencies_hz
        )
    if contradicts(heard, played, found=found):
        return False
    if isinstance(heard, Sweeps) and isinstance(played, Sweeps):
        return all(
            any(_is_same_sweep(ours, theirs, played.rate / heard.rate) for theirs in played.sweeps)
            for ours in heard.sweeps
        )
    return True


def _is_among(hz: float, others_hz: tuple[int, ...]) -> bool:
    return any(abs(hz - other) <= _SAME_HZ for other in others_hz)


def _is_same_sweep(heard: Sweep, played: Sweep, rate_ratio: float) -> bool:
    """A speaker may lose its ends, but not change its slope."""
    ours, theirs = ((each.to_hz - each.from_hz) / each.frames for each in (heard, played))
    low, high = sorted(played[:2])
    within = low < (heard.from_hz + heard.to_hz) / 2 < high
    return within and math.isclose(ours, theirs * rate_ratio, rel_tol=_SAME_SLOPE)


def _is_playable(heard: Waveform) -> bool:
    """By its rate and its strongest high frequency. What is audible in it may be the room's."""
    hz, amplitudes = spectrum_of(np.frombuffer(heard.data, "<f4")[None], heard.rate)
    strongest_hz = hz[np.argmax(np.abs(amplitudes[0]) * (hz >= LOWEST_HZ))]
    usual_rate = heard.rate == _protocol_rate(heard.rate)
    return bool(usual_rate and MIN_HZ <= strongest_hz <= max_frequency_hz(heard.rate))


def _protocol_rate(rate: int) -> int:
    return min(max(round(rate, -2), MIN_RATE), MAX_RATE)


def _spaced(frequencies_hz: list[int]) -> tuple[int, ...]:
    kept = frequencies_hz[:1]
    for hz in frequencies_hz:
        if hz - kept[-1] >= MIN_TONE_SPACING_HZ:
            kept.append(hz)
    return tuple(kept[:MAX_TONES])
