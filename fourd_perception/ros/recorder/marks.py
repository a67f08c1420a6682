"""Actions that are marked while recording, timed as a reader of the bag will time its clouds."""

from typing import NamedTuple

from ...clock import REWIND_NS
from ...labels.label_file import canonical
from ...types import IDLE

MIN_DURATION_S = 0.001


class _Time(NamedTuple):
    """A moment on both of the clocks that a bag can be read by, in nanoseconds."""

    stamp: int
    arrival: int


class Marks:
    """A recording's marks, in seconds from its first cloud.

    They are timed by the stamps, or by arrival if the stamps stand still or go back. One thread may add clouds and
    marks while another reads the spans.
    """

    def __init__(self) -> None:
        self._first: _Time | None = None
        self._last = _Time(0, 0)
        self._marks: list[tuple[_Time, str]] = []
        self._advances = 0
        self._repeats = 0
        self._rewound = False

    def __bool__(self) -> bool:
        return bool(self._marks)

    @property
    def by_arrival(self) -> bool:
        """Whether the stamps cannot order the clouds, so that the bag must be read with `stamps` set to `arrival`."""
        return self._rewound or self._repeats > self._advances

    def add_cloud(self, stamp_ns: int, arrival_ns: int) -> None:
        """Take a cloud's stamp, and the time at which the bag records it."""
        if self._first is None:
            self._first = _Time(stamp_ns, arrival_ns)
            return
        now = _Time(stamp_ns - self._first.stamp, arrival_ns - self._first.arrival)
        self._advances += now.stamp > self._last.stamp
        self._repeats += now.stamp == self._last.stamp
        self._rewound |= now.stamp < self._last.stamp - REWIND_NS
        self._last = now

    def add(self, label: str, arrival_ns: int) -> None:
        """An action begins, and ends the one before. An empty label only ends it."""
        since_cloud = arrival_ns - self._first.arrival - self._last.arrival if self._first else 0
        now = _Time(self._last.stamp + since_cloud, self._last.arrival + since_cloud)
        self._marks.append((now, label.strip() or IDLE))

    def spans(self) -> list[tuple[float, float, str]]:
        """Each action's start, end and name. None goes past the newest cloud."""
        marks = self._marks[:]
        by_arrival = self.by_arrival
        moments = [*(moment for moment, _ in marks), self._last]
        seconds = [(moment.arrival if by_arrival else moment.stamp) / 1e9 for moment in moments]
        spans = []
        start = 0.0
        for index, (_, label) in enumerate(marks):
            start = max(start, seconds[index])
            end = min(seconds[index + 1], seconds[-1])
            if end - start > MIN_DURATION_S and canonical(label) != IDLE:
                spans.append((start, end, label))
        return spans
