"""What a model says of itself: its words, and the settings of what it reads."""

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

FORMAT = 2  # Of a model's files.
METADATA_KEY = "lipcmd_collect"

FeatureSettings = dict[str, float]
T = TypeVar("T", bound=BaseModel)

SETTINGS: dict[InputKind, FeatureSettings] = {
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
    if card.settings != SETTINGS[card.features]:
        raise DataError(
            f"{path} reads features with other settings than this version computes.",
            "Train it again, or use the version that made it.",
        )
