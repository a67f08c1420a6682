"""Surfels for odometry: a few hundred or thousand small, oriented patches that stand for a cloud's surfaces."""

from typing import NamedTuple

import numpy as np

from ...ops.cloud import spread_rows, subsample
from ...ops.jit import compiled

DEPTH_POINTS = 16384  # of a camera's cloud that are read
DEPTH_SURFELS = 640
POINTS_IN_A_CELL = 4
WIDEST = 2.0  # the tangent of half the widest view
PLANAR = 3.0  # A window is planar if its variance about its plane is under this many times the sensor's noise.
MOMENTS = 10


class Surfels(NamedTuple):
    """Small, oriented patches of a cloud's surfaces."""

    points: np.ndarray  # (K, 3) float32
    normals: np.ndarray  # (K, 3) float32
    weights: np.ndarray  # (K,) how well each is measured
    trust: np.ndarray  # (K,) from 0 to 1: the belief that it stands still

    def turned(self, rotation: np.ndarray) -> "Surfels":
        """After a (3, 3) rotation."""
        return self._replace(points=self.points @ rotation.T, normals=self.normals @ rotation.T)


def depth_surfels(points: np.ndarray) -> Surfels:
    """From a depth camera's (N, 3) cloud in optical axes, organised or not.

    A plane is linear in the image's coordinates and inverse depth, and a camera's noise lies along its rays. So planes
    are fitted to inverse depth, over the largest window that is planar: depth noise then biases no normal.
    """
    patches = _fit_patches(*_summed_moments(subsample(points, DEPTH_POINTS)))
    if len(patches) > DEPTH_SURFELS:
        patches = patches[spread_rows(len(patches), DEPTH_SURFELS)]
    centres, normals = patches[:, :3].astype(np.float32), patches[:, 3:6].astype(np.float32)
    return Surfels(centres, normals, patches[:, 6].copy(), np.ones(len(patches)))


@compiled
def _summed_moments(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The moments of (u, v, inverse depth) in each cell of a grid over the image, and their summed-area table."""
    seen, count = np.empty((len(points), 3), np.float32), 0
    left = top = WIDEST
    right = bottom = -WIDEST
    for i in range(len(points)):
        inverse = 1 / max(points[i, 2], np.float32(1e-3))
        u, v = points[i, 0] * inverse, points[i, 1] * inverse
        if abs(u) < WIDEST and abs(v) < WIDEST:
            seen[count, 0], seen[count, 1], seen[count, 2] = u, v, inverse
            left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
            count += 1
    width, height = max(right - left, 0.02), max(bottom - top, 0.02)
    per_unit = np.sqrt(max(count, 1) / POINTS_IN_A_CELL / (width * height))
    cells = np.zeros((int(height * per_unit) + 1, int(width * per_unit) + 1, MOMENTS))
    for i in range(count):
        u, v, w = np.float64(seen[i, 0]), np.float64(seen[i, 1]), np.float64(seen[i, 2])
        row = min(int((v - top) * per_unit), cells.shape[0] - 1)
        column = min(int((u - left) * per_unit), cells.shape[1] - 1)
        for k, value in enumerate((1.0, u, v, w, u * u, u * v, v * v, u * w, v * w, w * w)):
            cells[row, column, k] += value
    table = np.zeros((cells.shape[0] + 1, cells.shape[1] + 1, MOMENTS))
    for r in range(cells.shape[0]):
        for c in range(cells.shape[1]):
            for k in range(MOMENTS):
                table[r + 1, c + 1, k] = cells[r, c, k] + table[r, c + 1, k] + table[r + 1, c, k] - table[r, c, k]
    return cells, table


@compiled
def _fit_window(table: np.ndarray, row: int, column: int, before: int, after: int) -> tuple[float, float, float, float]:
    """Least squares of inverse depth = a u + b v + c over a window of cells. Returns a, b, c and the variance."""
    r0, r1 = max(row - before, 0), min(row + after + 1, table.shape[0] - 1)
    c0, c1 = max(column - before, 0), min(column + after + 1, table.shape[1] - 1)

    def total(k: int) -> float:
        return table[r1, c1, k] - table[r0, c1, k] - table[r1, c0, k] + table[r0, c0, k]

    count = total(0)
    if count < 7.5:
        return 0.0, 0.0, 0.0, 1e9
    u, v, w = total(1) / count, total(2) / count, total(3) / count
    uu, uv, vv = total(4) / count - u * u, total(5) / count - u * v, total(6) / count - v * v
    uw, vw, ww = total(7) / count - u * w, total(8) / count - v * w, total(9) / count - w * w
    determinant = uu * vv - uv * uv
    if determinant < 0.02 * (uu + vv) ** 2 + 1e-18:  # The points lie along a line.
        return 0.0, 0.0, 0.0, 1e9
    a, b = (uw * vv - vw * uv) / determinant, (vw * uu - uw * uv) / determinant
    return a, b, w - a * u - b * v, max(ww - a * uw - b * vw, 0.0) * count / (count - 3)


@compiled
def _fit_patches(cells: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(K, 7) points, normals and weights: one for each planar block of 3 by 3 cells, and one a cell elsewhere."""
    rows, columns = cells.shape[:2]
    blocks = [(row, column) for row in range(1, rows, 3) for column in range(1, columns, 3)]
    variances = np.array([_fit_window(table, row, column, 1, 1)[3] for row, column in blocks])
    measured = variances[variances < 1e8]
    noise = (np.sort(measured)[len(measured) * 2 // 5] if len(measured) else 0.0) + 1e-8
    patches, count = np.empty((rows * columns, 7)), 0
    for (row, column), variance in zip(blocks, variances):  # noqa: B905 (numba has no `strict`)
        if variance < PLANAR * noise:
            plane = _fit_window(table, row, column, 4, 4)
            if plane[3] > PLANAR * noise:
                plane = _fit_window(table, row, column, 1, 1)
            count += _add_patch(patches[count], cells[row, column], plane, 1.0)
            continue
        for r in range(row - 1, min(row + 2, rows)):
            for c in range(column - 1, min(column + 2, columns)):
                plane = _fit_window(table, r, c, 0, 1)
                if plane[3] < 4 * PLANAR * noise and (r + c) % 2 == 0:
                    count += _add_patch(patches[count], cells[r, c], plane, 1 / (1 + plane[3] / (PLANAR * noise)))
    return patches[:count]


@compiled
def _add_patch(patch: np.ndarray, cell: np.ndarray, plane: tuple[float, float, float, float], weight: float) -> bool:
    """Fill in the patch of the plane that lies in this cell, unless the cell is empty or sees it edge on."""
    if cell[0] == 0:
        return False
    (a, b, c, _), u, v = plane, cell[1] / cell[0], cell[2] / cell[0]
    inverse, length = a * u + b * v + c, np.sqrt(a * a + b * b + c * c)
    if inverse <= 0.15 * length * np.sqrt(1 + u * u + v * v):
        return False
    patch[0], patch[1], patch[2] = u / inverse, v / inverse, 1 / inverse
    patch[3], patch[4], patch[5] = -a / length, -b / length, -c / length
    patch[6] = weight * min(inverse, 1.0) ** 2  # A camera's noise and distortion grow with depth.
    return True
