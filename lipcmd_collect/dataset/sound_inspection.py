"""The sound of a take or of any file, with all that can be said of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.carrier import LOWEST_HZ, find_carrier
from lipcmd_collect.signals.acoustic.image import ByteImage
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones, max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples, finite
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.importing.decoding import read_sound
from lipcmd_collect.study.importing.description import Description
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sound_file import (
    channel_faults,
    check_channel,
    check_recording,
    describe,
    faults_as_flags,
    name_channel_faults,
)

MAX_SECONDS = 600  # Any longer, and a word is narrower than a pixel.


@dataclass(frozen=True)
class SoundInspection:
    samples: Samples  # (channels, frames)
    rate: int
    stimulus: Stimulus
    verdict: Verdict
    channel: int = 1  # Of the file, for the first row.
    holds: Description | None = None  # For a file that is no take,
    unshown_channels: int = 0  # how many more channels it has than rows,
    channel_faults: dict[int, str] = field(default_factory=dict)  # and then what is wrong on any.
    lossy_codec: str = ""

    @property
    def seconds(self) -> float:
        return int(self.samples.shape[1]) / self.rate

    @property
    def carrier_hz(self) -> int | None:
        return _carrier_of(self.stimulus, self.samples, self.rate)

    @cached_property
    def image(self) -> ByteImage:
        return Audio(self.rate, self.stimulus, len(self.samples)).preview(self.samples)

    @property
    def movement(self) -> tuple[float, float] | None:
        start, end = (self.verdict.figures.get(f"movement_{e}_seconds") for e in ("start", "end"))
        return None if start is None or end is None else (start, end)

    @property
    def notes(self) -> tuple[str, ...]:
        """For a file that is in a lossy codec, or of which one channel is shown."""
        lossy = f"Its codec, {self.lossy_codec}, is a lossy one that removes or spoils a high band."
        notes = (lossy,) if self.lossy_codec else ()
        if not self.unshown_channels:
            return notes
        has = f"It has {self.unshown_channels + 1} channels."
        shown = f"{has} Only channel {self.channel} is shown and judged."
        return *notes, shown, *name_channel_faults(self.channel_faults)


def inspect_sound(
    path: Path, carrier_hz: int | None, channel: int | None, raw: RawFormat | None
) -> SoundInspection:
    """Read and checked as an import would be, under the protocol that it seems to need."""
    remedy = "Give a whole recording of the stimulus, as it was first saved."
    remedy += " Or leave out --carrier and --channel." if carrier_hz or channel else ""
    try:
        channels, rate, codec = read_sound(path, raw, MAX_SECONDS)
        if not (lowest := Tones((carrier_hz or LOWEST_HZ,))).fits(rate):
            raise UnusableFileError(f"Its rate of {rate} Hz cannot carry the {lowest}.")
        searched = channels[[channel - 1]] if channel and channel <= len(channels) else channels
        holds = describe(searched, rate)
        stimulus = Tones((carrier_hz,)) if carrier_hz else _stimulus_for(holds, rate)
        # Nothing tells a tone that was played from a whine, so only the strongest is judged.
        carrier_hz = _carrier_of(stimulus, finite(searched), rate)
        judged = Tones((carrier_hz,)) if carrier_hz else stimulus
        if holds and holds.channels > 1:
            first, count, verdict = 1, len(channels), check_recording(channels, rate, judged)
        else:
            count, (first, verdict) = 1, check_channel(channels, rate, judged, channel)
    except UnusableFileError as error:
        raise DataError(f"Cannot show {path}. {error.cause}", error.remedy or remedy) from None
    shown_rate = stimulus.rate if isinstance(stimulus, Periodic) else round(rate, -2)
    samples = resample(finite(channels[first - 1 :][:count]).clip(-1, 1), rate, shown_rate)
    if verdict.reasons == ("gap",):  # With no driver to confirm it, it is only a doubt.
        verdict = faults_as_flags(verdict, channels[first - 1 :][:count], rate)
    unshown = len(channels) - count
    return SoundInspection(
        samples,
        shown_rate,
        stimulus,
        replace(verdict, imported=True),
        first,
        holds=holds,
        unshown_channels=unshown,
        channel_faults=channel_faults(channels, rate, judged) if unshown else {},
        lossy_codec=codec,
    )


def _carrier_of(stimulus: Stimulus, samples: Samples, rate: int) -> int | None:
    """Of several tones, the strongest. None for a sweep or a waveform."""
    if not isinstance(stimulus, Tones):
        return None
    first, *others = tones = stimulus.frequencies_hz
    found = others and samples.size and find_carrier(samples, rate)
    return min(tones, key=lambda hz: abs(hz - found)) if found else first


def _stimulus_for(holds: Description | None, rate: int) -> Stimulus:
    if holds and holds.stimulus and holds.stimulus.fits(rate):
        return holds.stimulus
    if holds and isinstance(holds.heard, Tones):  # Too low for a protocol, but not for a map.
        return holds.heard
    return Tones((min(Tones().carrier_hz, max_frequency_hz(rate)),))
