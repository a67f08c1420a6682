"""Clouds that take turns on one topic, such as half turns of a rotor or two sensors under one frame's name."""

from collections.abc import Sequence

import numpy as np

from ..ops.cloud import subsample
from ..ops.range_image import mean_log_ranges

ALIKE = 0.25  # Two clouds that differ by less show the same view.


def fingerprint(points: np.ndarray, to_sensor: np.ndarray) -> np.ndarray:
    """A very coarse range image, by which to know a view again. `to_sensor` turns the points to the sensor's frame."""
    return mean_log_ranges(subsample(points, 1536) @ to_sensor.T, 10)


def same_view(view: np.ndarray, earlier: Sequence[np.ndarray]) -> int:
    """Which of the earlier fingerprints, the newest last, this one follows on from.

    That is the newest, unless it is unlike this one and an older one is much more like it.
    """
    newest = _difference(view, earlier[-1])
    if newest < ALIKE:
        return len(earlier) - 1
    differences = np.array([_difference(view, other) for other in earlier])
    if differences.min() > 0.45 * newest:
        return len(earlier) - 1
    return int(np.flatnonzero(differences <= min(0.45 * newest, differences.min() + 0.1))[-1])


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the points that lie in other directions, or at clearly other ranges."""
    alike = 1 - np.minimum(np.abs(first[1] - second[1]) / 0.3, 1)
    return float(1 - (first[0] + second[0]) / 2 @ (alike * (first[0] > 0) * (second[0] > 0)))
