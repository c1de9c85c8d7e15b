"""A process that runs batches for `parallel`, and both ends of its pipes.

It is a new interpreter on every system. Unlike those of `multiprocessing`, it never runs the
user's script again, and it ends the moment that its parent does, however that ends.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import IO, Any, NoReturn

from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.parallel import CORES_VARIABLE, keep_freed_memory

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", CORES_VARIABLE), "1"
)
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)


class Worker:
    """One thread talks to it. Any may kill it."""

    def __init__(self, greeting: bytes) -> None:
        """`greeting` is the pickled task and one item, to show that the process can load them."""
        self.ready, self._greeting = False, greeting
        # Off the terminal's signals, so that Ctrl-C reaches only the parent, which stops it.
        self._process = process = subprocess.Popen(
            [sys.executable or "", "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def start(self) -> bool:
        with suppress(*_BROKEN):
            self._requests.write(self._greeting)
            self._requests.flush()
            self.ready = pickle.load(self._replies) == ("ready", None)
        return self.ready

    def run(self, batch: Sequence[Any]) -> Generator[Any, None, None]:
        try:
            _send(self._requests, batch)
            while (reply := pickle.load(self._replies))[0] == "step":
                yield reply[1]
        except _BROKEN:
            raise LipcmdError(
                "A worker process ended before its work was done. Memory may have run out.",
                f"Try again. With {CORES_VARIABLE}=2 in the environment, no worker is started.",
            ) from None
        if reply[0] == "failed":
            raise reply[1]

    def close(self) -> None:
        """Returns once it has finished its step, cleaned up and ended."""
        with suppress(OSError), self._requests, self._replies:
            _send(self._requests, None)
            self._replies.read()
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def serve() -> NoReturn:
    # The pipes get descriptors of their own. Libraries may print, and on Windows one that loads
    # hangs while a thread reads standard input.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    keep_freed_memory()
    try:
        task, _ = inbox.get()
        _send(replies, ("ready", None))
        while (batch := inbox.get()) is not None:
            try:
                with closing(task(batch)) as steps:
                    for step in steps:
                        _send(replies, ("step", step))
                        if not inbox.empty():  # Only the request to stop comes during a batch.
                            break
                _send(replies, ("done", None))
            except Exception as error:
                _send(replies, ("failed", _for_parent(error)))
    finally:
        os._exit(0)


def _listen(requests: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """The pipe breaks if the parent is killed. Its locks are then gone, so no write may follow."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(1)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _for_parent(error: Exception) -> Exception:
    trace = "".join(traceback.format_exception(error))
    try:
        sent: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        sent = RuntimeError(repr(error))
    sent.add_note(f"In a worker process:\n{trace}")
    return sent
