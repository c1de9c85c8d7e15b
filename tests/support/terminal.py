"""A command in a terminal of its own, which the test can type at and close."""

import os
import select
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from tests.support.processes import COMMAND

pty = pytest.importorskip("pty", reason="needs POSIX terminals")


class Terminal:
    """`hangs_up`: whether its closing sends SIGHUP, as it does to a shell's own job."""

    def __init__(self, *arguments, hangs_up=True, env=None):
        self._near, far = pty.openpty()
        self.shown = ""
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            env={
                **os.environ,
                "COLUMNS": "80",
                "LINES": "24",
                "TERM": "xterm-256color",
                **(env or {}),
            },
            stdin=far,
            stdout=far,
            stderr=far,
            preexec_fn=(lambda: os.login_tty(0)) if hangs_up else os.setsid,
        )
        os.close(far)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.close()

    def sees(self, text):
        deadline, start = time.monotonic() + 60, len(self.shown)
        while text not in self.shown[start:]:
            assert time.monotonic() < deadline, self.shown[-2000:]
            if select.select([self._near], [], [], 1)[0]:
                self.shown += os.read(self._near, 1 << 16).decode(errors="replace")

    def output(self):
        """What the command writes, piece by piece, until it ends."""
        near = self._near
        with suppress(OSError):
            while data := os.read(near, 1 << 16):
                yield data

    def ignore_output(self):
        """A terminal that nobody reads would soon block the command."""
        threading.Thread(target=all, args=[self.output()], daemon=True).start()

    def type(self, keys):
        os.write(self._near, keys.encode())

    def close(self):
        if self._near is not None:
            os.close(self._near)
            self._near = None
