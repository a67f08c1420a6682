"""message_filters, as the matcher of a `TopicSynchroniser`."""

from collections.abc import Callable
from typing import Any

from ..io.synchronising import QUEUE, Matcher


def approximate_time_matcher(count: int, slop_s: float, deliver: Callable[..., None]) -> Matcher:
    """A matcher for `count` topics, which calls `deliver` with each group whose stamps agree within `slop_s`."""
    import message_filters  # only now, as one topic needs none

    inputs, groups = [message_filters.SimpleFilter() for _ in range(count)], list[tuple]()
    matcher = message_filters.ApproximateTimeSynchronizer(inputs, queue_size=QUEUE, slop=slop_s)
    matcher.registerCallback(lambda *group: groups.append(group))  # An error in its callback would leave it locked.

    def add(index: int, message: Any) -> None:
        inputs[index].signalMessage(message)
        while groups:
            deliver(*groups.pop(0))

    return add
