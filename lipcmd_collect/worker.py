"""The processes that run batches for `parallel`, and both ends of their pipes.

Each is a new interpreter on every system. Unlike those of `multiprocessing`, it never runs the
user's script again, and it ends the moment that its parent does, however that ends.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import IO, Any, NoReturn

from lipcmd_collect.errors import LipcmdError

Task = Callable[[Sequence[Any]], Generator[Any, None, None]]  # Yields after each step of a batch.

CORES_VARIABLE = "LIPCMD_COLLECT_CORES"

_KEPT_BYTES = 4_000_000
_PIPE_BYTES = 2**18  # Holds a take, so that its sender need not wait.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", CORES_VARIABLE), "1"
)
_STOP = None
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)


class WorkerPool:
    """Any thread may `run` a batch. Until a worker is ready, that thread does the work itself."""

    def __init__(self, task: Task) -> None:
        _keep_freed_memory()
        self._task = task
        self._workers: list[_Worker] = []
        self._greeters: list[threading.Thread] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()

    def start(self, count: int, item: object) -> None:
        """A worker that cannot be started, or cannot load the task and this item, is never used."""
        with suppress(pickle.PicklingError, AttributeError, TypeError, OSError):
            greeting = pickle.dumps((self._task, item))
            for _ in range(count):
                self._workers.append(worker := _Worker())
                (greeter := threading.Thread(target=self._greet, args=(worker, greeting))).start()
                self._greeters.append(greeter)

    def wait_until_started(self) -> None:
        for greeter in self._greeters:
            greeter.join()

    def run(self, batch: Sequence[Any]) -> Generator[Any, None, None]:
        if not any(worker.ready for worker in self._workers):
            yield from self._task(batch)
            return
        worker = self._idle.get()
        try:
            yield from worker.run(batch)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        """Once no batch is running."""
        self.kill()
        self.wait_until_started()
        for worker in self._workers:
            worker.close()

    def kill(self) -> None:
        for worker in self._workers:
            worker.kill()

    def _greet(self, worker: "_Worker", greeting: bytes) -> None:
        if worker.greet(greeting):
            self._idle.put(worker)


class _Worker:
    def __init__(self) -> None:
        self.ready = False
        # Off the terminal's signals, so that Ctrl-C reaches only the parent, which stops it.
        self._process = process = subprocess.Popen(
            [sys.executable or "", "-c", _PROGRAM, *map(str, sys.path)],
            bufsize=_PIPE_BYTES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        if sys.platform == "linux":
            import fcntl

            for pipe in (self._requests, self._replies):
                with suppress(OSError):  # A user may have only so much in all.
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def greet(self, greeting: bytes) -> bool:
        with suppress(*_BROKEN):
            self._requests.write(greeting)
            self._requests.flush()
            self.ready = pickle.load(self._replies) == ("ready", None)
        return self.ready

    def run(self, batch: Sequence[Any]) -> Generator[Any, None, None]:
        """If it is closed early, it waits until the worker has finished its step and cleaned up."""
        try:
            _send(self._requests, batch)
            while (reply := pickle.load(self._replies))[0] == "step":
                yield reply[1]
        except GeneratorExit:
            with suppress(*_BROKEN):
                _send(self._requests, _STOP)
                while pickle.load(self._replies)[0] == "step":
                    pass
            raise
        except _BROKEN:
            raise LipcmdError(
                "A worker process ended before its work was done. Memory may have run out.",
                f"Try again. With {CORES_VARIABLE}=1 in the environment, no worker is started.",
            ) from None
        if reply[0] == "failed":
            raise reply[1]

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._requests, self._replies:
            self._process.wait()


def _keep_freed_memory() -> None:
    """Once glibc has freed a block of this size, it stops returning each take's memory to the
    system: see mallopt(3). Without it `split` takes a quarter longer."""
    bytes(_KEPT_BYTES)


def serve() -> NoReturn:
    # The pipes get descriptors of their own. Libraries may print, and on Windows one that loads
    # hangs while a thread reads standard input.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    _keep_freed_memory()
    try:
        task, _ = inbox.get()
        _send(replies, ("ready", None))
        while True:
            if (batch := inbox.get()) is not _STOP:  # That may come after its batch has ended.
                _send(replies, _run(task, batch, replies, inbox))
    finally:
        os._exit(1)


def _run(
    task: Task, batch: Sequence[Any], replies: IO[bytes], inbox: SimpleQueue[Any]
) -> tuple[str, Exception | None]:
    try:
        with closing(task(batch)) as steps:
            for step in steps:
                _send(replies, ("step", step))
                if not inbox.empty():  # Only `_STOP` comes during a batch.
                    break
    except Exception as error:
        return "failed", _for_parent(error)
    return "done", None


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
