"""Sharing a step's longest loops with a second core. Their kernels release the GIL."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar

_worker: ContextVar[ThreadPoolExecutor | None] = ContextVar("worker", default=None)


class SecondCore:
    """One stream's worker thread. It is used only within `lent`, so that training keeps to its own threads."""

    def __init__(self) -> None:
        spare = len(os.sched_getaffinity(0)) > 1
        self._executor = ThreadPoolExecutor(1, "second core") if spare else None

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        token = _worker.set(self._executor)
        try:
            yield
        finally:
            _worker.reset(token)


class SharedJobs:
    """Independent jobs, which the worker thread starts on at once, if there is one."""

    def __init__(self, jobs: Sequence[Callable[[], object]]) -> None:
        worker = _worker.get()
        self._jobs = [(job, worker.submit(job) if worker else Future()) for job in jobs]

    def finish(self) -> None:
        """Do those that the worker has not begun, from the last. So a busy machine delays at most one of them."""
        while self._jobs:
            job, future = self._jobs.pop()
            if future.cancel():
                job()
            else:
                future.result()
