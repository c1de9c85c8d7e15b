"""Keeping the computer and its display awake, where the system allows it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def kept_awake() -> Iterator[None]:
    """In a thread of its own: wakepy may block, and must be left in the thread that entered it."""
    released = threading.Event()

    def hold() -> None:
        from wakepy import keep

        with keep.presenting(on_fail="pass"):
            released.wait()

    threading.Thread(target=hold, name="awake").start()
    try:
        yield
    finally:
        released.set()
