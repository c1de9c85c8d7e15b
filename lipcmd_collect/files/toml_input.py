"""Reading TOML that a person wrote."""

import re
import tomllib
from pathlib import Path
from typing import Any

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
        raise ProtocolError(
            f"{path} is not valid TOML: {error}.",
            'Correct that line. Text needs straight quotes, as in description = "Our words".',
        ) from None
