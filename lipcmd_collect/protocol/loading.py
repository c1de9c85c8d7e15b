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
from lipcmd_collect.protocol.word_list import read_words

_TABLES: dict[str, type[BaseModel]] = {
    "": model.Protocol,
    "tone": model.Tone,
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
    try:
        return model.Protocol.model_validate(content)
    except ValidationError as error:
        faults = [_describe(path, lines, fault) for fault in error.errors()[:_MAX_FAULTS_SHOWN]]
        raise ProtocolError("\n".join(faults), "Correct the file, then try again.") from None


def _word_list_path(path: Path, content: dict[str, Any]) -> Path:
    listing = path.parent / str(content.pop("words_file"))
    if "words" in content:
        raise ProtocolError(f"{path} has both words and words_file.", "Keep one of them.")
    if not listing.is_file():
        raise ProtocolError(
            f"{path}: words_file: there is no file {listing}.",
            "Put the list beside the protocol, or correct its name.",
        )
    return listing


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
    for name, other in _TABLES.items():
        if key in other.model_fields:
            return f"It belongs under [{name}]." if name else "It belongs above the first [table]."
    return suggest(key, [*_TABLES[table].model_fields, *([] if table else ["words_file"])])
