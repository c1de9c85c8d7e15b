"""One take, or any sound file, with all that can be said of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from lipcmd_collect.dataset.review import ListedTake, list_takes
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.protocol.model import DEFAULT_CONDITION
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.carrier import LOWEST_HZ, find_carrier
from lipcmd_collect.signals.acoustic.image import Shades
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones, max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples, finite
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reviews import find_takes
from lipcmd_collect.study.folder import Study, is_study
from lipcmd_collect.study.importing.decoding import RawFormat, UnusableFileError, read_channels
from lipcmd_collect.study.importing.description import Description
from lipcmd_collect.study.importing.sound_file import (
    channel_faults,
    check_channel,
    check_recording,
    describe,
    faults_as_flags,
    name_channel_faults,
)
from lipcmd_collect.study.take_index import read_index

MAX_SECONDS = 600  # Any longer, and a word is narrower than a pixel.


@dataclass(frozen=True)
class Inspection:
    path: Path | None  # None: the take was rejected before any audio was cut.
    samples: Samples  # (channels, frames)
    rate: int
    stimulus: Stimulus
    verdict: Verdict
    channel: int = 1  # Of the file, for the first row.
    listed: ListedTake | None = None  # For a take of a study,
    study: Study | None = None  # and that study.
    holds: Description | None = None  # For any other file,
    unshown_channels: int = 0  # how many more channels it has than rows,
    channel_faults: dict[int, str] = field(default_factory=dict)  # and then what is wrong on any.

    @property
    def seconds(self) -> float:
        return int(self.samples.shape[1]) / self.rate

    @property
    def carrier_hz(self) -> int | None:
        return _carrier_of(self.stimulus, self.samples, self.rate)

    @cached_property
    def image(self) -> Shades:
        return Audio(self.rate, self.stimulus, len(self.samples)).preview(self.samples)

    @property
    def movement(self) -> tuple[float, float] | None:
        start, end = (self.verdict.figures.get(f"movement_{e}_seconds") for e in ("start", "end"))
        return None if start is None or end is None else (start, end)

    @property
    def channel_notes(self) -> list[str]:
        """For a file of which one channel is shown."""
        if not self.unshown_channels:
            return []
        has = f"It has {self.unshown_channels + 1} channels."
        shown = f"{has} Only channel {self.channel} is shown and judged."
        return [shown, *name_channel_faults(self.channel_faults)]

    @property
    def title(self) -> str:
        if not self.listed:
            return self.path.name if self.path else ""
        record, head = self.listed.take.record, self.listed.take.head
        condition = "" if record.condition == DEFAULT_CONDITION else record.condition
        parts = (
            f"{record.word} #{record.repetition}",
            head.participant,
            condition,
            self.listed.fate,
        )
        return " · ".join(filter(None, (*parts, "simulated" if head.simulated else "")))


def inspect(
    root: Path,
    protocol: str | None,
    name: str,
    carrier_hz: int | None,
    channel: int | None,
    raw: RawFormat | None = None,
) -> Inspection:
    """`name` is a take's id or path, or any sound file. `root` is the study to look in."""
    if file := next((path for path in (Path(name), root / name) if path.is_file()), None):
        if not (study := _study_holding(file)):
            return _inspect_file(file, carrier_hz, channel, raw)
        found = _inspect_take(study, str(file.resolve()))
    elif is_study(root) and (Path(name).suffix.lower() != Audio.suffix or Path(name).parent.name):
        found = _inspect_take(Study(root, protocol), name)
    else:
        raise UsageError(
            f'There is no file "{name}".', "Check the path. For a take's id, give --study DIR."
        )
    if carrier_hz not in (None, found.carrier_hz) or channel not in (None, 1):
        raise UsageError(
            f"A take is shown whole, with the {found.stimulus} that its protocol has.",
            "Leave out --carrier and --channel.",
        )
    return found


def _inspect_take(study: Study, reference: str) -> Inspection:
    """With the verdict that it was given then, against that session's baseline."""
    take, *others = find_takes(study, reference)
    if others:
        raise UsageError(
            f'"{reference}" is a whole session.', f"Name one of its takes, such as {take.id}."
        )
    listed = next(
        each
        for each in list_takes(read_index(study, take.head.participant))
        if each.take.id == take.id
    )
    settings = take.head.settings
    path, samples = None, np.zeros((settings.channels, 0), np.float32)
    if files := take.files:
        path, samples = study.root / files[0].path, files[0].load(study.root)
    return Inspection(
        path, samples, settings.sample_rate, settings.stimulus, take.verdict, 1, listed, study
    )


def _study_holding(path: Path) -> Study | None:
    """The study whose take this file is: recordings/PARTICIPANT/NAME/SESSION/, and in a journal."""
    path = path.resolve()
    root = path.parents[4] if len(path.parents) > 4 else None
    if not (root and path.parents[3].name == "recordings" and is_study(root)):
        return None
    study = Study(root, name := path.parents[1].name)
    if name not in study.protocol_names():
        return None
    takes = read_index(study, path.parents[2].name).takes
    return study if study.relative(path) in (f.path for take in takes for f in take.files) else None


def _inspect_file(
    path: Path, carrier_hz: int | None, channel: int | None, raw: RawFormat | None
) -> Inspection:
    """Read and checked as an import would be, under the protocol that it seems to need."""
    remedy = "Give a whole recording of the stimulus, as it was first saved."
    remedy += " Or leave out --carrier and --channel." if carrier_hz or channel else ""
    try:
        channels, rate = read_channels(path, raw, MAX_SECONDS)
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
    return Inspection(
        path,
        samples,
        shown_rate,
        stimulus,
        replace(verdict, imported=True),
        first,
        holds=holds,
        unshown_channels=unshown,
        channel_faults=channel_faults(channels, rate, judged) if unshown else {},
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
