"""Sharing a step's longest loops with a second core. Their kernels release the GIL."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import torch

First = TypeVar("First")
Second = TypeVar("Second")
_worker: ContextVar[ThreadPoolExecutor | None] = ContextVar("worker", default=None)


class SecondCore:
    """One stream's worker thread. It is used only within `lent`, so that training keeps to its own threads."""

    def __init__(self) -> None:
        spare = len(os.sched_getaffinity(0)) > 1
        self._executor = ThreadPoolExecutor(1, "second core") if spare else None

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Let the jobs that this thread starts in the block use the worker."""
        token = _worker.set(self._executor)
        try:
            yield
        finally:
            _worker.reset(token)


class SharedJobs:
    """Independent jobs, which the worker thread starts on at once, if there is one."""

    def __init__(self, jobs: Iterable[Callable[[], object]]) -> None:
        self._waiting, worker = deque(jobs), _worker.get()
        self._started = worker.submit(self._work, self._waiting.popleft) if worker else None

    def finish(self) -> None:
        """Do those that the worker has not begun. So a busy machine delays at most one of them."""
        self._work(self._waiting.pop)
        if self._started and not self._started.cancel():
            self._started.result()

    @staticmethod
    def _work(take: Callable[[], Callable[[], object]]) -> None:
        while True:
            try:
                job = take()
            except IndexError:
                return
            job()


def started(job: Callable[[], First]) -> Callable[[], First]:
    """Give the job to the worker thread, if there is one. Call what is returned, once, for the job's result."""
    worker = None if torch.compiler.is_compiling() else _worker.get()
    if worker is None:
        return job
    future = worker.submit(job)
    return lambda: job() if future.cancel() else future.result()


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Both results. The worker thread, if there is one, works out the first meanwhile."""
    result, other = started(first), second()
    return result(), other
