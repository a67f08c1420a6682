"""Why an object that is expected somewhere has not been detected there."""

from enum import Enum

import numpy as np

RADIUS_M = 0.25  # of the object's middle
BLOCKED_SHARE = 0.4


class Sight(Enum):
    """What the sensor sees in the direction of a place."""

    OUT_OF_VIEW = "the sensor has no return in that direction"
    BLOCKED = "something stands in front of the place, or on it"
    CLEAR = "the sensor sees through the place"


def look_for(place: np.ndarray, points: np.ndarray) -> Sight:
    """What the sensor, at the origin of the (S, 3) points, sees in the direction of a place."""
    distance = float(np.linalg.norm(place)) + 1e-6
    along = points @ (place / distance).astype(np.float32)
    across = np.einsum("ij,ij->i", points, points) - along * along
    in_line = along[(along > 0) & (across < np.square(along * (RADIUS_M / distance)))]
    if not len(in_line):
        return Sight.OUT_OF_VIEW
    # The sample is even over surfaces, so each point stands for a solid angle that falls with its range squared.
    angles = 1 / np.square(in_line)
    return Sight.BLOCKED if angles[in_line < distance + RADIUS_M].sum() > BLOCKED_SHARE * angles.sum() else Sight.CLEAR
