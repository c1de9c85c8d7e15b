"""Reading a table as people and spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.names import normalise_text

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 20
_YES_NO = {"true": True, "yes": True, "false": False, "no": False}
_NO_VALUE = re.compile(r"#?n/a|nan|#[a-z/0]+[!?]", re.IGNORECASE)  # With a spreadsheet's errors.
# Not `007`, which is a code, nor `1,250`, which is one number or another.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]+|,[0-9]{1,2})?(E[-+][0-9]{2})?")


class InputRow(NamedTuple):
    number: int
    cells: dict[str, str]  # By column, without the empty ones.


class InputTable(NamedTuple):
    columns: list[str]
    lines: list[InputRow]


def column_name(heading: str) -> str:
    """`Confusable with` and `confusable-with` are both `confusable_with`."""
    return "_".join(re.findall(r"[^\W_]+", normalise_text(heading).casefold()))


def cell_value(cell: str) -> str | bool | int | float | None:
    """A number, a yes or no, or nothing, where the cell plainly is one. Otherwise its text."""
    plain = unicodedata.normalize("NFKC", cell)
    if _NUMBER.fullmatch(plain):
        number = float(plain.replace(",", "."))
        return int(number) if number.is_integer() else number
    return None if _NO_VALUE.fullmatch(plain) else _YES_NO.get(plain.casefold(), cell)


def read_input_table(path: Path, key: str, aliases: Mapping[str, str]) -> InputTable:
    """The rows under the header, which is the first row with the column `key`.

    `aliases` maps other headings to the columns that they stand for.
    """
    text = read_text(path)
    headings = {key, *(alias for alias, column in aliases.items() if column == key)}
    found = [(_header(text, each, headings), each) for each in _SEPARATORS]
    candidates = [(len(header[1]), header, each) for header, each in found if header]
    if not candidates:
        raise DataError(
            f'{path} has no header row with a column "{key}".',
            f'Add a first row that names the columns, one of them "{key}".',
        )
    _, (start, header), separator = max(candidates, key=lambda each: each[0])
    names = [column_name(heading) for heading in header]
    columns = [name if aliases.get(name) in names else aliases.get(name, name) for name in names]
    for name in filter(None, columns):
        if columns.count(name) > 1:
            raise DataError(f'{path} has two columns "{name}".', "Rename or delete one.")
    try:
        rows = list(_rows(text, separator))
    except csv.Error as error:
        raise DataError(
            f"{path} is not valid CSV: {error}.", 'Look for a " that is not closed.'
        ) from None
    for number, row in rows:
        if number < start and len(row) >= len(header) and not row[0].startswith(("#", "sep=")):
            raise DataError(
                f'{path}, line {number}: "{row[0]}" could be a title or an entry, since line '
                f"{start} looks like the header.",
                f'Make the first row the header, with a column "{key}".',
            )
    again = header if len(header) > 1 else None  # Where two lists were pasted together.
    lines = [_line(path, columns, n, row) for n, row in rows if n > start and row != again]
    lines = [line for line in lines if line.cells]
    return InputTable(
        list(filter(None, columns)), lines[:-1] if _ends_in_total(lines, key) else lines
    )


def _ends_in_total(lines: list[InputRow], key: str) -> bool:
    if not lines or column_name(lines[-1].cells.get(key, "")) not in ("total", "sum"):
        return False
    *entries, last = ({name: cell_value(cell) for name, cell in e.cells.items()} for e in lines)
    return len(entries) > 1 and any(
        math.isclose(total, sum(n for e in entries if isinstance(n := e.get(name), int | float)))
        for name, total in last.items()
        if isinstance(total, int | float) and not isinstance(total, bool)
    )


def _rows(text: str, separator: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    for row in reader:
        cells = [normalise_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("```"):
            yield reader.line_num, cells


def _header(text: str, separator: str, headings: Collection[str]) -> tuple[int, list[str]] | None:
    try:
        top = list(islice(_rows(text, separator, strict=False), _MAX_TITLE_ROWS))
    except csv.Error:
        return None
    headers = [each for each in top if any(column_name(cell) in headings for cell in each[1])]
    # A title may be the key's very word, so a row of several cells is preferred.
    return next((each for each in headers if len(each[1]) > 1), headers[0] if headers else None)


def _line(path: Path, columns: list[str], number: int, row: list[str]) -> InputRow:
    # A first column with no heading is the row numbers that pandas and R add.
    for at, (name, cell) in enumerate(zip_longest(columns, row)):
        if cell and not name and at:
            raise DataError(
                f'{path}, line {number}: "{cell}" is under no heading.',
                "Give its column a heading, or put quotes round a cell that holds the separator.",
            )
    return InputRow(number, {n: cell for n, cell in zip(columns, row, strict=False) if n and cell})
