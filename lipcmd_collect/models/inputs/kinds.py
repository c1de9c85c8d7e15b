"""The kinds of input. Training, `features`, `Dataset.inputs` and recognition all use these.

An input has a part for each signal that it reads. Where a function takes or gives one shape or
one array, an input of several parts has a tuple of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.inputs import axes
from lipcmd_collect.models.registry import NETWORKS, features_of
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.signals.acoustic import doppler, inputs
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.features import AxisFacts
from lipcmd_collect.signals.acoustic.sound_paths import layout_of
from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.video.inputs import ClipSize, Mouth, mouth_input, without_bars
from lipcmd_collect.signals.video.video import Video

if TYPE_CHECKING:
    from lipcmd_collect.dataset.api import Dataset
    from lipcmd_collect.dataset.manifest import Row
    from lipcmd_collect.signals.video.crops import CropKind

T = TypeVar("T")
Shape = tuple[int, ...]
FeatureSettings = dict[str, float]

_OF_DOPPLER_MAPS = ("half_band_hz", "window_seconds")


@dataclass(frozen=True)
class EchoInput:
    signal: ClassVar[str] = Audio.name
    dtype: ClassVar[type[np.generic]] = np.float32

    function: inputs.Extractor
    shape: Callable[[Audio], Shape]
    axes: Callable[[Audio], list[AxisFacts]]
    settings: Callable[[Audio], FeatureSettings] = field(default=lambda audio: {})
    cached_as: type[np.generic] = np.float16

    def load(self, dataset: "Dataset", row: "Row") -> Array:
        return np.atleast_2d(dataset.load(row))

    def extract(self, samples: Array, audio: Audio) -> Array:
        return self.function(samples, audio)


@dataclass(frozen=True)
class MouthInput:
    """Grey bytes, as (frames, height, width). Networks get them divided by 255."""

    signal: ClassVar[str] = Video.name
    dtype: ClassVar[type[np.generic]] = np.uint8
    cached_as: ClassVar[type[np.generic]] = np.uint8

    crop: "CropKind"
    size: ClipSize
    keeps_bars: bool = True

    def shape(self, video: Video) -> Shape:
        return tuple(self.size)

    def axes(self, video: Video) -> list[AxisFacts]:
        return [{"name": name} for name in ("frame", "row", "column")]

    def settings(self, video: Video) -> FeatureSettings:
        return dict(self.size._asdict())

    def load(self, dataset: "Dataset", row: "Row") -> Mouth | None:
        if not dataset.has_mouth(row):
            return None
        return Mouth(dataset.mouth_crops(row, self.crop), dataset.frame_times(row))

    def extract(self, mouth: Mouth, video: Video) -> Array:
        return mouth_input(mouth if self.keeps_bars else without_bars(mouth), self.size)


Part = EchoInput | MouthInput


def _gradient_settings(audio: Audio) -> FeatureSettings:
    settings = {
        "rows": doppler.ROWS,
        "columns": doppler.COLUMNS,
        "half_band_hz": doppler.HALF_BAND_HZ,
        "window_seconds": doppler.HOPS_PER_WINDOW / doppler.HOPS_PER_SECOND,
        "hop_seconds": 1 / doppler.HOPS_PER_SECOND,
        "exponent": 0.5,
        "mean_square": 1,
    }
    if not (rows := layout_of(audio).rows):
        return settings
    return {key: settings[key] for key in settings if key not in _OF_DOPPLER_MAPS} | _delays(rows)


def _baseband_settings(audio: Audio) -> FeatureSettings:
    _, rows, taps = layout_of(audio)
    settings: FeatureSettings = {"rate_hz": inputs.BASEBAND_HZ, "steps": inputs.BASEBAND_STEPS}
    return settings | {"mean_square": 1} | (_delays(taps) if rows else {})


def _delays(delays: range) -> FeatureSettings:
    return {"first_delay": delays.start, "delay_step": delays.step}


_GRADIENT = EchoInput(
    inputs.gradient_input, inputs.gradient_shape, axes.gradient_axes, _gradient_settings
)
_BASEBAND = EchoInput(
    inputs.baseband_input, inputs.baseband_shape, axes.baseband_axes, _baseband_settings
)
_FREQUENCY = EchoInput(
    inputs.frequency_vector,
    lambda audio: (inputs.FREQUENCY_FEATURES,),
    axes.frequency_axes,
    cached_as=np.float32,
)
_SMALL_MOUTH = MouthInput("square", ClipSize(18, 24, 16), keeps_bars=False)

INPUT_KINDS: dict[str, tuple[Part, ...]] = {
    "frequency": (_FREQUENCY,),
    "gradient": (_GRADIENT,),
    "baseband": (_BASEBAND,),
    "mouth": (MouthInput("square", ClipSize(29, 96, 96)),),
    "lips": (MouthInput("lips", ClipSize(21, 46, 140)),),
    "small-mouth": (_SMALL_MOUTH,),
    "fused": (_BASEBAND, _SMALL_MOUTH),
}


@dataclass(frozen=True)
class ModelInput:
    """One kind of input, of takes that have these settings. `size` replaces that of its video."""

    kind: str
    takes: SignalSettings
    size: ClipSize | None = None

    def __post_init__(self) -> None:
        _require_signals(self.kind, self.takes, f'The input "{self.kind}"')

    @property
    def parts(self) -> list[Part]:
        return [
            replace(part, size=self.size) if self.size and isinstance(part, MouthInput) else part
            for part in INPUT_KINDS[self.kind]
        ]

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(part.signal for part in INPUT_KINDS[self.kind])

    @property
    def shapes(self) -> list[Shape]:
        """Of one take."""
        return [part.shape(self._signal(part)) for part in self.parts]

    @property
    def shape(self) -> Any:
        return one_or_all(self.shapes)

    @property
    def axes(self) -> list[list[AxisFacts]]:
        return [part.axes(self._signal(part)) for part in self.parts]

    @property
    def settings(self) -> FeatureSettings:
        """A model keeps them, and is refused by a version that would compute others."""
        each = (part.settings(self._signal(part)) for part in self.parts)
        return {key: value for settings in each for key, value in settings.items()}

    @property
    def names(self) -> tuple[str, ...]:
        """Of an ONNX file's inputs."""
        return self.signals if len(self.signals) > 1 else ("features",)

    def sized_as(self, settings: FeatureSettings) -> Self:
        """With the size that those settings hold, if they hold one."""
        if not all(settings.get(key, 0) >= 1 for key in ClipSize._fields):
            return self
        return replace(self, size=ClipSize(*(int(settings[key]) for key in ClipSize._fields)))

    def extract(self, held: Mapping[str, Any]) -> list[Array] | None:
        """From (channels, frames) of audio and a `Mouth`, by signal.

        A part whose signal is missing is zeros. With all of them missing, there is no input.
        """
        if all(held.get(name) is None for name in self.signals):
            return None
        return [
            np.zeros(part.shape(self._signal(part)), part.dtype)
            if (samples := held.get(part.signal)) is None
            else part.extract(samples, self._signal(part))
            for part in self.parts
        ]

    def read(self, dataset: "Dataset", row: "Row") -> list[Array] | None:
        return self.extract({part.signal: part.load(dataset, row) for part in self.parts})

    def item(self, dataset: "Dataset", row: "Row") -> Any:
        """For a `Dataset`, which raises its own error for a take with no face."""
        return one_or_all(self.read(dataset, row) or [dataset.mouth_crops(row)])

    def _signal(self, part: Part) -> Any:
        return self.takes.signal[part.signal]


