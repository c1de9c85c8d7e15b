"""The least that makes an .xlsx file."""

import io
import zipfile
from datetime import date

DATE = date(2024, 1, 2)
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(*sheets, merged=None):
    """Each sheet is a list of rows. `merged` is a range, such as B2:B3."""
    numbers = range(1, len(sheets) + 1)
    names = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
    parts = {
        "_rels/.rels": _relations(("r", "officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f'<workbook xmlns:r="{_RELATIONS}"><sheets>{names}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": _relations(
            *((f"r{n}", "worksheet", f"worksheets/{n}.xml") for n in numbers)
        ),
        "xl/styles.xml": '<styleSheet><cellXfs><xf/><xf numFmtId="14"/></cellXfs></styleSheet>',
    }
    merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>' if merged else ""
    for number, rows in enumerate(sheets, 1):
        data = "".join(
            f'<row r="{n}">'
            + "".join(_cell(f"{chr(65 + at)}{n}", value) for at, value in enumerate(row))
            + "</row>"
            for n, row in enumerate(rows, 1)
            if row
        )
        sheet = f"<worksheet><sheetData>{data}</sheetData>{merges}</worksheet>"
        parts[f"xl/worksheets/{number}.xml"] = sheet
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return file.getvalue()


def _relations(*relations):
    listed = "".join(
        f'<Relationship Id="{id}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for id, kind, target in relations
    )
    return f"<Relationships>{listed}</Relationships>"


def _cell(place, value):
    if isinstance(value, date):
        return f'<c r="{place}" s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
    if str(value).startswith("="):
        return f'<c r="{place}"><f>{value[1:]}</f><v /></c>'
    if isinstance(value, str):
        return f'<c r="{place}" t="{"e" if value[0] == "#" else "str"}"><v>{value}</v></c>'
    return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'
