"""How long work tells whoever is watching how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]  # May be called from any thread.
ProgressCallback = Callable[
    [str, int], AbstractContextManager[Advance]
]  # Given a title and a total.


@contextmanager
def no_progress(title: str, total: int) -> Iterator[Advance]:
    yield lambda _: None
