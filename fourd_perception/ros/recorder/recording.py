"""One recording being made: a bag and its marked actions, written on a thread of their own."""

import itertools
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...io.bag.writer import BagWriter
from ...labels.label_file import write_labels
from ...labels.labelled_bags import ACTIONS_FILE
from ...system.files import atomically
from .marks import Marks

SAVE_EVERY_S = 0.4
MAX_BACKLOG_BYTES = 512 << 20


class OpenRecording:
    """A recording in progress, in a new folder. If writing fails, `fault` says why and later messages are dropped."""

    def __init__(self, folder: Path, prefix: str) -> None:
        name = f"{prefix}_{time.strftime('%Y%m%d_%H%M%S')}"
        for suffix in itertools.chain([""], (f"_{number}" for number in itertools.count(2))):
            try:
                self._bag = BagWriter(folder / (name + suffix))
                break
            except FileExistsError:
                if not folder.is_dir():
                    raise
        self.path, self.fault, self.dropped = self._bag.path, "", 0
        self.marks = Marks()
        self._queued_bytes = self._written_bytes = 0  # Each thread writes only one of them.
        self._queue: queue.SimpleQueue = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="writer")
        self._thread.start()

    def write(
        self, topic: str, kind: str, time_ns: int, data: bytes, convert: Callable[[bytes], bytes] = bytes
    ) -> None:
        """Queue a serialised message, which `convert` may crop first. It is dropped if the disk is too far behind."""
        if self.fault or self._queued_bytes - self._written_bytes > MAX_BACKLOG_BYTES:
            self.dropped += 1
            return
        self._queued_bytes += len(data)
        self._queue.put((topic, kind, time_ns, data, convert))

    def close(self) -> None:
        """Write what is queued, and finish the bag."""
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        due = time.monotonic()
        try:
            while (job := self._next(due)) is not None:
                if job:
                    self._put(*job)
                if time.monotonic() >= due:
                    self._bag.save()
                    self._save_marks()
                    due = time.monotonic() + SAVE_EVERY_S
            self._save_marks()
            self._bag.close(sync=True)
        except OSError as error:
            self.fault = f"Recording stopped: {error}. What was written until then is in {self.path}"

    def _next(self, due: float) -> tuple | None:
        """The next message, or () if the next save is `due` first, or None once the recording is closed."""
        try:
            return self._queue.get(timeout=max(0, due - time.monotonic()))
        except queue.Empty:
            return ()

    def _put(self, topic: str, kind: str, time_ns: int, data: bytes, convert: Callable[[bytes], bytes]) -> None:
        self._written_bytes += len(data)
        try:
            self._bag.write(topic, kind, time_ns, convert(data))
        except ValueError:  # It could not be cropped.
            self.dropped += 1

    def _save_marks(self) -> None:
        if self.marks:
            with atomically(self.path / ACTIONS_FILE, sync=False) as path:
                write_labels(path, [(self.path.name, *span) for span in self.marks.spans()])
