"""The addresses of the recorder's web pages, as QR codes."""

from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import urlsplit

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Static

from lipcmd_collect import wire
from lipcmd_collect.tui.qr import qr_lines
from lipcmd_collect.tui.widgets.verdicts import FLAGGED

_PURPOSES = {
    "phone": "Scan this with the phone that is to record, on the same network. "
    "Accept the certificate if it asks.",
    "screen": "Open this on a screen that faces the participant. It shows the prompts.",
}
_LOCAL = (
    "This address works only on this machine, and over USB after `adb reverse`. "
    "For Wi-Fi, start again with --lan."
)


class PagesScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,space", "dismiss"),
        Binding("a,A,tab", "next"),
        Binding("n,N", "next_address"),
        Binding("q,Q", "app.quit"),
    ]

    def __init__(self, pages: Mapping[str, str], state: wire.State) -> None:
        """Each key of `pages` begins with a page's name. Its likeliest address comes first."""
        super().__init__()
        by_name: dict[str, list[str]] = {}
        for key, url in pages.items():
            by_name.setdefault(key.split()[0], []).append(url)
        self._pages = sorted(by_name.items())  # The phone's comes first.
        self._state = state

    def compose(self) -> ComposeResult:
        with Horizontal(id="pages"):
            yield Static(id="code")
            yield Static(id="about")
        yield Static(id="address", markup=False)  # On a line of its own, so that it can be copied.

    def on_mount(self) -> None:
        self.show(self._state)

    def on_resize(self) -> None:
        self.show(self._state)

    def action_next(self) -> None:
        self._pages.append(self._pages.pop(0))
        self.show(self._state)

    def action_next_address(self) -> None:
        for _, urls in self._pages:
            urls.append(urls.pop(0))
        self.show(self._state)

    def show(self, state: wire.State) -> None:
        self._state = state
        name, (url, *others) = self._pages[0]
        lines = qr_lines(url)
        fits = len(lines) < self.size.height
        self.query_one("#address", Static).update(url)
        code = self.query_one("#code", Static)
        code.update(Text("\n", no_wrap=True).join(lines))
        code.display = fits
        other = f"A shows the {self._pages[1][0]}'s page. " if len(self._pages) > 1 else ""
        hosts = ", ".join(str(urlsplit(each).hostname) for each in others)
        parts = [
            Text(f"The {name}'s page", "bold"),
            Text(_PURPOSES[name] if url.startswith("https:") else _LOCAL),
            Text(f"If it does not load, N tries another address: {hosts}." if others else ""),
            Text("" if fits else "Make this window taller to see the QR code."),
            Text(state.message if name == "phone" else "", FLAGGED),
            Text(f"{other}Esc closes.", "dim"),
        ]
        self.query_one("#about", Static).update(Text("\n\n").join(filter(None, parts)))
