"""The rules for stamps: what counts as a gap, a late message or a rewind."""

from collections.abc import Sequence

import numpy as np

MAX_GAP_NS = 10**9  # A longer one begins a new stream, unless the sensor is slow: see `longest_gap_ns`.
MAX_SLOW_GAP_NS = 25 * 10**8
REWIND_NS = 5 * 10**8  # A message this little behind the last is merely late; further back is a rewind.


def usual_step_ns(stamps: Sequence[int]) -> float:
    """The median step forwards, or 0 if there is none."""
    steps = np.diff(stamps)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0


def longest_gap_ns(usual_ns: float) -> float:
    """The longest step between stamps that one stream may have, given its usual step, or 0 while that is unknown.

    A sensor at 1 Hz may thus be late, or lose a cloud.
    """
    return min(max(MAX_GAP_NS, 2.5 * usual_ns), MAX_SLOW_GAP_NS) if usual_ns else MAX_SLOW_GAP_NS
