"""The recorder's port, and who may come in by it."""

import asyncio
import logging
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import NoReturn
from urllib.parse import parse_qs, quote

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from lipcmd_collect import wire
from lipcmd_collect.errors import LinkError, UsageError
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.recorder.switchboard import Switchboard

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "LIPCMD_COLLECT_TOKEN"
_SHORTEST_TOKEN = 16

# The library's log would print request lines, and those hold the token.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


@dataclass(frozen=True)
class Serving:
    url: str
    pump: asyncio.Task[NoReturn]  # Ends only if the recorder breaks.


@asynccontextmanager
async def serving(recorder: Recorder, port: int) -> AsyncIterator[Serving]:
    token = _token()
    switchboard = Switchboard(recorder)

    def admit(connection: ServerConnection, request: Request) -> Response | None:
        offered = parse_qs(request.path.partition("?")[2]).get("token", [""])[0]
        if not secrets.compare_digest(offered.encode(), token.encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "The token is wrong or missing.\n")
        # Programs send no Origin. A browser sends that of the page, which must be one of ours.
        ours = f"http://{LOOPBACK}:{connection.local_address[1]}"
        if any(origin != ours for origin in request.headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "That Origin is not allowed.\n")
        if switchboard.full:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many controllers.\n")
        return None

    try:
        server = await serve(
            switchboard.attend,
            LOOPBACK,
            port,
            process_request=admit,
            compression=None,
            max_size=wire.MOST_INSTRUCTION_BYTES,
            ping_interval=2,
            ping_timeout=8,
            close_timeout=1,
            logger=_SILENT,
        )
    except OSError as error:
        raise LinkError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}.",
            "Stop the other recorder, or give --port 0 to pick a free port.",
        ) from None
    async with server, recorder.running() as pump:
        port = next(iter(server.sockets)).getsockname()[1]
        yield Serving(f"ws://{LOOPBACK}:{port}/?token={quote(token, safe='')}", pump)


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(16)
    if len(token) < _SHORTEST_TOKEN:
        raise UsageError(
            f"{TOKEN_VARIABLE} is short enough to guess.",
            f"Give it at least {_SHORTEST_TOKEN} characters, or unset it for a random token.",
        )
    return token
