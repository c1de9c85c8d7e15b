"""Commands of the optional extra `models`."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
