import socket

import pytest


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """The libraries swallow a failed request, so each attempt is kept, and fails the test."""
    attempts = []

    def refuse(*given):
        attempts.append(given)
        raise OSError("The tests use no network.")

    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("CROISSANT_CACHE", str(tmp_path / "croissant"))
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert not attempts
