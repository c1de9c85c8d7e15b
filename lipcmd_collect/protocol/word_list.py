"""Reading the words of a protocol from a text file or a table."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.files.table_input import InputRow, InputTable, cell_value, read_input_table
from lipcmd_collect.files.workbook import is_workbook
from lipcmd_collect.protocol.model import Word
from lipcmd_collect.protocol.text_list import read_text_list

_ALIASES = dict.fromkeys(("word", "words", "command", "phrase"), "text")
_WORD_COLUMNS = ("text", "confusable_with")  # Where `no` and `7` are words.
_TOTAL_SYLLABLES = 2  # Of the word itself.


def read_words(path: Path) -> Mapping[int, Mapping[str, object]]:
    """Each word's keys, by its line. A TXT file has one word a line; a table has a header."""
    if path.suffix.lower() in (".csv", ".tsv") or is_workbook(path):
        return _from_table(path)
    return {number: {"text": text} for number, text in read_text_list(path).items()}


def _from_table(path: Path) -> dict[int, dict[str, object]]:
    table = read_input_table(path, "text", _ALIASES, as_typed=_WORD_COLUMNS)
    keys = set(Word.model_fields) - {"attributes"}
    for name in (each for each in table.columns if each not in keys):
        if near := get_close_matches(name, keys.difference(table.columns), 1, 0.75):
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
        for number, cells in [*table.lines, *_total_as_word(path, table)]
    }


def _total_as_word(path: Path, table: InputTable) -> list[InputRow]:
    """A last row that starts with "total" is left out only where it cannot be that word."""
    if not (row := table.total) or "text" not in row.cells:
        return []
    text, numbers = row.cells["text"], {n: cell_value(cell) for n, cell in row.cells.items()}
    others = [{name: cell_value(cell) for name, cell in each.cells.items()} for each in table.lines]
    sums = [
        name
        for name, number in numbers.items()
        if len(others) > 1
        and isinstance(number, int | float)
        and math.isclose(
            number, sum(n for e in others if isinstance(n := e.get(name), int | float))
        )
    ]
    too_many = isinstance(count := numbers.get("syllables"), int) and count > _TOTAL_SYLLABLES
    if too_many and "syllables" in sums:
        return []
    stands_out = text[0].isupper() and all(e.cells.get("text", "").islower() for e in table.lines)
    if too_many or (sums and (stands_out or count is None)):
        raise ProtocolError(
            f'{path}, line {row.number}: "{text}" could be a word or the sum of the rows above.',
            "If it is their sum, delete the line. If it is a word, move it up.",
        )
    return [row]
