"""What may change in a protocol that has takes, and what may not."""

import json
from collections.abc import Iterator
from operator import attrgetter
from typing import Self

from pydantic import Field

from lipcmd_collect.protocol.model import Attributes, Protocol, Slot, SplitSettings
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.signals.verdict import Speech
from lipcmd_collect.signals.video.video import Video

_FIXED = ("signals", "split.test_fraction", "split.seed")
_FIXED_AUDIO = ("sample_rate", "channels")
# Else a change of view could publish whole faces as mouths.
_FIXED_VIDEO = ("view", "box")


class ProtocolSnapshot(SignalSettings):
    """What the protocol said when a session was recorded."""

    words: tuple[str, ...]
    repetitions: dict[str, int]  # By condition.
    attributes: dict[str, Attributes]  # By condition.
    speech: dict[str, Speech] = Field(default_factory=dict)  # By condition. Format 1 does not say.
    still_words: tuple[str, ...] = ()
    take_seconds: float
    split: SplitSettings

    @classmethod
    def of(cls, protocol: Protocol) -> Self:
        return cls(
            **protocol.signal_keys,
            words=tuple(protocol.labels),
            repetitions={name: protocol.repetitions_in(name) for name in protocol.conditions},
            attributes={name: each.attributes for name, each in protocol.conditions.items()},
            speech={name: protocol.speech_in(name) for name in protocol.conditions},
            still_words=tuple(sorted(protocol.still_words)),
            take_seconds=protocol.take.seconds,
            split=protocol.split,
        )

    def conflicts(self, then: "ProtocolSnapshot", slot: Slot, label: int) -> Iterator[str]:
        """Each way in which these settings contradict a take that was made under `then`."""
        for key in (*_FIXED, *(_FIXED_AUDIO if then.has_audio else ())):
            if (was := attrgetter(key)(then)) != (now := attrgetter(key)(self)):
                yield f"{key} was {_written(was)}, and is now {_written(now)}"
        for key in _FIXED_VIDEO if then.has_video and self.has_video else ():
            if (was := getattr(Video.of(then), key)) != (now := getattr(Video.of(self), key)):
                yield f"video.{key} was {_written(was)}, and is now {_written(now)}"
        if then.has_audio and then.stimulus != self.stimulus:
            yield _stimulus_change(then, self)
        if self.words[label : label + 1] != (slot.word,):
            yield f'word number {label + 1} was "{slot.word}"'
        if slot.word in then.still_words and slot.word not in self.still_words:
            yield f'"{slot.word}" was a still word'
        if (name := slot.condition) not in self.repetitions:
            yield f'the condition "{name}" is gone'
            return
        if slot.repetition > self.repetitions[name]:
            was, now = then.repetitions.get(name), self.repetitions[name]
            yield f"repetitions was {was}, and is now {now}"
        if then.speech.get(name, self.speech[name]) != self.speech[name]:
            yield f'speech was "{then.speech[name]}" in the condition "{name}"'
        for key, value in then.attributes.get(name, {}).items():
            if self.attributes[name].get(key) != value:
                yield f"conditions.{name}.attributes.{key} was {value}"


def _written(value: object) -> str:
    """A list as a protocol has it, so that it can be pasted back."""
    if value is None:
        return "not set"
    return json.dumps(value) if isinstance(value, tuple) else str(value)


def _stimulus_change(then: SignalSettings, now: SignalSettings) -> str:
    was, new = then.stimulus, now.stimulus
    if was.level_dbfs != new.level_dbfs:
        return f"level_dbfs was {was.level_dbfs:g}, and is now {new.level_dbfs:g}"
    if then.tone and now.tone:
        return f"tone.frequency_hz was {then.tone.frequency_hz}, and is now {now.tone.frequency_hz}"
    return f"the stimulus was the {was}, and is now {'another' if str(new) == str(was) else new}"
