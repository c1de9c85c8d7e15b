"""Opening a study or a release from Python."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release import layout
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.schemes import PAPER, Fold, folds_of
from lipcmd_collect.dataset.split import TrainTest, split_rows
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import disk_errors
from lipcmd_collect.names import require_name
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.echo import DELAYS, Delays
from lipcmd_collect.signals.acoustic.features import Features, require_periodic, require_tones
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.base import Array, Files
from lipcmd_collect.signals.video.video import MOUTH, Video
from lipcmd_collect.study.folder import Study, is_study
from lipcmd_collect.study.take import StoredFile
from lipcmd_collect.study.take_cache import derived_files

if TYPE_CHECKING:  # They need the extra `video`.
    from lipcmd_collect.signals.video.crops import CropKind
    from lipcmd_collect.signals.video.mouth_clip import MouthClip


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Takes in the manifest's order. `dataset[i]` is `(array, label)`, as PyTorch wants it."""

    name: str  # Such as lipcmd-v2. A study's is its protocol's.
    root: Path  # What the rows' paths are relative to.
    study_root: Path | None  # The study that it is, or lies in.
    protocol: Protocol
    rows: list[Row]
    transform: Callable[[Any], Any] | None = None
    signals: tuple[str, ...] = ()  # Those that items hold. By default, the protocol's first.
    crop: "CropKind" = "square"  # Of the items' video.
    reader: "Callable[[Dataset, Row], Any] | None" = None  # Gives items in place of `signals`.

    @classmethod
    def of_study(cls, study: Study, rows: list[Row]) -> Self:
        return cls(study.name, study.root, study.root, study.protocol, rows)

    @property
    def words(self) -> list[str]:
        """By label."""
        return list(self.protocol.labels)

    @property
    def sample_rate(self) -> int:
        return self.protocol.audio.sample_rate

    @property
    def carrier_hz(self) -> int:
        return self.protocol.audio.stimulus.carrier_hz

    @property
    def tones_hz(self) -> tuple[int, ...]:
        return require_tones(self.protocol.audio.stimulus).frequencies_hz

    @property
    def period(self) -> Samples:
        """One period of the sweep or waveform: (frames), or (speakers, frames) for several."""
        period = require_periodic(self.protocol.audio.stimulus).period
        return period if len(period) > 1 else period[0]

    @property
    def channels(self) -> int:
        return self.protocol.audio.channels

    @property
    def simulated(self) -> bool:
        return any(row.simulated for row in self.rows)

    @property
    def bare(self) -> Self:
        """It reads any row, but holds none and no transform, so it is small to send to a worker."""
        return replace(self, rows=[], transform=None, reader=None)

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

    def with_signals(self, *signals: str, crop: "CropKind" = "square") -> Self:
        """Items hold the audio, the video's mouth crops, or a dict of both. No transform stays."""
        chosen = (require_name(name, self.protocol.signals, "signal") for name in signals)
        return replace(
            self, signals=(*dict.fromkeys(chosen),), crop=crop, reader=None, transform=None
        )

    def with_mouths(self, progress: ProgressCallback = no_progress) -> Self:
        """Only the takes whose mouth is found. A study's crops are made now, on every core."""
        found = parallel_map(self.bare.has_mouth, self.rows, "Finding mouths", progress)
        return self.subset(row for row, has in zip(self.rows, found, strict=True) if has)

    def with_transform(self, transform: Callable[[Any], Any] | None) -> Self:
        """Items hold `transform(array)`. For DataLoader's workers it must pickle: no lambda."""
        return replace(self, transform=transform)

    def gradients(self) -> Self:
        """Items hold the paper's 68 x 300 input, so takes of any length make one batch."""
        return self._with_features(Features("gradient", self.protocol.audio))

    def doppler_maps(self) -> Self:
        """Items hold 3 s of each tone's `doppler_map`."""
        return self._with_features(Features("doppler", self.protocol.audio))

    def phases(self) -> Self:
        """Items hold 3 s of each `tone_phase`."""
        return self._with_features(Features("phase", self.protocol.audio))

    def echo_profiles(self, delays: Delays = DELAYS) -> Self:
        """Items hold 3 s of each path's `echo_profile`."""
        return self._with_features(Features("echo-profile", self.protocol.audio, delays))

    def differential_echo_profiles(self, delays: Delays = DELAYS) -> Self:
        """Items hold 3 s of each path's `differential_echo_profile`."""
        kind = "differential-echo-profile"
        return self._with_features(Features(kind, self.protocol.audio, delays))

    def inputs(self, model: str) -> Self:
        """Items hold exactly what a built-in model, such as `compact`, reads."""
        from lipcmd_collect.models.inputs.kinds import input_of

        return replace(self, reader=input_of(model, self.protocol).item, transform=None)

    def load(self, row: Row) -> Samples:
        """The take's audio, float32 within ±1: (frames), or (channels, frames) for several."""
        samples: Samples = self.protocol.audio.decode(row.files[0].read(self.root))
        return samples if len(samples) > 1 else samples[0]

    def has_mouth(self, row: Row) -> bool:
        """Whether the take has crops. All in a release have, and a study remembers the answer."""
        video = self._video(row)
        return self._is_release or bool(derived_files(self.root, video))

    def mouth_crops(self, row: Row, kind: "CropKind" = "square") -> Array:
        """Grey uint8: (frames, 96, 96), or (frames, 46, 140) for the box round the `lips`."""
        require_name(kind, ("square", "lips"), "kind of crop")
        return self._mouth(row).crops(kind)

    def frame_times(self, row: Row) -> Array:
        """When each frame was captured, in seconds from the take's start, which is the audio's."""
        return np.array(self._video(row).load(self.root).times)

    def lip_landmarks(self, row: Row) -> Array:
        """(frames, 40, 2): x and y in the square crop's pixels. NaN in a frame with no face."""
        if (lips := self._mouth(row).lips) is None:
            raise UsageError(
                f'{self.name} has no landmarks: with view = "mouth" or a box, no face is tracked.',
                "Use `mouth_crops`.",
            )
        return lips

    @property
    def _is_release(self) -> bool:
        return self.root != self.study_root

    def _video(self, row: Row) -> StoredFile:
        if not row.video:
            raise UsageError(
                f"This needs video, and {self.name} has none.",
                'Use a protocol whose signals include "video".',
            )
        return row.video

    def _mouth(self, row: Row) -> "MouthClip":
        video = self._video(row)
        from lipcmd_collect.signals.video.mouth_clip import MouthClip

        if self._is_release:
            published = {MOUTH: video, **dict(row.extra_files)}
            files: Files = {name: file.read(self.root) for name, file in published.items()}
        elif not (files := derived_files(self.root, video)):
            raise DataError(
                f"No face is seen in take {row.id} ({video.path}), so it has no mouth crops.",
                f"`with_mouths()` leaves such takes out, as does `lipcmd-collect reject {row.id}`.",
            )
        return MouthClip.decode(files)

    def _signals_of(self, row: Row) -> Any:
        names = self.signals or self.protocol.signals[:1]
        held = {
            name: self.mouth_crops(row, self.crop) if name == Video.name else self.load(row)
            for name in names
        }
        return held if len(held) > 1 else held[names[0]]

    def _with_features(self, transform: Callable[[Samples], Any]) -> Self:
        return self.with_signals(Audio.name).with_transform(transform)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        row = self.rows[index]
        item = self.reader(self, row) if self.reader else self._signals_of(row)
        return (self.transform(item) if self.transform else item), row.label

    def __iter__(self) -> Iterator[tuple[Any, int]]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        takes = f"{len(self):,} {'simulated ' if self.simulated else ''}takes"
        audio = f" at {self.sample_rate} Hz" if self.protocol.has_audio else ""
        video = " with video" if self.protocol.has_video else ""
        return f"<Dataset {self.name}: {takes}{audio}{video}>"


def open_dataset(
    path: str | os.PathLike[str], protocol: str | None = None, signals: str | Iterable[str] = ()
) -> Dataset:
    """A release, by its folder or its `data/`; or everyone's takes that count in a study."""
    dataset = _open(Path(path).expanduser().resolve(), protocol)
    return dataset.with_signals(*([signals] if isinstance(signals, str) else signals))


def _open(folder: Path, protocol: str | None) -> Dataset:
    if data := layout.data_folder(folder):
        return _open_release(data, protocol)
    if not is_study(folder):
        raise UsageError(
            f"{folder} is neither a study nor a release.",
            f"Give a folder that holds protocols/, or one that holds data/{layout.INFO_FILE}.",
        )
    found = scan(study := Study(folder, protocol))
    found.require_valid()
    return Dataset.of_study(study, found.rows)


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
