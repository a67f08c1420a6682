"""What a run of stamps means, for the step and for all that looks at a recording."""

from collections.abc import Sequence

import numpy as np

MAX_GAP_NS = 10**9  # A longer one begins a new stream.
REWIND_NS = 5 * 10**8  # A message this little behind the last is merely late; further back is a rewind.


def usual_step_ns(stamps: Sequence[int]) -> float:
    """The median step forwards, or 0 if there is none."""
    steps = np.diff(stamps)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0
