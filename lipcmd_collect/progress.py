"""How long work tells whoever is watching how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]  # May be called from any thread.
# It is given a title and a total.
ProgressCallback = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def no_progress(title: str, total: int) -> Iterator[Advance]:
    yield lambda _: None
