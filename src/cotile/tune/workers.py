"""Handing tasks to an executor."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, TypeVar

from ..diagnostics import Diagnostic, LaunchError
from ..runtime.cpu.threads import usable_cpus
from .isolation import LocalProcesses
from .options import Options

T = TypeVar("T")

_MOST_LOCAL_JOBS = 8
_REMOTE_JOBS = 64


def failure(message: str, hint: str) -> LaunchError:
    return LaunchError(Diagnostic("tuning-failed", message, hint=hint))


class Workers:
    """The caller's executor, which stays open, or local processes."""

    def __init__(self, options: Options) -> None:
        self._is_local = options.executor is None
        usual = min(usable_cpus(), _MOST_LOCAL_JOBS) if self._is_local else _REMOTE_JOBS
        self._jobs = options.jobs or usual
        self._executor = options.executor or LocalProcesses(self._jobs)

    def close(self) -> None:
        if self._is_local:
            self._executor.shutdown()

    def map(
        self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]
    ) -> Generator[tuple[int, T], None, None]:
        """Each call's position and result, as they come.

        A task holds a copy of the tensors, so only some are submitted at a time.
        """
        waiting, running = enumerate(calls), dict[Future[T], int]()
        try:
            while True:
                for position, call in islice(waiting, self._jobs - len(running)):
                    running[self._executor.submit(task, *call)] = position
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                for future in sorted(done, key=running.__getitem__):
                    yield running.pop(future), future.result()
        except Exception as error:
            if self._is_local:
                raise
            message = f"the executor failed: {type(error).__name__}: {error}"
            hint = "give every worker this version of cotile, and tune again to resume"
            raise failure(message, hint) from error
        finally:
            for future in running:
                future.cancel()

    def run(self, task: Callable[..., T], *call: object) -> T:
        ((_, result),) = self.map(task, [call])
        return result
