"""The command that brings in recordings made elsewhere."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
