"""One tracked person's points, as the input of the network that names their action."""

from typing import NamedTuple

import numpy as np

from ..ops.cloud import spread_rows
from ..ops.rigid import homogeneous
from .samplers import Candidates

MIN_POINTS = 12  # Fewer tell nothing of an action, so the person counts as hidden.


class Crop(NamedTuple):
    """In axes that have z up and x towards the person, so that they look alike anywhere in the view."""

    candidates: Candidates
    rotation: np.ndarray  # (3, 3) from the levelled sensor's axes to those
    pose: np.ndarray  # (4, 4) of those axes, in the stream's frame


def crop(points: np.ndarray, pose: np.ndarray, count: int) -> Crop:
    """Draw `count` candidates from a person's (N, 3) points, whose z is up and whose frame is at `pose`."""
    rows = spread_rows(len(points), count)
    x, y, _ = points.take(rows[::8], 0).sum(0)
    bearing = np.arctan2(y, x)
    cosine, sine = np.cos(bearing), np.sin(bearing)
    rotation = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]], np.float32)
    candidates = Candidates.at(points, rows, 0)
    candidates.points[:, :3] = candidates.points[:, :3] @ rotation.T
    return Crop(candidates, rotation, pose @ homogeneous(rotation.T))
