"""Showing the addresses of the pages, as text and as QR codes."""

import io
import shutil
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from lipcmd_collect.recorder.server import Server

_TITLES = {"phone": "Phone", "screen": "Participant"}
_GUTTER = "    "
# Black and white in any theme, and mostly as background, which leaves no seams between the lines.
_PAINT = {
    ord(block): f"\x1b[{colours}m{glyph}\x1b[0m"
    for block, colours, glyph in (
        ("█", "107", " "),
        (" ", "40", " "),
        ("▀", "30;107", "▄"),
        ("▄", "97;40", "▄"),
    )
}


def addresses(server: "Server") -> dict[str, str]:
    links = {f"{name}_url": server.page_url(f"/{name}") for name in ("phone", "screen", "watch")}
    return {"url": server.controller_url(), **links}


def pages(server: "Server") -> dict[str, str]:
    """Those that this server has a use for."""
    uses = {"phone": server.phone, "screen": server.switchboard}
    return {name: server.page_url(f"/{name}") for name, use in uses.items() if use}


def invite(server: "Server", stream: TextIO) -> None:
    """The codes come last, so that a small terminal shows them whole."""
    links = {_TITLES[name]: link for name, link in pages(server).items()}
    watching = {"Watch only": server.page_url("/watch")} if server.switchboard else {}
    width = max(map(len, links)) + 1
    lines = [f"{title + ':':{width}} {link}" for title, link in (links | watching).items()]
    if server.lan:
        lines.append("If the browser warns of the certificate, check the address and go on.")
        if others := server.lan.addresses[1:]:
            lines.append(f"If a page does not load, give --address {' or '.join(others)}.")
    elif server.phone:
        port = f"tcp:{server.port}"
        lines.append(f"Over USB, first run `adb reverse {port} {port}`. For Wi-Fi, add --lan.")
    if server.lan or server.phone:
        lines += _codes(links, _PAINT if stream.isatty() else {})
    print(*lines, sep="\n", file=stream, flush=True)


def _codes(links: dict[str, str], paint: dict[int, str]) -> list[str]:
    """Side by side where they fit."""
    codes = {title: _code(link) for title, link in links.items()}
    width = len(_GUTTER.join(code[0] for code in codes.values()))
    columns = [
        [title.center(len(code[0])), *(row.translate(paint) for row in code)]
        for title, code in codes.items()
    ]
    if width > shutil.get_terminal_size().columns or len(set(map(len, columns))) > 1:
        return [row for column in columns for row in column]
    return [_GUTTER.join(row) for row in zip(*columns, strict=True)]


def _code(link: str) -> list[str]:
    import segno

    drawing = io.StringIO()
    segno.make_qr(link, error="l").terminal(drawing, compact=True, border=2)
    return drawing.getvalue().splitlines()
