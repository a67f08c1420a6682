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
Matcher = Callable[[int, Any], None]  # takes a topic's index and its next message
MakeMatcher = Callable[[int, float, Callable[..., None]], Matcher]  # from the number of topics, the slop and a callback


def match_by_stamp(count: int, slop_s: float, deliver: Callable[..., None]) -> Matcher:
    """Approximate-time matching for bags, with no ROS. The node uses that of message_filters."""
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
class _LastMessage:
    """What is known of a topic from its latest message."""

    arrived_at: float
    stamp_ns: int | None = None
    timeout_s: float = SILENT_S  # after which the topic counts as silent


class TopicSynchroniser:
    """Groups the topics' messages by stamp. It calls `deliver` with a list of a message, or None, for each topic."""

    def __init__(
        self, topics: list[str], slop_s: float, deliver: Callable[[list], None], make: MakeMatcher = match_by_stamp
    ) -> None:
        self.topics, self._slop_s, self._deliver, self._make_matcher = topics, slop_s, deliver, make
        self.notes: list[str] = []  # why some topics are being left out
        self._last: list[_LastMessage] = []
        self._members: list[int] = []  # the topics that are not left out
        self._matcher: Matcher | None = None  # None while there is only one member
        self._delivered_at = self._now = 0.0

    def add(self, index: int, message: Any, now: float) -> None:
        """Take a message of topic number `index`, which arrived at `now` seconds."""
        self._note_arrival(index, stamp_ns(message), now)
        members = self._choose_members(now)
        if members != self._members or self._matcher is None:
            self._members, self._delivered_at = members, now
            self._matcher = self._make_matcher(len(members), self._slop_s, self._matched) if len(members) > 1 else None
        if index not in members:
            return
        if self._matcher:
            self._matcher(members.index(index), message)
        # If nothing has matched for a while, the first member goes on alone.
        overdue = now - self._delivered_at > max(self._last[member].timeout_s for member in members)
        if self._matcher and overdue:
            self.notes.append(f"no stamps agree within sync_slop; using {self.topics[members[0]]} alone")
        if index == members[0] and (overdue or not self._matcher):
            self._deliver([message if other == index else None for other in range(len(self.topics))])

    def _note_arrival(self, index: int, stamp: int, now: float) -> None:
        timeouts = [last.timeout_s for last in self._last] or [SILENT_S] * len(self.topics)
        if not self._last or now - self._now > max(2 * SILENT_S, *timeouts):
            # Every topic has been silent, as when a bag is paused. None is left out until it times out again.
            self._last = [_LastMessage(now, None, timeout_s) for timeout_s in timeouts]
            self._delivered_at = now
        self._now = now
        last = self._last[index]
        if last.stamp_ns is not None and stamp < last.stamp_ns - REWIND_NS:
            self._matcher = None  # Its queues hold later stamps, which would push out every new message.
        period = math.inf if last.stamp_ns is None else now - last.arrived_at  # Until this is known, it may be long.
        self._last[index] = _LastMessage(now, stamp, min(max(SILENT_S, 2.5 * period), MAX_SLOW_GAP_NS / 1e9))

    def _choose_members(self, now: float) -> list[int]:
        """The topics that are not silent, and whose clocks agree with that of the first such topic."""
        members: list[int] = []
        self.notes = []
        reference = None
        for index, (topic, last) in enumerate(zip(self.topics, self._last, strict=True)):
            clock = None if last.stamp_ns is None else last.stamp_ns / 1e9 - last.arrived_at
            if now - last.arrived_at > last.timeout_s:
                self.notes.append(f"{topic} is silent; going on without it")
            elif reference is not None and clock is not None and abs(clock - reference) > MAX_OFFSET_S:
                offset = f"{clock - reference:+.1f} s from that of {self.topics[members[0]]}"
                self.notes.append(f"{topic} is left out, as its clock is {offset}; {CLOCK_FIX}")
            else:
                members.append(index)
                reference = clock if reference is None else reference
        return members

    def _matched(self, *messages: Any) -> None:
        found, self._delivered_at = dict(zip(self._members, messages, strict=True)), self._now
        self._deliver([found.get(index) for index in range(len(self.topics))])
