"""The command that measures a set-up."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
