"""Serving an exported page to a phone. It only ever sends: no request's body is read."""

import secrets
import sys
from collections.abc import Collection
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socket import socket
from socketserver import ThreadingTCPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs

from lipcmd_collect.models.web.page import INDEX_FILE
from lipcmd_collect.recorder.server.listener import LOOPBACK, port_error
from lipcmd_collect.recorder.server.pages import TYPES

if TYPE_CHECKING:
    from lipcmd_collect.recorder.server.lan import Lan

_TYPES = TYPES | {"json": "application/json", "wasm": "application/wasm"}
_CODE = ("js", "css", "wasm")  # The same for every model. Anything else needs the token.
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",  # The rest is in the page, for any server.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_SCAN_AGAIN = "Each start makes a new token. Scan the code in the terminal again"


class PageServer(ThreadingTCPServer):
    """Of the files in `folder`, it has only `names`."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would share a port that is in use.
    request_queue_size = 64

    def __init__(self, folder: Path, names: Collection[str], port: int, lan: "Lan | None") -> None:
        self.folder, self.names, self.lan = folder, names, lan
        self.token = secrets.token_urlsafe(16)
        try:
            super().__init__(("0.0.0.0" if lan else LOOPBACK, port), _PageRequest)
        except OSError as error:
            raise port_error(error, port, "Stop the program that has it") from None
        self.port: int = self.server_address[1]

    @property
    def url(self) -> str:
        origin = f"https://{self.lan.addresses[0]}" if self.lan else f"http://{LOOPBACK}"
        return f"{origin}:{self.port}/?token={self.token}"

    def get_request(self) -> tuple[socket, Any]:
        """The handshake is left to the request's thread, so a silent visitor holds nobody up."""
        request, address = super().get_request()
        if self.lan:
            tls = self.lan.identity.context
            request = tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
        return request, address

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A failed handshake is no news: every browser refuses a new certificate once."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _PageRequest(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 60
    error_message_format = (
        '<!doctype html><meta name="viewport" content="width=device-width">'
        "<h1>%(message)s</h1><p>%(explain)s.</p>"
    )

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        name = path.removeprefix("/") or INDEX_FILE
        suffix, file = name.rpartition(".")[2], self.server.folder / name
        offered = parse_qs(query).get("token", [""])[0].encode()
        if name not in self.server.names or not file.is_file():
            return self.send_error(HTTPStatus.NOT_FOUND)
        if suffix not in _CODE and not secrets.compare_digest(offered, self.server.token.encode()):
            return self.send_error(HTTPStatus.UNAUTHORIZED, "Wrong token", _SCAN_AGAIN)
        status = file.stat()
        tag = f'"{status.st_mtime_ns}-{status.st_size}"'
        unchanged = self.headers["If-None-Match"] == tag
        self.send_response(HTTPStatus.NOT_MODIFIED if unchanged else HTTPStatus.OK)
        kind = _TYPES.get(suffix, "application/octet-stream")
        described = {"ETag": tag, "Content-Type": kind, "Content-Length": str(status.st_size)}
        for header in (_HEADERS | described).items():
            self.send_header(*header)
        self.end_headers()
        if not unchanged:
            with file.open("rb") as opened:
                self.connection.sendfile(opened)
        return None

    def log_message(self, format: str, *args: Any) -> None:
        """Its lines would hold the token."""
