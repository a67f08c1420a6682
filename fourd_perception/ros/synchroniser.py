"""message_filters, as a `TopicSynchroniser`'s synchroniser."""

from collections.abc import Callable
from typing import Any

from ..io.synchronising import QUEUE, Add


def synchroniser(count: int, slop_s: float, deliver: Callable[..., None]) -> Add:
    import message_filters  # only now, as one topic needs none

    inputs, groups = [message_filters.SimpleFilter() for _ in range(count)], list[tuple]()
    matcher = message_filters.ApproximateTimeSynchronizer(inputs, queue_size=QUEUE, slop=slop_s)
    matcher.registerCallback(lambda *group: groups.append(group))  # An error in its callback would leave it locked.

    def add(index: int, message: Any) -> None:
        inputs[index].signalMessage(message)
        while groups:
            deliver(*groups.pop(0))

    return add
