"""The settings that a take's files depend on: the signals, rate, channels and stimulus."""

from base64 import b64decode
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, WrapValidator, model_validator

from lipcmd_collect.errors import UsageError
from lipcmd_collect.protocol.toml_table import TomlTable
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.stimulus import (
    MAX_PERIOD_SECONDS,
    MIN_HZ,
    Stimulus,
    Sweep,
    Sweeps,
    Tones,
    Waveform,
    max_frequency_hz,
)
from lipcmd_collect.signals.base import Signal
from lipcmd_collect.signals.registry import SIGNALS
from lipcmd_collect.signals.video.video import Box, Video, View

MIN_RATE, MAX_RATE = 32000, 192000
MAX_CHANNELS = 8  # Of microphones, and of speakers.
MAX_LEVEL_DBFS = -6  # Leaves room for the beep, and spares those who can hear the stimulus.
MAX_TONES = 32
MIN_TONE_SPACING_HZ = 150  # Any nearer, one tone's echo cannot be told from the next tone.
MIN_SWEEP_FREQUENCIES = 8  # Its band times its length. Fewer are better played as tones.
STIMULUS_KEYS = ("tone", "sweep", "waveform")

LevelDbfs = Annotated[float, Field(ge=-60, le=MAX_LEVEL_DBFS)]
PictureSide = Annotated[int, Field(ge=32, le=1920, multiple_of=2)]  # In pixels.


def _frequency(given: object) -> int:
    if isinstance(given, bool) or not isinstance(given, int | float) or given % 1:
        raise ValueError("should be a whole number of hertz")
    if given < MIN_HZ:
        raise ValueError(f"{given:g} Hz is audible; it should be at least {MIN_HZ}")
    return int(given)


def _frequencies(given: object, _: object) -> int | tuple[int, ...]:
    listed = sorted(map(_frequency, given if isinstance(given, list | tuple) else [given]))
    if not 1 <= len(listed) <= MAX_TONES:
        raise ValueError(f"list 1 to {MAX_TONES} tones")
    for low, high in pairwise(listed):
        if high - low < MIN_TONE_SPACING_HZ:
            raise ValueError(f"{low} and {high} should be at least {MIN_TONE_SPACING_HZ} Hz apart")
    return tuple(listed) if listed[1:] else listed[0]


Frequency = Annotated[int, WrapValidator(lambda given, _: _frequency(given))]


class ToneSettings(TomlTable):
    frequency_hz: Annotated[int | tuple[int, ...], WrapValidator(_frequencies)] = 20000
    level_dbfs: LevelDbfs = -12


class SweepSettings(TomlTable):
    from_hz: Frequency
    to_hz: Frequency
    period_frames: int = Field(ge=1)
    sweep_frames: int | None = Field(None, ge=1)  # If silence follows it. Default: the period.
    level_dbfs: LevelDbfs | None = None  # One for all the sweeps.


class WaveformSettings(TomlTable):
    """With its file's samples, so that a journal, a release and a model need no other file."""

    period_frames: int = Field(ge=2)
    samples: str = Field(repr=False)  # The base64 of `Waveform.data`.
    level_dbfs: LevelDbfs = -12


class VideoSettings(TomlTable):
    view: View = Video.view
    box: Box | None = None
    fps: int = Field(Video.fps, ge=10, le=120)
    size: tuple[PictureSide, PictureSide] = Video.size

    @model_validator(mode="after")
    def _box_is_inside(self) -> Self:
        left, top, width, height = self.box or (0, 0, 1, 1)
        if (
            min(left, top) < 0
            or min(width, height) < 0.01
            or max(left + width, top + height) > 1.001
        ):
            raise ValueError(
                "box is [left, top, width, height], as shares of the picture from 0 to 1, such as "
                "[0.35, 0.55, 0.3, 0.4]"
            )
        return self


def _signals(given: object, _: object) -> tuple[str, ...]:
    """In the registry's order, so the audio is always first."""
    names = [str(each).lower() for each in (given if isinstance(given, list | tuple) else [given])]
    if not names or set(names).difference(SIGNALS):
        raise ValueError('should be ["audio"], ["video"] or ["audio", "video"]')
    return tuple(name for name in SIGNALS if name in names)


