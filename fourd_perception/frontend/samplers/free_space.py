"""Change detection for a depth camera: which points stand in space that it has lately seen through."""

import numpy as np
from scipy.ndimage import minimum_filter

BINS, WIDEST = 192, 1.5  # along each side of the depth image, and the tangent of half its view
NO_RETURN = 5.0  # metres that count as free where nothing within the view came back
DENSE_CLOUD = 4096  # points


class FreeSpace:
    """A coarse depth image of (N, 3) points in optical axes, taken at `time` by a camera at `pose`."""

    def __init__(self, points: np.ndarray, pose: np.ndarray, time: float) -> None:
        self.pose, self.time = pose, time
        bins, depths = _project(points)
        z_buffer = np.full(BINS * BINS, np.inf, np.float32)
        np.minimum.at(z_buffer, bins, depths)
        # Each bin takes the least depth around it, so that an object's edge is never free. Outside the view, none is.
        view = tuple(slice(cells.min(), cells.max() + 1) for cells in np.divmod(bins, BINS))
        window, eroded = 3 if len(points) > DENSE_CLOUD else 5, np.zeros((BINS, BINS), np.float32)
        eroded[view] = minimum_filter(z_buffer.reshape(BINS, BINS)[view], window, mode="constant")
        self._free_until = np.nan_to_num(eroded, posinf=NO_RETURN).ravel()

    def contains(self, placed: np.ndarray) -> np.ndarray:
        """Which of some points in the stream's frame are clearly in front of what the camera saw.

        A surface that was hidden then, and has come into view since, lies behind what it saw and so does not count.
        """
        bins, depths = _project((placed - self.pose[:3, 3]) @ self.pose[:3, :3])
        return self._free_until[bins] > depths + 0.08 + 0.012 * depths**2


def _project(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's bin in the depth image, and its depth."""
    depth = points[:, 2].clip(1e-3)
    column, row = ((points[:, axis] / depth + WIDEST) * (BINS / 2 / WIDEST) for axis in range(2))
    return row.clip(0, BINS - 1).astype(np.int64) * BINS + column.clip(0, BINS - 1).astype(np.int64), depth
