"""Calling a function in a child process, from any executor's worker.

A worker of Dask or `multiprocessing` may have threads and may be a daemon, so it
starts a supervisor as a program, and keeps that for its next call.
"""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Literal, TypeVar

from .supervisor import IDLE_SECONDS, Reply, Request

T = TypeVar("T")

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from cotile.tune.supervisor import serve; serve(int(sys.argv[1]))"
)
_THREAD = threading.local()


class Lost(Exception):
    """The call ended without an answer."""

    def __init__(self, end: Literal["crashed", "timeout"], reason: str) -> None:
        super().__init__(reason)
        self.end = end


class _Supervisor:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            number = theirs.fileno()
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(number), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[number],
                start_new_session=True,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        self.used = time.monotonic()

    def ask(self, request: Request) -> Reply:
        self.connection.send(request)
        stop = getattr(_THREAD, "stop", None)
        while not self.connection.poll(0.1):
            if stop is not None and stop.is_set():
                raise CancelledError
        reply: Reply = self.connection.recv()
        self.used = time.monotonic()
        return reply

    def close(self) -> None:
        """It ends its job, and then itself."""
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)


_IDLE: list[_Supervisor] = []


@atexit.register
def _close_idle() -> None:
    while _IDLE:
        _IDLE.pop().close()


os.register_at_fork(after_in_child=_close_idle)


def _take_supervisor() -> _Supervisor:
    with suppress(IndexError):
        while True:
            found = _IDLE.pop()
            is_recent = time.monotonic() - found.used < IDLE_SECONDS / 2
            if is_recent and found.process.poll() is None:
                return found
            found.close()
    return _Supervisor()


def isolated(call: Callable[[], T], seconds: float, *, alone: bool) -> T:
    """Its result, or the `Error` that it raised. Anything worse raises `Lost`."""
    request = Request(pickle.dumps(call), alone, seconds, dict(os.environ))
    supervisor = _take_supervisor()
    try:
        end, value = supervisor.ask(request)
    except BaseException as error:
        supervisor.close()
        if isinstance(error, EOFError | ConnectionError):
            raise Lost("crashed", "its supervising process has ended") from None
        raise
    _IDLE.append(supervisor)
    if end == "returned":
        result: T = pickle.loads(value)
        return result
    if end == "raised":
        raise pickle.loads(value)
    raise Lost(end, value.decode(errors="replace"))


class LocalProcesses(ThreadPoolExecutor):
    """Its threads only wait for supervisors. Leaving it ends their jobs at once."""

    def __init__(self, count: int) -> None:
        self._stop = threading.Event()
        stop = _THREAD, "stop", self._stop
        super().__init__(count, initializer=setattr, initargs=stop)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._stop.set()
        super().shutdown(wait, cancel_futures=True)
