"""A controller's connection to the recorder, which reconnects by itself."""

import asyncio
import hashlib
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self
from urllib.parse import parse_qs

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.uri import parse_uri

from lipcmd_collect import wire
from lipcmd_collect.errors import LinkError, UsageError

_RETRY_SECONDS = 0.25  # The library's own back-off soon grows longer than a participant will wait.
_MAX_EVENT_BYTES = 4_000_000


class RefusedError(LinkError):
    """The recorder answered, and trying again will not help."""


@dataclass(frozen=True)
class Disconnected:
    """The connection has dropped. The next event after this is the state on reconnecting."""


class Client:
    """With a `protocol`, it refuses a recorder of any other."""

    def __init__(self, url: str, protocol: str | None = None) -> None:
        try:
            parsed = parse_uri(url)
        except (InvalidURI, ValueError):
            raise UsageError(
                "That is not a recorder's address.",
                "Copy the whole one that the recorder printed, in quotes: "
                '"ws://127.0.0.1:PORT/?token=...".',
            ) from None
        self.address = f"{parsed.host}:{parsed.port}"  # Safe to show.
        self._url = url
        self._protocol = protocol and protocol.removesuffix(".toml")
        fingerprint = parse_qs(parsed.query).get("fingerprint", [""])[0]
        if fingerprint and not parsed.secure:
            raise UsageError(
                "That address has a fingerprint, but would send the token unencrypted.",
                "Begin it with wss://, as the recorder printed it.",
            )
        self._tls = _pinning(fingerprint) if fingerprint else parsed.secure or None
        self._connection: ClientConnection | None = None

    async def __aenter__(self) -> Self:
        await self._connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._connection:
            await self._connection.close()

    async def send(self, instruction: wire.Instruction) -> None:
        """While the link is down an instruction is dropped: it would be stale on arrival."""
        if self._connection:
            with suppress(ConnectionClosed):
                await self._connection.send(instruction.model_dump_json())

    async def events(
        self, max_absence_seconds: float = float("inf")
    ) -> AsyncIterator[wire.Event | Disconnected]:
        """Raises `LinkError` once the recorder refuses us, or has been away for too long."""
        while self._connection:
            with suppress(ConnectionClosed):
                async for text in self._connection:
                    yield self._read(text)
            yield Disconnected()
            await self._reconnect(time.monotonic() + max_absence_seconds)

    def _read(self, text: str | bytes) -> wire.Event:
        event = wire.read_event(text)
        if isinstance(event, wire.State) and self._protocol not in (None, event.protocol):
            raise UsageError(
                f'The recorder at {self.address} records "{event.protocol}", '
                f'not "{self._protocol}".',
                "Start the recorder again with that --protocol, or drop it here.",
            )
        return event

    async def _reconnect(self, deadline: float) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            try:
                return await self._connect()
            except RefusedError:
                raise
            except LinkError:
                if time.monotonic() > deadline:
                    raise

    async def _connect(self) -> None:
        try:
            self._connection = await connect(
                self._url,
                ssl=self._tls,
                proxy=None,
                open_timeout=5,
                max_size=_MAX_EVENT_BYTES,
                **wire.SOCKET_OPTIONS,
            )
        except ssl.SSLCertVerificationError:
            raise RefusedError(
                f"The certificate at {self.address} is not the one that the address names, "
                "so the token was not sent.",
                "Copy the whole address from the recorder's own terminal again.",
            ) from None
        except (OSError, EOFError, WebSocketException) as error:
            status = error.response.status_code if isinstance(error, InvalidStatus) else None
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS):
                raise RefusedError(
                    f"The recorder at {self.address} refused the token.",
                    "Copy the whole address that it printed last: each start makes a new token.",
                ) from None
            raise LinkError(
                f"Cannot reach a recorder at {self.address}.",
                "Start `lipcmd-collect recorder`, and use the address that it prints.",
            ) from None


def _pinning(fingerprint: str) -> ssl.SSLContext:
    """Trusts one certificate, whoever signed it, and checks it before anything is sent."""

    class Pinned(ssl.SSLObject):
        def do_handshake(self) -> None:
            super().do_handshake()
            certificate = self.getpeercert(binary_form=True) or b""
            if hashlib.sha256(certificate).hexdigest() != fingerprint.lower():
                raise ssl.SSLCertVerificationError

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.sslobject_class = Pinned
    return context