def one_or_all(parts: Sequence[T]) -> T | tuple[T, ...]:
    return tuple(parts) if len(parts) > 1 else parts[0]


def input_of(model: str, takes: SignalSettings) -> ModelInput:
    """What a built-in model reads of takes that have these settings."""
    _require_signals(kind := features_of(model), takes, model)
    return ModelInput(kind, takes)


def reads_video(kind: str) -> bool:
    return any(part.signal == Video.name for part in INPUT_KINDS[kind])


def can_read(model: str, takes: SignalSettings) -> bool:
    return all(part.signal in takes.signals for part in INPUT_KINDS[features_of(model)])


def _require_signals(kind: str, takes: SignalSettings, reader: str) -> None:
    for part in INPUT_KINDS[kind]:
        if part.signal not in takes.signals:
            others = ", ".join(name for name in NETWORKS if can_read(name, takes))
            raise UsageError(
                f"{reader} needs {part.signal}, and these takes have only {takes.signals[0]}.",
                f'Use a protocol whose signals include "{part.signal}", or a model that reads '
                f"{takes.signals[0]}: {others}.",
            )


def model_input(samples: ArrayLike, model: str, audio: Audio) -> Array:
    """What a built-in model reads of one take's samples, which are at `audio.rate`."""
    if not isinstance(part := INPUT_KINDS[features_of(model)][0], EchoInput):
        raise UsageError(f"{model} reads video, not samples.", "Use `Dataset.inputs`.")
    return part.extract(inputs.one_take(samples, audio.channels), audio)
