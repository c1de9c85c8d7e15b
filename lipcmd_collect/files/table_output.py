"""CSV tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from lipcmd_collect.files.disk import write_durably

Cell = str | int | float | bool | tuple[str, ...]

# With the apostrophe itself, so that a reader can always drop one that leads a cell.
_FORMULA_STARTS = tuple("=+-@\t\r'＝＋－＠")


def encode_table(columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> bytes:
    cell = lru_cache(1024, typed=True)(_cell)  # Most cells repeat one of an earlier row.
    return "".join([",".join(map(cell, row)) + "\n" for row in chain([columns], rows)]).encode()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> None:
    write_durably(path, encode_table(columns, rows))


def read_table(path: Path) -> Iterator[dict[str, str]]:
    """Each row of a table that we wrote, as it was before `_cell` guarded it."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        columns = next(rows, [])
        for row in rows:
            yield {name: cell.removeprefix("'") for name, cell in zip(columns, row, strict=True)}


def _cell(value: Cell) -> str:
    """As RFC 4180 has it. The csv module's writer would double the time of a manifest's writing."""
    if not isinstance(value, (str, tuple)):
        return str(value).lower()
    text = value if isinstance(value, str) else " ".join(value)
    text = f"'{text}" if text.startswith(_FORMULA_STARTS) else text
    plain = "," not in text and '"' not in text and text.isprintable()
    return text if plain else '"' + text.replace('"', '""') + '"'
