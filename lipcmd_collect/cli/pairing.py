"""Showing the addresses of the pages, as text and as QR codes, and who comes and goes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

from lipcmd_collect.cli.output import notify

if TYPE_CHECKING:
    from lipcmd_collect.recorder.server.lan import Lan
    from lipcmd_collect.recorder.server.listener import Server

_TITLES = {"phone": "Phone", "screen": "Participant"}
_GUTTER = "    "


class PhoneLog:
    """Prints the phone's joins, refusals and losses, and knows which texts it has covered."""

    def __init__(self) -> None:
        self._printed: set[str] = set()

    def __contains__(self, text: object) -> bool:
        return any(each.endswith(str(text)) for each in self._printed)

    def print(self, text: str) -> None:
        self._printed.add(text)
        with suppress(OSError):  # A terminal that has gone must not cost the phone its link.
            notify(text)


def addresses(server: "Server") -> dict[str, str]:
    links = {f"{name}_url": server.page_url(f"/{name}") for name in ("phone", "screen", "watch")}
    return {"url": server.controller_url(), **links}


def pages(server: "Server", host: str | None = None) -> dict[str, str]:
    """Those that this server has a use for."""
    uses = {"phone": server.phone, "screen": server.hub}
    return {name: server.page_url(f"/{name}", host) for name, use in uses.items() if use}


def all_pages(server: "Server") -> dict[str, str]:
    """With those at this machine's other addresses, under such keys as "phone 10.0.0.5"."""
    return pages(server) | {
        f"{name} {host}": link
        for host in (server.lan.addresses[1:] if server.lan else ())
        for name, link in pages(server, host).items()
    }


def print_links(server: "Server", stream: TextIO) -> None:
    """The codes come last, so that a small terminal shows them whole."""
    links = {_TITLES[name]: link for name, link in pages(server).items()}
    watching = {"Watch only": server.page_url("/watch")} if server.hub else {}
    width = max(map(len, links)) + 1
    lines = [f"{title + ':':{width}} {link}" for title, link in (links | watching).items()]
    print(*lines, sep="\n", file=stream, flush=True)
    if server.lan or server.phone:
        print_codes(links, server.lan, server.port, stream)


def _advice(lan: "Lan | None", port: int) -> Iterator[str]:
    if not lan:
        yield f"Over USB, first run `adb reverse tcp:{port} tcp:{port}`. For Wi-Fi, add --lan."
        return
    yield "If the browser warns of the certificate, check the address and go on."
    if others := lan.addresses[1:]:
        yield f"If a page does not load, put {' or '.join(others)} in its address."
        yield f"To have it in the codes, start again with --address {others[0]}."


def print_codes(links: dict[str, str], lan: "Lan | None", port: int, stream: TextIO) -> None:
    """How to reach the links, and then their codes, side by side where they fit."""
    from rich.console import Console
    from rich.text import Text

    from lipcmd_collect.tui.qr import qr_lines

    print(*_advice(lan, port), sep="\n", file=stream, flush=True)
    console = Console(file=stream, soft_wrap=True)
    coloured = console.color_system is not None and not console.no_color
    codes = [qr_lines(link, coloured=coloured) for link in links.values()]
    columns = [
        [Text(title.center(len(code[0]))), *code] for title, code in zip(links, codes, strict=True)
    ]
    rows = [Text(_GUTTER).join(row) for row in zip(*columns, strict=False)]
    if len(rows[0]) > console.width or len(set(map(len, columns))) > 1:
        rows = [row for column in columns for row in column]
    console.print(*rows, sep="\n")
