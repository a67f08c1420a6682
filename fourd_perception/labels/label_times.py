"""Checking that labels fit the recording that they are for."""

import bisect
from collections.abc import Sequence

from ..clock import usual_step_ns
from .label_file import ROUNDING_S, Span, warn

SLACK_S = 1.0  # A mark may be made a little after the last cloud.
WRONG_UNIT_FACTOR = 1.5  # Labels that run on for this many times the recording's length are not in its seconds.


def check_times(recording: str, spans: Sequence[Span], seconds: Sequence[float], whole: bool = True) -> None:
    """Refuse times that cannot be this recording's, and warn of events that hold no cloud.

    `seconds` are the clouds' times from the first. A recording that is not `whole` may end long before its labels.
    """
    events = [span for span in spans if span.is_event]
    if not events or not seconds:
        return
    seconds = sorted(seconds)
    end_s = seconds[-1] + usual_step_ns([round(time * 1e9) for time in seconds]) / 1e9
    last = events[-1]
    extent = f"{recording} ends at {end_s:.1f} s, and its labels run to {last.end_s:g}"
    late = [span for span in events if span.start_s >= end_s]
    if whole and late and last.end_s > WRONG_UNIT_FACTOR * end_s + SLACK_S:
        raise ValueError(
            f"{late[0].where}: {extent}; give times in seconds from the first cloud, not in frames or milliseconds, "
            "or delete the events that lie past the end"
        )
    if late:
        warn(f"{late[0].where}: {extent}, so {len(late)} of its {len(events)} events are left out")
    elif last.end_s > end_s + SLACK_S:
        warn(f"{last.where}: {extent}; are the times in seconds?")
    if empty := [span for span in events if span.start_s < end_s and not _holds_a_cloud(span, seconds)]:
        warn(
            f"{empty[0].where}: no cloud falls within this event, "
            f"so {len(empty)} of {recording}'s {len(events)} events are left out"
        )


def _holds_a_cloud(span: Span, seconds: Sequence[float]) -> bool:
    first = bisect.bisect_left(seconds, span.start_s - ROUNDING_S)
    return first < len(seconds) and seconds[first] + ROUNDING_S < span.end_s
