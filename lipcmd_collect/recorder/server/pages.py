"""Answers to plain requests: the static files, and notices."""

from functools import cache
from html import escape
from http import HTTPStatus
from importlib.resources import files
from string import Template

from websockets.datastructures import Headers
from websockets.http11 import Response

# Stated here, since Windows' registry may call JavaScript text, which breaks modules.
TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # The address holds the token.
    "Cache-Control": "no-store",
    "Connection": "close",
}


def static_file(name: str) -> Response:
    if name not in _static_files():
        return not_found()
    return _response(HTTPStatus.OK, name.rpartition(".")[2], _static_files()[name])


def not_found() -> Response:
    return notice(
        HTTPStatus.NOT_FOUND,
        "There is no such page",
        "Scan a code in the recorder's terminal, or copy one of the addresses there in full.",
    )


def notice(status: HTTPStatus, title: str, text: str, link: str = "") -> Response:
    page = Template(_static_files()["notice.html"].decode()).substitute(
        title=escape(title), text=escape(text), link=escape(link)
    )
    return _response(status, "html", page.encode())


def _response(status: HTTPStatus, suffix: str, body: bytes) -> Response:
    described = {"Content-Type": TYPES[suffix], "Content-Length": str(len(body))}
    return Response(status.value, status.phrase, Headers(_HEADERS | described), body)


@cache
def _static_files() -> dict[str, bytes]:
    folder = files("lipcmd_collect.recorder.server") / "static"
    return {
        file.name: file.read_bytes()
        for file in folder.iterdir()
        if file.name.rpartition(".")[2] in TYPES
    }
