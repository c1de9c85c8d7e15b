"""One take, or any sound file, with all that can be said of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lipcmd_collect.dataset.take_list import ListedTake, list_takes, samples_of
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.protocol.model import DEFAULT_CONDITION, Tone
from lipcmd_collect.signals.acoustic.carrier import LOWEST_HZ, find_carrier
from lipcmd_collect.signals.acoustic.image import DopplerImage, doppler_image
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reviews import find_takes
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.advice import FileVerdict
from lipcmd_collect.study.importing.sound_file import UnusableError, check_channel, read_channels
from lipcmd_collect.study.take_index import read_index

MAX_SECONDS = 600  # Any longer, and a word is narrower than a pixel.


@dataclass(frozen=True)
class Inspection:
    path: Path | None  # None: the take was rejected before any audio was cut.
    samples: Samples
    rate: int
    carrier_hz: int
    verdict: Verdict
    channel: int = 1
    card: ListedTake | None = None  # For a take of a study,
    study: Study | None = None  # and that study.

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @cached_property
    def image(self) -> DopplerImage:
        return doppler_image(self.samples, self.rate, self.carrier_hz)

    @property
    def movement(self) -> tuple[float, float] | None:
        start, end = (self.verdict.figures.get(f"movement_{e}_seconds") for e in ("start", "end"))
        return None if start is None or end is None else (start, end)

    @property
    def title(self) -> str:
        if not self.card:
            return self.path.name if self.path else ""
        record, head = self.card.take.record, self.card.take.head
        parts = [f"{record.word} #{record.repetition}", head.participant]
        parts += [record.condition] * (record.condition != DEFAULT_CONDITION)
        return " · ".join([*parts, self.card.fate, *["simulated"] * head.simulated])


def inspect_take(study: Study, reference: str) -> Inspection:
    """With the verdict that it was given then, against that session's baseline."""
    take, *others = find_takes(study, reference)
    if others:
        raise UsageError(
            f'"{reference}" is a whole session.', f"Name one of its takes, such as {take.id}."
        )
    card = next(
        c for c in list_takes(read_index(study, take.head.participant)) if c.take.id == take.id
    )
    return Inspection(
        study.root / take.path if take.path else None,
        samples_of(study, take) if take.path else np.zeros(0, np.float32),
        take.head.settings.sample_rate,
        take.head.settings.tone.frequency_hz,
        card.verdict,
        card=card,
        study=study,
    )


def study_holding(path: Path) -> Study | None:
    """The study whose take this file is: recordings/PARTICIPANT/NAME/SESSION/, and in a journal."""
    path = path.resolve()
    root = path.parents[4] if len(path.parents) > 4 else None
    if not (root and path.parents[3].name == "recordings" and (root / "protocols").is_dir()):
        return None
    study = Study(root, name := path.parents[1].name)
    if name not in study.protocol_names():
        return None
    takes = read_index(study, path.parents[2].name).takes
    return study if study.relative(path) in (take.path for take in takes) else None


def inspect_file(path: Path, carrier_hz: int | None, channel: int | None) -> Inspection:
    """Read and judged as an import would be. With no carrier given, it is searched for."""
    remedy = "Give a whole recording of the tone, as it was first saved."
    remedy += " Or leave out --carrier and --channel." * bool(carrier_hz or channel)
    try:
        channels, rate = read_channels(path, carrier_hz or LOWEST_HZ, MAX_SECONDS)
        heard = np.nan_to_num(channels, posinf=0, neginf=0)
        searched = heard[channel - 1] if channel and channel <= len(heard) else heard
        usual_hz = min(Tone().frequency_hz, rate // 2 - 1000)
        carrier_hz = carrier_hz or find_carrier(searched, rate) or usual_hz
        channel, verdict = check_channel(channels, rate, carrier_hz, channel)
    except UnusableError as error:
        raise DataError(f"Cannot show {path}. {error}", remedy) from None
    whole_hops = round(rate, -2)
    samples = resample(heard[channel - 1].clip(-1, 1), rate, whole_hops)
    return Inspection(path, samples, whole_hops, carrier_hz, FileVerdict(**vars(verdict)), channel)
