"""A thread that always takes the newest input."""

import threading
import time
from collections.abc import Callable


class NewestWorker:
    """Handles clouds on its own thread. One that is still waiting when the next arrives is skipped.

    What `handle` raises is passed to `report`, and the work goes on.
    """

    def __init__(self, handle: Callable[[list, float], None], report: Callable[[Exception], None]) -> None:
        self._report = report
        self._handle, self._changed = handle, threading.Condition()
        self._waiting: tuple[list, float] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="perceiver")
        self._thread.start()

    @property
    def alive(self) -> bool:
        """Whether the thread is still running."""
        return self._thread.is_alive()

    def offer(self, group: list) -> bool:
        """Hand over the newest group. Returns whether it took the place of one that was still waiting."""
        with self._changed:
            skipped, self._waiting = self._waiting is not None, (group, time.monotonic())
            self._changed.notify()
        return skipped

    def close(self) -> None:
        """Finish the work in hand, and stop the thread."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                job, self._waiting = self._waiting, None
            if job is None:
                return
            try:
                self._handle(*job)
            except Exception as error:
                self._report(error)
