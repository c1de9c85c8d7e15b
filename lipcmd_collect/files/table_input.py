"""Reading a table as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.files.workbook import ConvertedCell, is_workbook, read_sheets
from lipcmd_collect.names import normalise_text

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 20
_TOTALS = ("total", "totals", "grand_total", "sum")
_YES_NO = {"true": True, "yes": True, "false": False, "no": False}
_NO_VALUE = re.compile(r"#?n/a|nan|#[a-z/0]+[!?]", re.IGNORECASE)  # With a spreadsheet's errors.
# Not `007`, which is a code, nor `1,250`, which is one number or another.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]+|,[0-9]{1,2})?(E[-+][0-9]{2})?")

_Row = tuple[int, list[str]]  # With its line's number.


class InputRow(NamedTuple):
    number: int
    cells: dict[str, str]  # By column, without the empty ones.


class InputTable(NamedTuple):
    columns: list[str]
    lines: list[InputRow]
    total: InputRow | None  # A last row that says "total" and has only numbers besides.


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


def read_input_table(
    path: Path, key: str, aliases: Mapping[str, str], as_typed: Collection[str] = ()
) -> InputTable:
    """The rows under the header, which is the first row with the column `key`.

    `aliases` maps other headings to the columns that they stand for. In `key` and the columns
    `as_typed`, a cell that a spreadsheet has turned into a date or a fraction is refused.
    """
    headings = {key, *(alias for alias, column in aliases.items() if column == key)}
    rows = (_workbook_rows if is_workbook(path) else _csv_rows)(path, headings)
    if not (found := _header(rows, headings)):
        raise DataError(
            f'{path} has no header row with a column "{key}".',
            f'Add a first row that names the columns, one of them "{key}".',
        )
    start, header = found
    names = [column_name(heading) for heading in header]
    columns = [name if aliases.get(name) in names else aliases.get(name, name) for name in names]
    for name in filter(None, columns):
        if columns.count(name) > 1:
            raise DataError(f'{path} has two columns "{name}".', "Rename or delete one.")
    for number, row in rows:
        if number < start and len(row) >= len(header) and not row[0].startswith(("#", "sep=")):
            raise DataError(
                f'{path}, line {number}: "{next(filter(None, row))}" could be a title or an entry, '
                f"since line {start} looks like the header.",
                f'Make the first row the header, with a column "{key}".',
            )
    again = header if len(header) > 1 else None  # Where two lists were pasted together.
    lines = [_line(path, columns, n, row) for n, row in rows if n > start and row != again]
    lines = [line for line in lines if line.cells]
    for number, cells in lines:
        for name in (key, *as_typed):
            if isinstance(cell := cells.get(name), ConvertedCell):
                raise DataError(
                    f'{path}, line {number}: the spreadsheet has turned its {name} into "{cell}".',
                    "Give that column the format Text, and type the cell again.",
                )
    total = lines.pop() if len(lines) > 1 and _is_total(lines[-1], key) else None
    return InputTable(list(filter(None, columns)), lines, total)


def _is_total(line: InputRow, key: str) -> bool:
    texts = [cell for cell in line.cells.values() if isinstance(cell_value(cell), str | bool)]
    alone = len(texts) == 1 and line.cells.get(key, texts[0]) == texts[0]
    return alone and column_name(texts[0]) in _TOTALS


def _workbook_rows(path: Path, headings: Collection[str]) -> list[_Row]:
    sheets = {name: list(_filled(enumerate(rows, 1))) for name, rows in read_sheets(path).items()}
    names = [name for name, rows in sheets.items() if _header(rows, headings)]
    if len(names) > 1:
        raise DataError(
            f'{path} has such a table in two sheets, "{names[0]}" and "{names[1]}".',
            "Put all the rows in one sheet, or hide the sheet that is not meant.",
        )
    return sheets[names[0]] if names else []


def _csv_rows(path: Path, headings: Collection[str]) -> list[_Row]:
    text = read_text(path)

    def split(separator: str, *, strict: bool) -> Iterator[_Row]:
        file = io.StringIO(text)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        return _filled((reader.line_num, row) for row in reader)

    def header_width(separator: str) -> int:
        try:
            return (
                len(found[1]) if (found := _header(split(separator, strict=False), headings)) else 0
            )
        except csv.Error:
            return 0

    if not header_width(separator := max(_SEPARATORS, key=header_width)):
        return []
    try:
        return list(split(separator, strict=True))
    except csv.Error as error:
        raise DataError(
            f"{path} is not valid CSV: {error}.", 'Look for a " that is not closed.'
        ) from None


def _filled(rows: Iterable[_Row]) -> Iterator[_Row]:
    for number, row in rows:
        cells = [cell if isinstance(cell, ConvertedCell) else normalise_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("```"):
            yield number, cells


def _header(rows: Iterable[_Row], headings: Collection[str]) -> _Row | None:
    top = islice(rows, _MAX_TITLE_ROWS)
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
