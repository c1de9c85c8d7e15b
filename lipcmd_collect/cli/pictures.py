"""Commands that show takes."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
