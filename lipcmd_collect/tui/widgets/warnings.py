"""The recorder's warnings, which stay until the experimenter has read them."""

from collections.abc import Sequence

from rich.text import Text
from textual.widgets import Static


class Warnings(Static):
    _current: tuple[str, ...] = ()
    _read: frozenset[str] = frozenset()

    def show(self, warnings: Sequence[str]) -> None:
        if tuple(warnings) != self._current:
            self._current = tuple(warnings)
            self._read &= set(warnings)  # One that comes back is news again.
            self._draw()

    def hide_first(self) -> None:
        self._read |= set(self._unread()[:1])
        self._draw()

    def _unread(self) -> list[str]:
        return [warning for warning in self._current if warning not in self._read]

    def _draw(self) -> None:
        """One at a time, so that the word keeps its room."""
        unread = self._unread()
        self.display = bool(unread)
        if unread:
            hint = f"X shows {len(unread) - 1} more" if unread[1:] else "X hides this"
            self.update(Text.assemble("! ", " ".join(unread[0].split()), (f"  ({hint})", "italic")))
