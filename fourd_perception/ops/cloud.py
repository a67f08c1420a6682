"""From a sensor's array of any length to its usable points, and a fixed number of candidates among them."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numba import float32, float64, int64

from .jit import for_any_layout

Axes = Literal["optical", "body"]
OPTICAL_TO_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], np.float32)
MIN_POINTS = 16
MAX_POINTS = 10_000_000


class ValidPoints(NamedTuple):
    """A cloud's usable points."""

    points: np.ndarray  # (V, 3) float32, in the model's axes
    rows: np.ndarray  # (V,) where each stood in the input


def axes_rotation(source: str, target: str) -> np.ndarray:
    """The (3, 3) rotation from one convention, optical or body, to another."""
    if source not in ("optical", "body"):
        raise ValueError(f"axes must be 'optical' or 'body', not {source!r}")
    if source == target:
        return np.eye(3, dtype=np.float32)
    return OPTICAL_TO_BODY if source == "optical" else np.ascontiguousarray(OPTICAL_TO_BODY.T)


def checked_points(points: np.ndarray) -> np.ndarray:
    """(N, 3) float32."""
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] not in (3, 4) or points.dtype.kind not in "fiu":
        raise ValueError(f"points must be numbers of shape (N, 3) or (N, 4), not {points.dtype} {points.shape}")
    if len(points) > MAX_POINTS:
        raise ValueError(f"the cloud has {len(points):,} points; the limit is {MAX_POINTS:,}")
    with np.errstate(over="ignore", invalid="ignore"):
        return points[:, :3].astype(np.float32, copy=False)


def valid_points(points: np.ndarray, rotation: np.ndarray, near: float, far: float) -> ValidPoints:
    """Keep the finite points within range. Drivers mark missing returns with NaN, infinity or zero."""
    xyz = checked_points(points)
    kept, rows = np.empty((len(xyz), 3), np.float32), np.empty(len(xyz), np.int64)
    count = _range_filter()(xyz, rotation, near, far, kept, rows)
    if count < MIN_POINTS:
        raise ValueError(
            f"only {count} of {len(xyz)} points are finite and between {near:g} and {far:g} m from the sensor; "
            f"at least {MIN_POINTS} are needed"
        )
    return ValidPoints(kept[:count], rows[:count])


def spread_rows(count: int, wanted: int) -> np.ndarray:
    """Evenly spread rows. The jitter stops the stride from locking on to an image's width or a LiDAR's rings."""
    return (_jittered_grid(wanted) * count).astype(np.int64)


def subsample(points: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the points, evenly spread."""
    return points.take(spread_rows(len(points), most), 0) if len(points) > most else points


@functools.cache
def _jittered_grid(size: int) -> np.ndarray:
    steps = np.arange(size)
    return (steps + steps**2 * (np.sqrt(5) - 1) / 2 % 1) / size


@functools.cache
def _range_filter() -> Callable[..., int]:
    return for_any_layout(_keep_in_range, float32[:, ::1], float64, float64, float32[:, ::1], int64[::1])


def _keep_in_range(
    points: np.ndarray, rotation: np.ndarray, near: float, far: float, kept: np.ndarray, rows: np.ndarray
) -> int:
    count = 0
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        if near * near <= x * x + y * y + z * z <= far * far:  # False for NaN
            for axis in range(3):
                kept[count, axis] = rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z
            rows[count] = row
            count += 1
    return count
