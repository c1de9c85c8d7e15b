"""Who may do what, and how fast anyone may guess."""

import asyncio
import base64
import hmac
import os
import secrets
import time
from http import HTTPStatus
from typing import Literal

from lipcmd_collect.errors import UsageError

Role = Literal["control", "watch", "phone"]

TOKEN_VARIABLE = "LIPCMD_COLLECT_TOKEN"
FREE_FAILURES = 10  # More than typing mistakes and stale pages make.
HOLD_SECONDS = 0.5  # After those, an address gets one attempt in this time.
_FAILURES_KEPT_SECONDS = 60
_MAX_ADDRESSES = 4096
_TOKEN_BYTES = 16


class Tokens:
    """The lesser tokens are derived from the controlling one, and do not reveal it."""

    def __init__(self) -> None:
        control = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(_TOKEN_BYTES)
        if len(control) < _TOKEN_BYTES:
            raise UsageError(
                f"{TOKEN_VARIABLE} is short enough to guess.",
                f"Give it at least {_TOKEN_BYTES} characters, or unset it for a random token.",
            )
        self.of: dict[Role, str] = {
            "control": control,
            "watch": _derive(control, "watch"),
            "phone": _derive(control, "phone"),
        }
        self._failures: dict[str, tuple[int, float]] = {}  # How many, and when the last was.
        self._held: set[str] = set()

    async def judge(self, offered: str, address: str) -> Role | HTTPStatus:
        """Guessing is slowed, not locked out: the right token may come from the same address."""
        slowed = self._failures_of(address) >= FREE_FAILURES
        if slowed:
            if address in self._held:
                return HTTPStatus.SERVICE_UNAVAILABLE
            self._held.add(address)
            try:
                await asyncio.sleep(HOLD_SECONDS)
            finally:
                self._held.remove(address)
        for role, token in self.of.items():
            if secrets.compare_digest(offered.encode(), token.encode()):
                return role
        self._failures[address] = (self._failures_of(address) + 1, time.monotonic())
        if len(self._failures) > _MAX_ADDRESSES:
            del self._failures[next(iter(self._failures))]
        return HTTPStatus.TOO_MANY_REQUESTS if slowed else HTTPStatus.UNAUTHORIZED

    def _failures_of(self, address: str) -> int:
        count, last = self._failures.get(address, (0, 0.0))
        return count if time.monotonic() - last < _FAILURES_KEPT_SECONDS else 0


def _derive(control: str, role: Role) -> str:
    digest = hmac.digest(control.encode(), role.encode(), "sha256")[:_TOKEN_BYTES]
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
