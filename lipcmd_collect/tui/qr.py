"""An address as a QR code in a terminal, two modules to a cell."""

import segno
from rich.text import Text

_INKS = ("#ffffff", "#000000")  # Dark on light, whatever the terminal's own colours.
_QUIET_MODULES = 2  # Half of the standard's margin, so that the code fits in 24 rows.


def qr_lines(url: str, *, coloured: bool = True) -> list[Text]:
    code = segno.make_qr(url, error="L")
    rows = [list(row) for row in code.matrix_iter(border=_QUIET_MODULES)]
    rows.append([0] * len(rows))  # A code's side is odd.
    return [
        Text.assemble(*map(_painted if coloured else _plain, upper, lower))
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    ]


def _painted(upper: int, lower: int) -> tuple[str, str]:
    """Mostly as background, which leaves no seams between the lines."""
    return " " if upper == lower else "▄", f"{_INKS[lower]} on {_INKS[upper]}"


def _plain(upper: int, lower: int) -> tuple[str, str]:
    return "█▀▄ "[2 * upper + lower], ""
