"""CSV tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lipcmd_collect.files.disk import write_durably

Cell = str | int | float | bool | tuple[str, ...]

# With the apostrophe itself, so that a reader can always drop one that leads a cell.
_FORMULA_STARTS = tuple("=+-@\t\r'＝＋－＠")


def encode_table(columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> bytes:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> None:
    write_durably(path, encode_table(columns, rows))


def read_table(path: Path) -> Iterator[dict[str, str]]:
    """Each row of a table that we wrote, as it was before `_cell` guarded it."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        columns = next(rows, [])
        for row in rows:
            yield {name: cell.removeprefix("'") for name, cell in zip(columns, row, strict=True)}


def _cell(value: Cell) -> str | float:
    if isinstance(value, tuple):
        value = " ".join(value)
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return value
