"""The recorder's port: which requests are let in, and what serves them."""

import asyncio
import errno
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NoReturn, cast
from urllib.parse import parse_qs, urlencode
from weakref import WeakKeyDictionary

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from lipcmd_collect import wire
from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.errors import LinkError
from lipcmd_collect.recorder.server.hub import ControllerHub
from lipcmd_collect.recorder.server.pages import not_found, notice, static_file
from lipcmd_collect.recorder.server.tls_detector import TlsDetector
from lipcmd_collect.recorder.server.tokens import Role, Tokens
from lipcmd_collect.recorder.service import Recorder

if TYPE_CHECKING:
    from lipcmd_collect.recorder.server.lan import Lan

LOOPBACK = "127.0.0.1"

# A page and its WebSocket share a path. Programs connect to "/", which has no page.
_ROLES: dict[str, tuple[Role, ...]] = {
    "/": ("control", "watch"),
    "/screen": ("control",),
    "/watch": ("watch",),
    "/phone": ("phone",),
}
_PAGES = {"/screen": "screen.html", "/watch": "screen.html", "/phone": "phone.html"}


class Server:
    """With no hub it serves a phone alone."""

    def __init__(self, hub: ControllerHub | None, phone: Phone | None, lan: "Lan | None") -> None:
        self.hub = hub
        self.phone = phone
        self.lan = lan
        self.port = 0
        self._host = lan.addresses[0] if lan else LOOPBACK
        self._secure = "s" if lan else ""
        self._tokens = Tokens()
        self._admitted: WeakKeyDictionary[ServerConnection, tuple[str, Role]] = WeakKeyDictionary()

    def controller_url(self, host: str | None = None) -> str:
        query = {"token": self._tokens.of["control"]}
        if self.lan:
            query["fingerprint"] = self.lan.identity.fingerprint
        return f"ws{self._secure}://{host or self._host}:{self.port}/?{urlencode(query)}"

    def page_url(self, path: str, host: str | None = None) -> str:
        return self._link(path, self._tokens.of[_ROLES[path][0]], host)

    @asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator[None]:
        waiting: dict[asyncio.Task[None], asyncio.Transport] = {}
        tls = self.lan.identity.context if self.lan else None

        def tls_detector(*arguments: Any, **options: Any) -> TlsDetector:
            return TlsDetector(ServerConnection(*arguments, **options), tls, waiting)

        try:
            server = await serve(
                self._serve,
                "0.0.0.0" if self.lan else LOOPBACK,
                port,
                create_connection=cast(type[ServerConnection], tls_detector),
                process_request=self._answer,
                server_header=None,
                max_size=wire.MAX_INSTRUCTION_BYTES,
                **wire.SOCKET_OPTIONS,
            )
        except OSError as error:
            raise port_error(error, port, "Stop the other recorder") from None
        self.port = next(iter(server.sockets)).getsockname()[1]
        async with server:  # It ends by closing with 1001, on which a phone stops.
            try:
                yield
            finally:
                for task in waiting:
                    task.cancel()

    def _link(self, path: str, token: str, host: str | None = None) -> str:
        query = f"?{urlencode({'token': token})}" if token else ""
        return f"http{self._secure}://{host or self._host}:{self.port}{path}{query}"

    async def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """A page, a refusal, or None to let a WebSocket in."""
        path, _, query = request.path.partition("?")
        offered = parse_qs(query).get("token", [""])[0]
        upgrading = "Upgrade" in request.headers
        if path.startswith("/static/"):
            return static_file(path.removeprefix("/static/"))
        if self.lan and not connection.transport.get_extra_info("ssl_object"):
            return _needs_https(self._link(path if path in _PAGES else "/phone", offered))
        if path not in (_ROLES if upgrading else _PAGES):
            return not_found()
        role = await self._tokens.judge(offered, connection.remote_address[0])
        if isinstance(role, HTTPStatus) or role not in _ROLES[path]:
            return _bad_token(role if isinstance(role, HTTPStatus) else HTTPStatus.UNAUTHORIZED)
        if not (self.phone if role == "phone" else self.hub):
            return _no_phone() if role == "phone" else not_found()
        if not upgrading:
            return static_file(_PAGES[path])
        if not self._from_our_page(connection, request):
            return connection.respond(HTTPStatus.FORBIDDEN, "That Origin is not allowed.\n")
        if role != "phone" and self.hub and self.hub.full:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many controllers.\n")
        self._admitted[connection] = path, role
        return None

    def _from_our_page(self, connection: ServerConnection, request: Request) -> bool:
        """Programs send no Origin. A browser sends its page's, at whichever port is forwarded."""
        names = {"localhost", LOOPBACK, self._host, connection.local_address[0]}
        ours = {
            f"http{self._secure}://{host}"
            for host in request.headers.get_all("Host")
            if host.partition(":")[0] in names
        }
        return ours.issuperset(request.headers.get_all("Origin"))

    async def _serve(self, connection: ServerConnection) -> None:
        path, role = self._admitted.pop(connection)
        if role == "phone":
            assert self.phone
            await self.phone.serve(connection)
        else:
            assert self.hub
            await self.hub.serve(connection, may_control=role == "control", page=path in _PAGES)


@dataclass(frozen=True)
class RunningServer:
    server: Server
    recorder: Recorder
    pump: asyncio.Task[NoReturn]  # Ends only if the recorder breaks.

    @property
    def url(self) -> str:
        """For a controller on this machine."""
        return self.server.controller_url(LOOPBACK)


@asynccontextmanager
async def serving(
    recorder: Recorder, port: int, lan: "Lan | None" = None, *, share_camera: bool = False
) -> AsyncIterator[RunningServer]:
    phone = recorder.device if isinstance(recorder.device, Phone) else None
    server = Server(ControllerHub(recorder, share_camera=share_camera), phone, lan)
    async with server.listening(port), recorder.running() as pump:
        yield RunningServer(server, recorder, pump)


def port_error(error: OSError, port: int, stop_other: str) -> LinkError:
    # Not os.strerror, which knows none of Windows' numbers for sockets.
    why = "it is in use" if error.errno == errno.EADDRINUSE else "the system refuses it"
    return LinkError(
        f"Cannot listen on port {port}: {why}.",
        f"{stop_other}, or give --port 0 to pick a free port.",
    )


def _needs_https(link: str) -> Response:
    """The link carries only the token that the visitor brought, if any."""
    return notice(
        HTTPStatus.BAD_REQUEST,
        "This page cannot record",
        "It was opened over plain HTTP, and a browser lends its microphone only to HTTPS. "
        "Scan the code in the recorder's terminal, or use this address, with its token:",
        link,
    )


def _bad_token(status: HTTPStatus) -> Response:
    return notice(
        status,
        "The token is wrong or missing",
        "Each start of the recorder makes new ones. Scan the code in its terminal again, "
        "or copy the whole address.",
    )


def _no_phone() -> Response:
    return notice(
        HTTPStatus.CONFLICT,
        "This recorder does not use a phone",
        "Start it again with --audio phone, and scan the new code.",
    )
