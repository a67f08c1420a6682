"""Grouping several topics' messages by stamp, and going on without a topic that is silent or on another clock."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..clock import MAX_SLOW_GAP_NS, REWIND_NS
from .pointcloud import stamp_ns

QUEUE = 15
SILENT_S = 0.5
MAX_OFFSET_S = 0.4
CLOCK_FIX = "stamp both in ROS time (Ouster: timestamp_mode TIME_FROM_ROS_TIME), or set stamps to arrival"
Add = Callable[[int, Any], None]
Synchroniser = Callable[[int, float, Callable[..., None]], Add]  # given how many topics, the slop and a callback


def match_by_stamp(count: int, slop_s: float, deliver: Callable[..., None]) -> Add:
    """For bags. The node has message_filters do this."""
    queues = [deque[Any](maxlen=QUEUE) for _ in range(count)]

    def add(index: int, message: Any) -> None:
        queues[index].append(message)
        if not all(queues):
            return
        group = [min(queue, key=lambda other: abs(stamp_ns(other) - stamp_ns(message))) for queue in queues]
        if max(map(stamp_ns, group)) - min(map(stamp_ns, group)) < slop_s * 1e9:
            for queue, taken in zip(queues, group, strict=True):
                while queue.popleft() is not taken:
                    pass
            deliver(*group)

    return add


@dataclass
class _Heard:
    at: float
    stamp_ns: int | None = None
    patience: float = SILENT_S  # seconds after which its topic counts as silent


class TopicSynchroniser:
    """Calls `deliver` with a list that holds a message, or None, for each topic."""

    def __init__(
        self, topics: list[str], slop_s: float, deliver: Callable[[list], None], make: Synchroniser = match_by_stamp
    ) -> None:
        self.topics, self._slop_s, self._deliver, self._make = topics, slop_s, deliver, make
        self.notes: list[str] = []  # why some topics are being left out
        self._heard: list[_Heard] = []
        self._members: list[int] = []
        self._add: Add | None = None
        self._delivered_at = self._now = 0.0

    def add(self, index: int, message: Any, now: float) -> None:
        """`now` is when it arrived, in seconds."""
        patience = [heard.patience for heard in self._heard] or [SILENT_S] * len(self.topics)
        if not self._heard or now - self._now > max(2 * SILENT_S, *patience):
            # After a silence of all, each has a fresh chance.
            self._heard, self._delivered_at = [_Heard(now, None, wait) for wait in patience], now
        last, stamp, self._now = self._heard[index], stamp_ns(message), now
        if last.stamp_ns is not None and stamp < last.stamp_ns - REWIND_NS:
            self._add = None  # Old stamps would crowd every new one out of its queues.
        step = math.inf if last.stamp_ns is None else now - last.at  # Until its rate is known, it may be slow.
        self._heard[index] = _Heard(now, stamp, min(max(SILENT_S, 2.5 * step), MAX_SLOW_GAP_NS / 1e9))

        members = self._choose_members(now)
        if members != self._members or self._add is None:
            self._members, self._delivered_at = members, now
            self._add = self._make(len(members), self._slop_s, self._matched) if len(members) > 1 else None
        if index not in members:
            return
        if self._add:
            self._add(members.index(index), message)
        starved = now - self._delivered_at > max(self._heard[member].patience for member in members)
        if self._add and starved:
            self.notes.append(f"no stamps agree within sync_slop; using {self.topics[members[0]]} alone")
        if index == members[0] and (starved or not self._add):
            self._deliver([message if other == index else None for other in range(len(self.topics))])

    def _choose_members(self, now: float) -> list[int]:
        members, notes, lead = list[int](), [], None
        for index, (topic, heard) in enumerate(zip(self.topics, self._heard, strict=True)):
            clock = None if heard.stamp_ns is None else heard.stamp_ns / 1e9 - heard.at
            if now - heard.at > heard.patience:
                notes.append(f"{topic} is silent; going on without it")
            elif lead is not None and clock is not None and abs(clock - lead) > MAX_OFFSET_S:
                offset = f"{clock - lead:+.1f} s from that of {self.topics[members[0]]}"
                notes.append(f"{topic} is left out, as its clock is {offset}; {CLOCK_FIX}")
            else:
                members.append(index)
                lead = clock if lead is None else lead
        self.notes = notes
        return members

    def _matched(self, *messages: Any) -> None:
        found, self._delivered_at = dict(zip(self._members, messages, strict=True)), self._now
        self._deliver([found.get(index) for index in range(len(self.topics))])
