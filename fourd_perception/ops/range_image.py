"""Coarse range images over the whole sphere of directions, for any sensor in any axes."""

import numpy as np

from .jit import fast


@fast
def direction_cell(x: float, y: float, z: float, side: int) -> int:
    """The cell of a `side` by `side` grid that a direction falls in, by the octahedral map of the sphere."""
    scale = 1 / (abs(x) + abs(y) + abs(z) + 1e-12)
    u, v = x * scale, y * scale
    if z < 0:
        u, v = np.copysign(1 - abs(v), u), np.copysign(1 - abs(u), v)
    column = min(int((u + 1) * side / 2), side - 1)
    row = min(int((v + 1) * side / 2), side - 1)
    return row * side + column


@fast
def farthest_ranges(points: np.ndarray, side: int) -> np.ndarray:
    """For each cell, the range of the farthest of the (N, 3) points in it, or 0 if it has none."""
    ranges = np.zeros(side * side)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        cell = direction_cell(x, y, z, side)
        ranges[cell] = max(ranges[cell], np.sqrt(x * x + y * y + z * z))
    return ranges


@fast
def mean_log_ranges(points: np.ndarray, side: int) -> np.ndarray:
    """(2, cells): the share of the (N, 3) points in each cell, and the mean logarithm of their ranges."""
    image = np.zeros((2, side * side))
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        cell = direction_cell(x, y, z, side)
        image[0, cell] += 1
        image[1, cell] += np.log(x * x + y * y + z * z + 1e-12) / 2
    image[1] /= np.maximum(image[0], 1)
    image[0] /= len(points)
    return image
