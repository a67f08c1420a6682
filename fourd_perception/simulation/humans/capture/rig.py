"""A recording on its publisher's own skeleton."""

from dataclasses import dataclass

import numpy as np

from ..skeleton import RATE


@dataclass(frozen=True)
class Recording:
    """Joints at 30 Hz, with y up and in any unit of length."""

    positions: dict[str, np.ndarray]  # (T, 3) for each joint
    orientations: dict[str, np.ndarray]  # (T, 3, 3); empty for a tracker that gives positions alone


def frames_at_30_hz(count: int, rate: float) -> np.ndarray:
    """The nearest of a recording's frames to each of ours."""
    return np.rint(np.arange(0, count - 0.99, round(rate) / RATE)).astype(int)
