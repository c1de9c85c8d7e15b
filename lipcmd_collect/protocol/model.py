"""A protocol: what is to be recorded, and how."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.table_input import column_name
from lipcmd_collect.names import counted, name_problem, normalise_text, suggest
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.protocol.toml_table import TomlTable
from lipcmd_collect.signals.verdict import Mode, Speech

DEFAULT_CONDITION = "default"

MAX_WORDS = 5000
MAX_WORD_CHARACTERS = 500
MAX_WORD_COLUMNS = 50
MAX_REPETITIONS = 1000
MAX_SLOTS = 200_000  # For one participant: about 200 hours.
_MAX_SLOTS_NAMED = 6


class Slot(NamedTuple):
    """One wanted utterance of a participant."""

    word: str
    condition: str
    repetition: int


def _word(text: str) -> str:
    text = normalise_text(text)
    if not 0 < len(text) <= MAX_WORD_CHARACTERS:
        raise ValueError(f"a word needs 1 to {MAX_WORD_CHARACTERS} characters")
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError(f"{text!r} holds a control character")
    return text


def _name(name: str) -> str:
    if fault := name_problem(name):
        raise ValueError(f"{name!r} cannot name a condition. {fault}")
    return name


def _columns(attributes: dict[str, Any]) -> dict[str, Any]:
    named = {column_name(key): value for key, value in attributes.items()}
    if "" in named or len(named) < len(attributes):
        raise ValueError("each needs a name of its own, with a letter or a digit")
    if len(named) > MAX_WORD_COLUMNS:
        raise ValueError(f"a word may have at most {MAX_WORD_COLUMNS} columns of your own")
    return named


WordText = Annotated[str, AfterValidator(_word)]
Repetitions = Annotated[int, Field(ge=1, le=MAX_REPETITIONS, strict=True)]
Seconds = Annotated[float, Field(ge=0.25, le=30)]
Attributes = dict[str, str | bool | int | float]


class Word(TomlTable):
    text: WordText
    syllables: Annotated[int, Field(ge=1, le=100)] | None = None
    confusable_with: WordText | None = None
    stand_in: bool = False
    retired: bool = False
    still: bool = False  # The participant does not move.
    seconds: Seconds | None = None
    attributes: Annotated[Attributes, AfterValidator(_columns)] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Word) else {"text": given}


class TakeSettings(TomlTable):
    seconds: Seconds = 2.5
    start: Literal["cue", "lips"] = Field("cue", exclude_if=lambda it: it == "cue")
    end: Literal["fixed", "stillness"] = "fixed"
    prompt_seconds: float = Field(0.8, ge=0, le=30)


class CheckSettings(TomlTable):
    movement: bool = True  # False: a take in which nothing seems to move still counts.


class SessionSettings(TomlTable):
    practice_takes: int = Field(3, ge=0, le=100)
    break_every: int = Field(150, ge=0)
    condition_order: Literal["listed", "balanced"] = "listed"


class SplitSettings(TomlTable):
    test_fraction: float = Field(0.2, gt=0, lt=1)
    seed: int = 2023

    @model_validator(mode="after")
    def _has_short_blocks(self) -> Self:
        if round(self.test_fraction, 3) != self.test_fraction:
            raise ValueError("test_fraction may have at most three decimals, such as 0.2 or 0.125")
        return self


class Condition(TomlTable):
    repetitions: Repetitions | None = None
    speech: Speech | None = None
    instruction: str = Field("", max_length=500)
    attributes: Attributes = Field(default_factory=dict)


class Protocol(TomlTable, SignalSettings):
    description: str = Field("", max_length=2000)
    words: tuple[Word, ...] = Field(max_length=MAX_WORDS)
    repetitions: Repetitions = 30
    speech: Speech = "silent"
    take: TakeSettings = Field(default_factory=TakeSettings)
    checks: CheckSettings = Field(default_factory=CheckSettings)
    session: SessionSettings = Field(default_factory=SessionSettings)
    split: SplitSettings = Field(default_factory=SplitSettings)
    conditions: dict[Annotated[str, AfterValidator(_name)], Condition] = Field(
        default_factory=lambda: {DEFAULT_CONDITION: Condition()}, min_length=1
    )

    @cached_property
    def labels(self) -> dict[str, int]:
        return {word.text: label for label, word in enumerate(self.words)}

    @cached_property
    def active_words(self) -> list[str]:
        return [word.text for word in self.words if not word.retired]

    @property
    def take_frames(self) -> int:
        return round(self.take.seconds * self.sample_rate)

    def require_condition(self, name: str) -> None:
        if name not in self.conditions:
            raise UsageError(
                f'The protocol has no condition "{name}".', suggest(name, self.conditions)
            )

    def name_slots(self, slots: Sequence[Slot]) -> str:
        """The first few, for a message."""
        named = [
            f"{word} #{repetition}" + (f" ({condition})" if len(self.conditions) > 1 else "")
            for word, condition, repetition in slots[:_MAX_SLOTS_NAMED]
        ]
        return ", ".join([*named, "..."] if len(slots) > _MAX_SLOTS_NAMED else named)

    def repetitions_in(self, condition: str) -> int:
        return self.conditions[condition].repetitions or self.repetitions

    def speech_in(self, condition: str) -> Speech:
        return (condition in self.conditions and self.conditions[condition].speech) or self.speech

    @property
    def speech_modes(self) -> list[Speech]:
        return list(dict.fromkeys(map(self.speech_in, self.conditions)))

    @cached_property
    def still_words(self) -> set[str]:
        return {word.text for word in self.words if word.still}

    def mode_of(self, slot: Slot) -> Mode:
        return "still" if slot.word in self.still_words else self.speech_in(slot.condition)

    def seconds_of(self, word: str) -> float:
        """The length of its takes, at most."""
        return self.words[self.labels[word]].seconds or self.take.seconds

    def ends_in_stillness(self, word: str) -> bool:
        return self.take.end == "stillness" and word not in self.still_words

    def bytes_of(self, slots: Iterable[Slot]) -> int:
        """The room for a take of each."""
        takes = Counter(slot.word for slot in slots)
        return sum(count * self.take_bytes(self.seconds_of(word)) for word, count in takes.items())

    @cached_property
    def word_groups(self) -> dict[str, set[str]]:
        """The rows of the paper's tables 2 to 5, as far as the words are told apart."""
        groups: dict[str, set[str]] = defaultdict(set)
        for word in sorted(self.words, key=lambda word: word.syllables or 0):
            if word.syllables:
                groups[counted(word.syllables, "syllable")].add(word.text)
        for word in self.words:
            if word.confusable_with:
                groups["Confusable words"].update((word.text, word.confusable_with))
        return {**groups, "All words": set(self.labels)}

    @cached_property
    def slots(self) -> list[Slot]:
        """Every slot that one participant is to fill."""
        return [
            Slot(word, condition, repetition)
            for word in self.active_words
            for condition in self.conditions
            for repetition in range(1, self.repetitions_in(condition) + 1)
        ]

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        if not self.active_words:
            raise ValueError("words: list at least one word that is not retired")
        if self.take.start == "lips" and self.has_audio:
            raise ValueError('take.start: "lips" is for video alone; an echo needs the beep')
        for text, count in Counter(word.text for word in self.words).items():
            if count > 1:
                raise ValueError(f'words: "{text}" is listed {count} times; keep one')
        for word in self.words:
            if word.confusable_with and word.confusable_with not in self.labels:
                raise ValueError(f'words: confusable_with "{word.confusable_with}" is not listed')
        slots = len(self.active_words) * sum(map(self.repetitions_in, self.conditions))
        if slots > MAX_SLOTS:
            raise ValueError(
                f"repetitions: {slots:,} slots each is over the limit of {MAX_SLOTS:,}"
            )
        return self
