"""Reading TOML that a person wrote."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import ErrorDetails

from lipcmd_collect.errors import ProtocolError

# tomllib's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\. *+[\w"'-]++ *+){32}""")


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    text = text.replace("\xa0", " ")  # Pasted from a web page.
    if _DEEP_KEY.search(text):
        raise ProtocolError(
            f"{path} has a key of over 32 parts.", "Check that it is the right file."
        )
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        if re.search("^ *```", text, re.M):
            raise ProtocolError(
                f"{path} has the ``` lines that stand round code in Markdown.", "Delete them."
            ) from None
        raise ProtocolError(
            f"{path} is not valid TOML: {error}.",
            'Correct that line. Text needs straight quotes, as in description = "Our words".',
        ) from None


def describe_error(error: ErrorDetails, hint: Callable[[str], str]) -> str:
    """What is wrong with a key. `hint` says what may have been meant by an unknown one."""
    location = error["loc"]
    key = "".join(f"[{at + 1}]" if isinstance(at, int) else f".{at}" for at in location).lstrip(".")
    if error["type"] == "extra_forbidden":
        return f"{key}: unknown key. {hint(str(location[-1]))}"
    if error["type"] == "missing":
        return f"{key}: missing. It is required, above any [table]."
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ").rstrip(".") + "."
    if error["type"] in ("tuple_type", "list_type"):
        return f'{key}: should be a list, such as ["one", "two"].'
    if error["type"] == "model_type":
        return f"{key}: should be a table, under a line [{key}]."
    return f"{key}: {error['msg'].removeprefix('Input ')}, not {error['input']!r:.60}."
