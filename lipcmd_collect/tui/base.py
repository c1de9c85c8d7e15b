"""What the controller and the review have in common."""

import io
import os
import sys
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App
from textual.widgets import Input, OptionList, Select

from lipcmd_collect.tui.held_keys import HeldKeys

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _IgnoreWriteErrors(io.FileIO):
    """Textual's writing thread dies of a closed terminal, and then the whole event loop hangs."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


class BaseApp(App[None]):
    TITLE = "lipcmd-collect"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    NEVER_TWICE: tuple[str, ...] = ("space",)  # Keys of which a quick second press is ignored.

    def __init__(self) -> None:
        super().__init__()
        self._held_keys = HeldKeys(self.NEVER_TWICE)

    async def run_async(self, **options: Any) -> None:
        terminal = sys.__stderr__
        raw = _IgnoreWriteErrors(2, "w", closefd=False)
        with io.TextIOWrapper(io.BufferedWriter(raw), "utf-8") as forgiving:
            sys.__stderr__ = forgiving  # type: ignore[misc]
            try:
                await super().run_async(**options)
            finally:
                sys.__stderr__ = terminal  # type: ignore[misc]

    def on_ready(self) -> None:
        if not self.is_headless:
            self.set_interval(1, self._exit_without_terminal)

    def _exit_without_terminal(self) -> None:
        """A program that was disowned, or run through sudo, hears no SIGHUP."""
        if not os.isatty(0):
            self.exit()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            held = self._held_keys.repeats(event.key, event.time)
            if held and not (event.is_printable and self._typing()):
                return
        await super().on_event(event)

    def _typing(self) -> bool:
        focused = self.focused
        searching = isinstance(focused, OptionList) and isinstance(focused.parent, Select)
        return searching or isinstance(focused, Input)