class SignalSettings(BaseModel):
    signals: Annotated[tuple[str, ...], WrapValidator(_signals)] = (Audio.name,)
    sample_rate: int = Field(44100, ge=MIN_RATE, le=MAX_RATE, multiple_of=100)
    channels: int = Field(1, ge=1, le=MAX_CHANNELS, strict=True)
    tone: ToneSettings | None = None
    sweep: tuple[SweepSettings, ...] | None = Field(None, max_length=MAX_CHANNELS)
    waveform: WaveformSettings | None = None
    video: VideoSettings | None = Field(None, exclude_if=lambda it: it is None)

    model_config = ConfigDict(frozen=True, defer_build=True)

    @cached_property
    def stimulus(self) -> Stimulus:
        rate = self.sample_rate
        if self.sweep:
            period = self.sweep[0].period_frames
            sweeps = (Sweep(s.from_hz, s.to_hz, s.sweep_frames or period) for s in self.sweep)
            level = next((each.level_dbfs for each in self.sweep if each.level_dbfs), -12)
            return Sweeps(period, rate, tuple(sweeps), level_dbfs=level)
        if given := self.waveform:
            data = b64decode(given.samples, validate=True)
            return Waveform(given.period_frames, rate, data, level_dbfs=given.level_dbfs)
        assert self.tone
        hz = self.tone.frequency_hz
        return Tones((hz,) if isinstance(hz, int) else hz, level_dbfs=self.tone.level_dbfs)

    @property
    def has_audio(self) -> bool:
        return Audio.name in self.signals

    @property
    def has_video(self) -> bool:
        return Video.name in self.signals

    @property
    def audio(self) -> Audio:
        if not self.has_audio:
            raise UsageError(
                "This needs the echo, and the protocol records only video.",
                'Use a protocol whose signals include "audio".',
            )
        return Audio.of(self)

    @cached_property
    def signal(self) -> dict[str, Signal[Any]]:
        """Each of `signals`, by name."""
        return {name: SIGNALS[name].of(self) for name in self.signals}

    @property
    def signal_keys(self) -> dict[str, Any]:
        """These settings alone, to build others from."""
        return {name: getattr(self, name) for name in SignalSettings.model_fields}

    def take_bytes(self, seconds: float) -> int:
        return sum(each.file_size(round(seconds * each.rate)) for each in self.signal.values())

    @model_validator(mode="before")
    @classmethod
    def _has_one_stimulus(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        kinds = [key for key in STIMULUS_KEYS if given.get(key) is not None]
        if kinds[1:]:
            raise ValueError(f"{kinds[1]}: a protocol has one stimulus; keep this or [{kinds[0]}]")
        if given.get("sweep") in ([], ()):
            raise ValueError("sweep: list at least one, as [[sweep]]")
        if isinstance(given.get("sweep"), dict):  # Typed as [sweep].
            return given | {"sweep": [given["sweep"]]}
        return given if kinds else given | {"tone": {}}

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if self.video and not self.has_video:
            raise ValueError('video: nothing is filmed; add signals = ["audio", "video"] above')
        if self.sweep:
            _check_sweeps(self.sweep, self.sample_rate)
        if isinstance(stimulus := self.stimulus, Waveform):
            from lipcmd_collect.protocol.waveform import check_waveform

            check_waveform(stimulus)
        elif not stimulus.fits(self.sample_rate):
            raise ValueError(
                f"{'sweep' if self.sweep else 'tone.frequency_hz'}: a sample_rate of "
                f"{self.sample_rate} carries up to {max_frequency_hz(self.sample_rate)} Hz; lower "
                "the frequency or raise the rate"
            )
        return self


def _check_sweeps(sweeps: tuple[SweepSettings, ...], rate: int) -> None:
    period = sweeps[0].period_frames
    if any(each.period_frames != period for each in sweeps):
        raise ValueError("sweep: give every sweep the same period_frames")
    if len({each.level_dbfs for each in sweeps} - {None}) > 1:
        raise ValueError("sweep: give one level_dbfs, which holds for every sweep")
    if period > (longest := round(MAX_PERIOD_SECONDS * rate)):
        raise ValueError(f"sweep.period_frames: over {longest} is too slow to follow the lips")
    for each in sweeps:
        if (frames := each.sweep_frames or period) > period:
            raise ValueError("sweep.sweep_frames: should be at most period_frames")
        if abs(each.to_hz - each.from_hz) * frames < MIN_SWEEP_FREQUENCIES * rate:
            raise ValueError("sweep: it is too short for its band; widen the band, or lengthen it")
    bands = sorted(sorted((each.from_hz, each.to_hz)) for each in sweeps)
    if any(low[1] > high[0] for low, high in pairwise(bands)):
        raise ValueError("sweep: two bands overlap; give each speaker a band of its own")
