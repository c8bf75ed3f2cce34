"""A process that runs each job in a fork of itself, and outlives whatever that does.

It has the compiler imported, so a job starts in milliseconds. It never starts a thread
or touches a GPU, which a fork would not survive.
"""

from __future__ import annotations

import fcntl
import os
import pickle
import resource
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import IO, Literal, NamedTuple, NoReturn

from ..diagnostics import Diagnostic, Error, Location
from ..runtime import cache

IDLE_SECONDS = 60


class Request(NamedTuple):
    """`call` is a pickled callable. One that runs `alone` shares the machine with no
    other job, and `seconds` count from when its turn has come.
    """

    call: bytes
    alone: bool
    seconds: float
    environment: dict[str, str]


class Reply(NamedTuple):
    """`value` is the pickled result or `Error`, or else the reason as text."""

    end: Literal["returned", "raised", "crashed", "timeout"]
    value: bytes


@contextmanager
def _turn(*, alone: bool) -> Iterator[None]:
    """A readers-writer lock for all of a user's tuners on a machine.

    Whoever waits for it holds the gate, so a writer is not overtaken for ever.
    """
    stem = Path(tempfile.gettempdir(), f"cotile-tune-{os.getuid()}")
    with ExitStack() as stack:
        files = []
        for path in (stem.with_suffix(".gate"), stem.with_suffix(".lock")):
            try:
                files.append(os.open(path, os.O_CREAT | os.O_NOFOLLOW, 0o600))
            except OSError as error:
                message = f"cannot open the tuner's lock: {error.strerror}"
                place, hint = Location(str(path)), "set TMPDIR to another folder"
                raise Error(Diagnostic("cannot-write", message, place, hint)) from None
            stack.callback(os.close, files[-1])
        gate, lock = files
        fcntl.flock(gate, fcntl.LOCK_EX)
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(gate, fcntl.LOCK_UN)
        yield


def _be_job(request: Request, parent: Connection, log: IO[bytes]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        # Should the supervisor be killed, this process must not keep the lock.
        signal.alarm(2 * int(request.seconds) + 60)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(log.fileno(), sys.stderr.fileno())
        os.environ.clear()
        os.environ.update(request.environment)
        try:
            reply = Reply("returned", pickle.dumps(pickle.loads(request.call)()))
        except Error as error:
            reply = Reply("raised", pickle.dumps(error))
        modules = [name for name in sys.modules if name.startswith("cotile.")]
        parent.send((reply, modules + ["torch"] * ("torch" in sys.modules)))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _obituary(status: int, log: IO[bytes]) -> bytes:
    code = os.waitstatus_to_exitcode(status)
    cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    log.seek(max(0, log.seek(0, os.SEEK_END) - 1000))
    return b": ".join([str(cause).encode(), *log.read().strip().splitlines()[-1:]])


def _supervise(request: Request, client: Connection) -> tuple[Reply, list[str]]:
    """Also gives the modules that the job needed. It ends early if the client goes."""
    ours, theirs = Pipe(duplex=False)
    with ours, tempfile.TemporaryFile() as log:
        with theirs:
            if not (job := os.fork()):
                client.close()
                _be_job(request, theirs, log)
        try:
            if ours not in wait([ours, client], request.seconds):
                reason = f"not done in {request.seconds:.3g} s"
                return Reply("timeout", reason.encode()), []
            with suppress(EOFError, OSError):
                answer: tuple[Reply, list[str]] = ours.recv()
                return answer
        finally:
            for kill in (os.kill, os.killpg):
                with suppress(OSError):
                    kill(job, signal.SIGKILL)
            status = os.waitpid(job, 0)[1]
        return Reply("crashed", _obituary(status, log)), []


def serve(descriptor: int) -> None:
    """Answer requests until the client goes, or has long been silent."""
    client = Connection(descriptor)
    modules = ["cotile.backends.cpu.pipeline", "cotile.backends.llvm.codegen"]
    with suppress(EOFError, ConnectionError):
        while client.poll(IDLE_SECONDS):
            request = client.recv()
            try:
                with _turn(alone=request.alone):
                    cache.make_key()
                    for module in modules:
                        import_module(module)
                    reply, modules = _supervise(request, client)
            except Error as error:
                reply = Reply("raised", pickle.dumps(error))
            client.send(reply)
