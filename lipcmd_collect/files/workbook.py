"""Reading the cells of an Excel workbook as text."""

import io
import re
import zipfile
import zlib
from datetime import date, time, timedelta
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import MAX_TEXT_BYTES

_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls.
_MAX_UNPACKED_BYTES = 20 * MAX_TEXT_BYTES
_MAX_CELLS = 2_000_000  # calamine makes room for all, up to the farthest that is filled.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^<>]{0,99}?\br="([A-Z]{1,3})(\d{1,7})"[^<>/]{0,99}>')
_NO_RESULT = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_AS_CSV = 'Save its table as "CSV UTF-8".'


class ConvertedCell(str):
    """A date, a time or a fraction. What was typed, and what the sheet shows, are not stored."""


def is_workbook(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from the first. A merged cell is in each of its rows."""
    import python_calamine as calamine

    sheets = {}
    try:
        _require_readable(path)
        book = calamine.load_workbook(io.BytesIO(path.read_bytes()))
        for each in book.sheets_metadata:
            if each.visible == calamine.SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(each.name, load_merged_cells=True)
                sheets[each.name] = rows = [
                    [
                        _text(cell.value if isinstance(cell, calamine.CellError) else cell)
                        for cell in row
                    ]
                    for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
                ]
                for (top, left), (bottom, _) in sheet.merged_cell_ranges:
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
    except calamine.PasswordError:
        raise DataError(f"{path} is locked with a password.", _AS_CSV) from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error):
        raise DataError(f"{path} is damaged, or is no spreadsheet.", _AS_CSV) from None
    return sheets


def _require_readable(path: Path) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise DataError(f"{path} is over the limit of {MAX_TEXT_BYTES // 10**6} MB.", _AS_CSV)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise DataError(f"{path} is too large when unpacked.", _AS_CSV)
        if "content.xml" in archive.namelist():  # calamine cannot see its merged cells.
            raise DataError(f"{path} is an OpenDocument file.", "Save it as .xlsx, or as CSV.")
        for name in (each for each in archive.namelist() if "worksheets/" in each):
            _require_readable_sheet(path, archive.read(name))


def _require_readable_sheet(path: Path, xml: bytes) -> None:
    if found := _NO_RESULT.search(xml):  # It would read as an empty cell.
        raise DataError(
            f"{path}: the formula in {found[1].decode()} has never been worked out.",
            "Open the file in a spreadsheet, and save it again.",
        )
    cells = _FILLED_CELL.findall(xml) or [(b"A", b"1")]
    column = max({letters for letters, _ in cells}, key=lambda each: (len(each), each))
    rows = max(int(row) for _, row in cells)
    columns = sum((letter - 64) * 26**at for at, letter in enumerate(column[::-1]))
    if rows * columns > _MAX_CELLS:
        raise DataError(
            f"{path} has cells as far as column {column.decode()} and row {rows:,}.",
            "Delete whatever lies far outside its table.",
        )


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else ConvertedCell(f"{cell:.15g}")
    return ConvertedCell(cell) if isinstance(cell, date | time | timedelta) else str(cell)
