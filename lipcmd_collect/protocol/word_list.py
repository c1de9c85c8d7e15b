"""Reading the words of a protocol from a TXT or CSV file."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.files.table_input import cell_value, read_input_table
from lipcmd_collect.names import normalise_text
from lipcmd_collect.protocol.model import Word

_ALIASES = dict.fromkeys(("word", "words", "command", "phrase"), "text")
_WORD_COLUMNS = ("text", "confusable_with")  # Where `no` and `7` are words.
_BULLET = re.compile(r"\s*([0-9]+[.)]|[-*•])\s+")


def read_words(path: Path) -> Mapping[int, Mapping[str, object]]:
    """Each word's keys, by its line. A TXT file has one word a line; a CSV file has a header."""
    return _from_table(path) if path.suffix.lower() in (".csv", ".tsv") else _from_lines(path)


def _from_table(path: Path) -> dict[int, dict[str, object]]:
    sheet, keys = read_input_table(path, "text", _ALIASES), set(Word.model_fields) - {"attributes"}
    for name in (each for each in sheet.columns if each not in keys):
        if near := get_close_matches(name, keys.difference(sheet.columns), 1, 0.75):
            raise ProtocolError(
                f'{path}: unknown column "{name}". Did you mean "{near[0]}"?',
                "Correct its heading, or give it one that is clearly your own.",
            )
    return {
        number: {
            name: value
            for name, cell in cells.items()
            if name in keys
            and (value := cell if name in _WORD_COLUMNS else cell_value(cell)) is not None
        }
        | {"attributes": {name: cell for name, cell in cells.items() if name not in keys}}
        for number, cells in sheet.lines
    }


def _from_lines(path: Path) -> dict[int, dict[str, str]]:
    numbered = enumerate(read_text(path).splitlines(), start=1)
    lines = {n: line for n, line in numbered if normalise_text(line) and not line.startswith("# ")}
    if all(map(_BULLET.match, lines.values())):
        lines = {number: _BULLET.sub("", line, count=1) for number, line in lines.items()}
    is_table = all(map(_has_columns, lines.values()))
    for number, line in lines.items():
        if is_table or "\t" in line.strip():
            raise ProtocolError(
                f"{path}, line {number} has several words or columns.",
                "Keep one word a line, or give the file a header and a name that ends in .csv.",
            )
    return {number: {"text": line} for number, line in lines.items()}


def _has_columns(line: str) -> bool:
    """A sentence may hold commas, but it ends with a stop."""
    return bool(re.search("[,;]", line)) and not re.search(r"[.?!。？！]\W*$", line)
