"""The recorder's port on a stand-in for Windows' event loop, with and without our changes to it."""

import asyncio
import gc
import http.client
import os
import socket
from types import SimpleNamespace

import pytest

from lipcmd_collect.cli import event_loop, windows_loop
from lipcmd_collect.recorder.server import tls_detector
from lipcmd_collect.recorder.server.listener import Server
from tests.support.proactor import StandInLoop, StandInProactor, reset

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the other tests run on the real loop")


@pytest.fixture(params=[True, False], ids=["ours", "stock"])
def ours(request):
    return request.param


@pytest.fixture
def run(ours, monkeypatch):
    def run(work, failures=0):
        for module in (windows_loop, tls_detector):
            monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))
        monkeypatch.setattr(asyncio, "ProactorEventLoop", StandInLoop, raising=False)
        monkeypatch.setattr(
            asyncio, "IocpProactor", lambda: StandInProactor(failures), raising=False
        )
        if not ours:
            monkeypatch.setattr(windows_loop, "ResetTolerantProactor", lambda inner: inner)
            monkeypatch.setattr(windows_loop, "ignore_resets", None)
        event_loop.run(work)
        gc.collect()  # A task's error is logged as the task goes.

    return run


def is_served(port):
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        client.request("GET", "/nothing")
        return client.getresponse().status == 404
    except ConnectionError:
        return False
    finally:
        client.close()


def test_a_failed_accept_ends_only_the_stock_loops_listener(run, ours, caplog):
    async def work():
        async with (server := Server(None, None, None)).listening(0):
            served = [await asyncio.to_thread(is_served, server.port) for _ in range(3)]
            assert served == [False, False, ours]

    run(work(), failures=2)
    assert bool(caplog.records) != ours


def test_a_reset_connection_is_left_open_only_by_the_stock_loop(run, ours, caplog, monkeypatch):
    """From Python 3.12 on, a server that closes waits for every such connection."""
    sockets, made = [], tls_detector.TlsDetector.connection_made

    def keep_socket(detector, transport):
        sockets.append(transport.get_extra_info("socket"))
        made(detector, transport)

    async def work():
        async with (server := Server(None, None, None)).listening(0):
            client = socket.create_connection(("127.0.0.1", server.port))
            while not sockets:
                await asyncio.sleep(0.01)
            reset(client)
            assert await asyncio.to_thread(is_served, server.port)
            assert (sockets[0].fileno() == -1) == ours
            if not ours:
                monkeypatch.setattr(asyncio.Server, "wait_closed", lambda _: asyncio.sleep(0))

    monkeypatch.setattr(tls_detector.TlsDetector, "connection_made", keep_socket)
    run(work())
    assert bool(caplog.records) != ours


def test_other_errors_are_still_reported(run, caplog):
    async def work():
        asyncio.get_running_loop().call_soon(os.stat, "/no/such/file")
        await asyncio.sleep(0)

    run(work())
    assert "FileNotFoundError" in caplog.text
