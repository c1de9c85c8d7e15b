"""What a model says of itself: its words, its stimulus, and the settings of what it reads."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.versioned import read_versioned
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS, FeatureSettings, ModelInput
from lipcmd_collect.protocol.model import Protocol, TakeSettings
from lipcmd_collect.protocol.signal_settings import STIMULUS_KEYS, SignalSettings
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.video.video import Video

FORMAT = 2  # Of a model's files.
METADATA_KEY = "lipcmd_collect"

_AUDIO_KEYS = ("sample_rate", "channels", *STIMULUS_KEYS)

T = TypeVar("T", bound=BaseModel)


class ModelCard(SignalSettings):
    """It travels inside the ONNX file, so it names no participant.

    Its `signals` are those that the model reads, which may be fewer than were recorded.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format: int = FORMAT
    model: str
    words: tuple[str, ...]  # In output order.
    still_words: tuple[str, ...] = ()  # Those of them that stand for rest, and are never named.
    features: str
    settings: FeatureSettings
    take: TakeSettings
    dataset: str
    simulated: bool  # Some of what it learned from was.
    seed: int

    @cached_property
    def protocol(self) -> Protocol:
        """How a take must be recorded for this model to read it."""
        return self.protocol_of(self.signals)

    def protocol_of(self, signals: Sequence[str]) -> Protocol:
        """With only some of its signals. Video alone has no beep, so a take waits for the lips."""
        take = self.take.model_copy(update={"start": "cue" if Audio.name in signals else "lips"})
        keys = {"words": self.words, "take": take, "repetitions": 1}
        return Protocol.model_validate(signal_keys(self, signals) | keys)

    @cached_property
    def input(self) -> ModelInput:
        return ModelInput(self.features, self.protocol).sized_as(self.settings)

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        if tuple(part.signal for part in INPUT_KINDS.get(self.features, ())) != self.signals:
            raise ValueError("features: no such input is made from these signals")
        _ = self.protocol
        return self

    @model_serializer(mode="wrap")
    def _without_unused_sound(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = () if self.has_audio else _AUDIO_KEYS
        return {key: value for key, value in dump(self).items() if key not in unused}


def signal_keys(takes: SignalSettings, signals: Sequence[str]) -> dict[str, Any]:
    """The settings of only those signals."""
    keys = {Audio.name: _AUDIO_KEYS, Video.name: ("video",)}
    chosen = {key: getattr(takes, key) for name in signals for key in keys[name]}
    return chosen | {"signals": tuple(signals)}


def parse(kind: type[T], text: str | bytes, path: Path) -> T:
    """Format 2 only added keys, so format 1 needs no migration."""
    if parsed := read_versioned(kind, text, path):
        return parsed
    raise not_a_model(path)


def not_a_model(path: Path) -> DataError:
    return DataError(
        f"{path} is damaged, or is not a model that lipcmd-collect made.",
        "Give a folder that `train` or `finetune` wrote, or copy it again.",
    )


def require_same_settings(card: ModelCard, path: Path) -> None:
    if card.settings != card.input.settings:
        raise DataError(
            f"{path} reads features with other settings than this version computes.",
            "Train it again, or use the version that made it.",
        )
