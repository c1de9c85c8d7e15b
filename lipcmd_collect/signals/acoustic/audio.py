"""Audio as a signal. Its methods import what they need, so that loading it needs no numpy."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.base import Array, Files, Signal
from lipcmd_collect.signals.verdict import Verdict

if TYPE_CHECKING:
    from lipcmd_collect.protocol.signal_settings import SignalSettings
    from lipcmd_collect.signals.acoustic.checks import Baseline
    from lipcmd_collect.signals.acoustic.stimulus import Stimulus


@dataclass(frozen=True)
class Audio(Signal[Array]):
    name = "audio"
    suffix = ".wav"

    sample_rate: int
    stimulus: "Stimulus"
    channels: int = 1  # Microphones.

    @classmethod
    def of(cls, settings: "SignalSettings") -> Self:
        return cls(settings.sample_rate, settings.stimulus, settings.channels)

    @property
    def rate(self) -> int:
        return self.sample_rate

    def encode(self, samples: Array) -> bytes:
        return wav.encode(samples, self.rate)

    def decode(self, data: bytes) -> Array:
        return wav.decode(data, self.channels)

    def file_size(self, frames: int) -> int:
        return wav.HEADER_BYTES + frames * self.channels * wav.BYTES_PER_SAMPLE

    def check(
        self, samples: Array, faults: Collection[str], baseline: "Baseline | None" = None
    ) -> Verdict:
        from lipcmd_collect.signals.acoustic.checks import check_take

        return check_take(samples, self.rate, self.stimulus, faults, baseline)

    def preview(self, samples: Array) -> Array:
        from lipcmd_collect.signals.acoustic.image import preview

        return preview(samples, self.rate, self.stimulus)

    def publish(self, data: bytes, derived: Callable[[], Files], *, raw: bool) -> Files:
        return {self.name: data if raw else self.sanitise(data)}

    def sanitise(self, data: bytes) -> bytes:
        from lipcmd_collect.signals.acoustic.highpass import remove_audible

        return self.encode(remove_audible(self.decode(data), self.rate, self.stimulus))

    def file_problem(self, data: bytes, frames: int) -> str | None:
        header = wav.header(self.rate, frames, self.channels)
        if len(data) == self.file_size(frames) and data.startswith(header):
            return None
        if (info := wav.read_info(data)) is None:
            return "The file is not a PCM WAV file."
        if info[:3] != (self.channels, 16, self.rate):
            return (
                f"The file has {info.channels} channels of {info.bits} bits at {info.rate} Hz, "
                f"not {self.channels} of 16 bits at {self.rate} Hz."
            )
        return (
            None if info.frames == frames else f"The file holds {info.frames} frames, not {frames}."
        )
