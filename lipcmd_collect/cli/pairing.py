"""Showing the addresses of the pages, as text and as QR codes."""

import io
import shutil
from itertools import zip_longest
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from lipcmd_collect.recorder.server import Server

_TITLES = {"phone": "Phone", "screen": "Participant"}
_GUTTER = "    "
_WHITE_ON_BLACK, _PLAIN = "\x1b[97;40m", "\x1b[0m"  # Whatever the terminal's theme.


def addresses(server: "Server") -> dict[str, str]:
    links = {f"{name}_url": server.page_url(f"/{name}") for name in ("phone", "screen", "watch")}
    return {"url": server.controller_url(), **links}


def pages(server: "Server") -> dict[str, str]:
    """Those that this server has a use for."""
    uses = {"phone": server.phone, "screen": server.switchboard}
    return {name: server.page_url(f"/{name}") for name, use in uses.items() if use}


def invite(server: "Server", stream: TextIO) -> None:
    links = {_TITLES[name]: link for name, link in pages(server).items()}
    lines = _codes(links, coloured=stream.isatty()) if server.lan or server.phone else []
    if server.switchboard:
        links["Watch only"] = server.page_url("/watch")
    width = max(map(len, links)) + 1
    lines += [f"{title + ':':{width}} {link}" for title, link in links.items()]
    if server.lan and (others := server.lan.addresses[1:]):
        lines.append(f"If a page does not load, give --address {' or '.join(others)}.")
    if server.phone and not server.lan:
        port = f"tcp:{server.port}"
        lines.append(f"Over USB, first run `adb reverse {port} {port}`. For Wi-Fi, add --lan.")
    print(*lines, sep="\n", file=stream, flush=True)


def _codes(links: dict[str, str], *, coloured: bool) -> list[str]:
    """Side by side where they fit, so that a small terminal shows both."""
    codes = {title: _code(link) for title, link in links.items()}
    width = sum(len(code[0]) + len(_GUTTER) for code in codes.values()) - len(_GUTTER)
    before, after = (_WHITE_ON_BLACK, _PLAIN) if coloured else ("", "")
    columns = [
        [title.center(len(code[0])), *(before + row + after for row in code)]
        for title, code in codes.items()
    ]
    if width > shutil.get_terminal_size().columns:
        return [row for column in columns for row in column]
    blank = " " * len(columns[0][0])
    return [_GUTTER.join(row) for row in zip_longest(*columns, fillvalue=blank)]


def _code(link: str) -> list[str]:
    import segno

    drawing = io.StringIO()
    segno.make_qr(link, error="l").terminal(drawing, compact=True, border=2)
    return drawing.getvalue().splitlines()
