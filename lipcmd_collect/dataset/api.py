"""Opening a study or a release from Python."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release import layout
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.schemes import PAPER, Fold, folds_of
from lipcmd_collect.dataset.split import TrainTest, split_rows
from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import disk_errors
from lipcmd_collect.names import require_name
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.echo import DELAYS, Delays
from lipcmd_collect.signals.acoustic.features import Features, require_periodic, require_tones
from lipcmd_collect.signals.acoustic.inputs import MODEL_INPUTS, model_input
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.folder import Study, is_study


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Takes in the manifest's order. `dataset[i]` is `(array, label)`, as PyTorch wants it."""

    name: str  # Such as lipcmd-v2. A study's is its protocol's.
    root: Path  # What the rows' paths are relative to.
    study_root: Path | None  # The study that it is, or lies in.
    protocol: Protocol
    rows: list[Row]
    transform: Callable[[Samples], Any] | None = None

    @property
    def words(self) -> list[str]:
        """By label."""
        return list(self.protocol.labels)

    @property
    def sample_rate(self) -> int:
        return self.protocol.sample_rate

    @property
    def carrier_hz(self) -> int:
        return self.protocol.stimulus.carrier_hz

    @property
    def tones_hz(self) -> tuple[int, ...]:
        return require_tones(self.protocol.stimulus).frequencies_hz

    @property
    def period(self) -> Samples:
        """One period of the sweep or waveform: (frames), or (speakers, frames) for several."""
        period = require_periodic(self.protocol.stimulus).period
        return period if len(period) > 1 else period[0]

    @property
    def channels(self) -> int:
        return self.protocol.channels

    @property
    def simulated(self) -> bool:
        return any(row.simulated for row in self.rows)

    @property
    def train(self) -> Self:
        return self.subset(split_rows(self.rows, self.protocol.split).train)

    @property
    def test(self) -> Self:
        return self.subset(split_rows(self.rows, self.protocol.split).test)

    def folds(self, scheme: str = PAPER) -> list[Fold]:
        """Any scheme works, whether or not `split` wrote its table."""
        return folds_of(self.rows, self.protocol, scheme)

    def subset(self, rows: Iterable[Row]) -> Self:
        return replace(self, rows=list(rows))

    def with_transform(self, transform: Callable[[Samples], Any] | None) -> Self:
        """Items hold `transform(samples)`. For DataLoader's workers it must pickle: no lambda."""
        return replace(self, transform=transform)

    def gradients(self) -> Self:
        """Items hold the paper's 68 x 300 input, so takes of any length make one batch."""
        return self.with_transform(Features("gradient", self.protocol.audio))

    def doppler_maps(self) -> Self:
        """Items hold 3 s of each tone's `doppler_map`."""
        return self.with_transform(Features("doppler", self.protocol.audio))

    def phases(self) -> Self:
        """Items hold 3 s of each `tone_phase`."""
        return self.with_transform(Features("phase", self.protocol.audio))

    def echo_profiles(self, delays: Delays = DELAYS) -> Self:
        """Items hold 3 s of each path's `echo_profile`."""
        return self.with_transform(Features("echo-profile", self.protocol.audio, delays))

    def differential_echo_profiles(self, delays: Delays = DELAYS) -> Self:
        """Items hold 3 s of each path's `differential_echo_profile`."""
        kind = "differential-echo-profile"
        return self.with_transform(Features(kind, self.protocol.audio, delays))

    def inputs(self, model: str) -> Self:
        """Items hold exactly what a built-in model, such as `compact`, reads."""
        require_name(model, MODEL_INPUTS, "model")
        return self.with_transform(partial(model_input, model=model, audio=self.protocol.audio))

    def load(self, row: Row) -> Samples:
        """The take's audio, float32 within ±1: (frames), or (channels, frames) for several."""
        samples: Samples = row.files[0].load(self.root)
        return samples if len(samples) > 1 else samples[0]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        samples = self.load(row := self.rows[index])
        return (self.transform(samples) if self.transform else samples), row.label

    def __iter__(self) -> Iterator[tuple[Any, int]]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        takes = f"{len(self):,} {'simulated ' if self.simulated else ''}takes"
        return f"<Dataset {self.name}: {takes} at {self.sample_rate} Hz>"


def open_dataset(path: str | os.PathLike[str], protocol: str | None = None) -> Dataset:
    """A release, by its folder or its `data/`; or everyone's takes that count in a study."""
    folder = Path(path).expanduser().resolve()
    if data := layout.data_folder(folder):
        return _open_release(data, protocol)
    if not is_study(folder):
        raise UsageError(
            f"{folder} is neither a study nor a release.",
            f"Give a folder that holds protocols/, or one that holds data/{layout.INFO_FILE}.",
        )
    found = scan(study := Study(folder, protocol))
    found.require_valid()
    return Dataset(study.name, folder, folder, study.protocol, found.rows)


def _open_release(data: Path, protocol: str | None) -> Dataset:
    name = layout.read_info(data).name
    if protocol not in (None, own := layout.protocol_of(name)):
        raise UsageError(
            f'{name} is a release of "{own}", not of "{protocol}".',
            "Leave out the protocol: a release holds only one.",
        )
    with disk_errors(data / layout.PROTOCOL_FILE):
        settings = read_protocol(data / layout.PROTOCOL_FILE)
    rows = [row for side in TrainTest._fields for row in layout.read_side(data, side, settings)]
    releases = data.parent.parent
    study_root = (
        releases.parent if releases.name == "releases" and is_study(releases.parent) else None
    )
    return Dataset(name, data, study_root, settings, sorted(rows, key=lambda row: row.sort_key))
