"""Reading a protocol from its TOML file."""

from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.files.toml_input import describe_error, parse_toml
from lipcmd_collect.names import suggest
from lipcmd_collect.protocol import model as model
from lipcmd_collect.protocol.signal_settings import (
    SweepSettings,
    ToneSettings,
    VideoSettings,
    WaveformSettings,
)
from lipcmd_collect.protocol.word_list import read_words

_TABLES: dict[str, type[BaseModel]] = {
    "": model.Protocol,
    "tone": ToneSettings,
    "sweep": SweepSettings,
    "waveform": WaveformSettings,
    "video": VideoSettings,
    "take": model.TakeSettings,
    "checks": model.CheckSettings,
    "session": model.SessionSettings,
    "split": model.SplitSettings,
    "conditions": model.Condition,
    "words": model.Word,
}
_MAX_FAULTS_SHOWN = 10


def read_protocol(path: Path) -> model.Protocol:
    content = parse_toml(path, read_text(path))
    lines: list[str] = []  # Where each word of a list is.
    if "words_file" in content:
        listing = _word_list_path(path, content)
        words = read_words(listing)
        if not words:
            raise ProtocolError(f"{listing} lists no words.", "Put one word on each line.")
        content["words"] = list(words.values())
        lines = [f"{listing}, line {number}" for number in words]
    if isinstance(table := content.get("waveform"), dict) and "samples" not in table:
        _embed_waveform(path, content, table)
    try:
        return model.Protocol.model_validate(content)
    except ValidationError as error:
        faults = [_describe(path, lines, fault) for fault in error.errors()[:_MAX_FAULTS_SHOWN]]
        raise ProtocolError("\n".join(faults), "Correct the file, then try again.") from None


def _word_list_path(path: Path, content: dict[str, Any]) -> Path:
    if "words" in content:
        raise ProtocolError(f"{path} has both words and words_file.", "Keep one of them.")
    return _file_beside(path, "words_file", content.pop("words_file"))


def _embed_waveform(path: Path, content: dict[str, Any], table: dict[str, Any]) -> None:
    """The file gives the protocol its rate, unless that is stated."""
    from lipcmd_collect.protocol.waveform import read_waveform

    if "file" not in table:
        raise ProtocolError(
            f"{path}: waveform.file: missing.", 'Add a line such as file = "mine.wav".'
        )
    keys, rate = read_waveform(file := _file_beside(path, "waveform.file", table.pop("file")))
    if content.setdefault("sample_rate", rate) != rate:
        raise ProtocolError(
            f"{file} is at {rate} Hz, and {path} has sample_rate = {content['sample_rate']}.",
            f"Set sample_rate = {rate}, or save the waveform at the protocol's rate.",
        )
    table |= keys


def _file_beside(path: Path, key: str, name: object) -> Path:
    if not (file := path.parent / str(name)).is_file():
        raise ProtocolError(
            f"{path}: {key}: there is no file {file}.",
            "Put it beside the protocol, or correct its name.",
        )
    return file


def _describe(path: Path, lines: list[str], error: ErrorDetails) -> str:
    hint = partial(_key_hint, table=str(error["loc"][0]) if error["loc"][1:] else "")
    match error["loc"]:
        case ("words", int(at), *rest) if lines:
            if error["type"] == "missing":
                return f"{lines[at]}: the word is missing."
            return f"{lines[at]}: {describe_error({**error, 'loc': tuple(rest)}, hint)}"
    return f"{path}: {describe_error(error, hint)}"


def _key_hint(key: str, table: str) -> str:
    """Say where a misplaced key belongs, or which key a mistyped one is near."""
    if table == "waveform":
        return suggest(key, ["file", "level_dbfs"])
    for name, other in _TABLES.items():
        if key in other.model_fields:
            return f"It belongs under [{name}]." if name else "It belongs above the first [table]."
    return suggest(key, [*_TABLES[table].model_fields, *([] if table else ["words_file"])])
