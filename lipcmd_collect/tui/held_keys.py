"""Telling a held key from a pressed one, though terminals never say when a key comes up."""

from collections.abc import Collection

REPEAT_SECONDS = 0.15  # A held key repeats faster than this,
FIRST_REPEAT_SECONDS = 0.75  # but its first repeat comes as late as 0.66 s, on X11.

# Held, these would record words before they are read, skip dozens, or switch to and fro.
_ONCE = {"space", "enter", "escape", *"ahkmopqrsuwxy"}


class HeldKeys:
    def __init__(self, never_twice: Collection[str] = ("space",)) -> None:
        self._never_twice = never_twice
        self._key = ""
        self._run = 0  # How often it has come with no other key between.
        self._seen_at = self._pressed_at = 0.0

    def repeats(self, key: str, seconds: float) -> bool:
        """Whether this key, arriving at that time, is to be ignored."""
        self._run = self._run + 1 if key == self._key else 1
        held = self._run > 2 and seconds - self._seen_at < REPEAT_SECONDS
        # A first repeat looks like a second press, which is meant for most keys.
        twice = key == self._key and seconds - self._pressed_at < FIRST_REPEAT_SECONDS
        held |= twice and key in self._never_twice
        self._key, self._seen_at = key, seconds
        if not held:
            self._pressed_at = seconds
        return held and key.lower() in _ONCE
