"""What a model says of itself: its words, its stimulus, and the settings of what it reads."""

from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.versioned import read_versioned
from lipcmd_collect.models.registry import InputKind
from lipcmd_collect.protocol.model import Protocol, TakeSettings
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.signals.acoustic import doppler, inputs
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.sound_paths import layout_of

FORMAT = 2  # Of a model's files.
METADATA_KEY = "lipcmd_collect"

FeatureSettings = dict[str, float]
T = TypeVar("T", bound=BaseModel)

_SETTINGS: dict[InputKind, FeatureSettings] = {
    "gradient": {
        "rows": doppler.ROWS,
        "columns": doppler.COLUMNS,
        "half_band_hz": doppler.HALF_BAND_HZ,
        "window_seconds": doppler.HOPS_PER_WINDOW / doppler.HOPS_PER_SECOND,
        "hop_seconds": 1 / doppler.HOPS_PER_SECOND,
        "exponent": 0.5,
        "mean_square": 1,
    },
    "baseband": {
        "rate_hz": inputs.BASEBAND_HZ,
        "steps": inputs.BASEBAND_STEPS,
        "mean_square": 1,
    },
}
_OF_DOPPLER_MAPS = ("half_band_hz", "window_seconds")


def feature_settings(kind: InputKind, audio: Audio) -> FeatureSettings:
    _, rows, taps = layout_of(audio)
    if not rows:
        return _SETTINGS[kind]
    delays = rows if kind == "gradient" else taps
    settings = _SETTINGS[kind] | {"first_delay": delays.start, "delay_step": delays.step}
    return {key: value for key, value in settings.items() if key not in _OF_DOPPLER_MAPS}


class ModelCard(SignalSettings):
    """It travels inside the ONNX file, so it names no participant."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format: int = FORMAT
    model: str
    words: tuple[str, ...]  # In output order.
    features: InputKind
    settings: FeatureSettings
    take: TakeSettings
    dataset: str
    simulated: bool  # Some of what it learned from was.
    seed: int

    @cached_property
    def protocol(self) -> Protocol:
        """How a take must be recorded for this model to read it."""
        return Protocol.model_validate(
            self.signal_keys | {"words": self.words, "take": self.take, "repetitions": 1}
        )

    @property
    def input_shape(self) -> tuple[int, ...]:
        return inputs.input_shape(self.features, self.audio)

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        _ = self.protocol
        return self


def parse(kind: type[T], text: str | bytes, path: Path) -> T:
    """Format 2 only added keys, so format 1 needs no migration."""
    if parsed := read_versioned(kind, text, path):
        return parsed
    raise not_a_model(path)


def not_a_model(path: Path) -> DataError:
    return DataError(
        f"{path} is damaged, or is not a model that lipcmd-collect made.",
        "Give --model a folder that `train` or `finetune` wrote, or copy it again.",
    )


def require_same_settings(card: ModelCard, path: Path) -> None:
    if card.settings != feature_settings(card.features, card.audio):
        raise DataError(
            f"{path} reads features with other settings than this version computes.",
            "Train it again, or use the version that made it.",
        )
