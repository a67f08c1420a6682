"""From a sensor's array of any length to its usable points, and a fixed number of candidates among them."""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numba import float32, float64, int64

from .compiled import fast, for_any_layout

Axes = Literal["optical", "body"]
OPTICAL_TO_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], np.float32)
MIN_POINTS = 16
MAX_POINTS = 10_000_000


class ValidPoints(NamedTuple):
    points: np.ndarray  # (V, 3) float32, in the model's axes
    rows: np.ndarray  # (V,) where each stood in the input


def axes_rotation(source: str, target: str) -> np.ndarray:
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


def candidate_rows(count: int, wanted: int) -> np.ndarray:
    """Evenly spread rows. The jitter stops the stride from locking on to an image's width or a LiDAR's rings."""
    return (_jittered_grid(wanted) * count).astype(np.int64)


def rotation_vector(pose: np.ndarray) -> np.ndarray:
    """For turns well short of a half. SciPy's general one takes a tenth of a whole step."""
    sine = np.array([pose[2, 1] - pose[1, 2], pose[0, 2] - pose[2, 0], pose[1, 0] - pose[0, 1]]) / 2
    length = math.hypot(*sine)
    return sine * (math.atan2(length, (pose.trace() - 2) / 2) / length if length else 1)


def scaled_motion(motion: np.ndarray, share: float) -> np.ndarray:
    x, y, z = share * rotation_vector(motion)
    angle, skew, scaled = math.hypot(x, y, z) + 1e-30, np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    scaled[:3, :3] += math.sin(angle) / angle * skew + 2 * (math.sin(angle / 2) / angle) ** 2 * skew @ skew
    scaled[:3, 3] = share * motion[:3, 3]
    return scaled


def deskew(points: np.ndarray, times: np.ndarray, motion: np.ndarray, interval: float) -> np.ndarray:
    """Move points measured `times` seconds after the stamp to the stamp, if the sensor repeats its last motion."""
    return _deskew(points, times, rotation_vector(motion) / interval, motion[:3, 3] / interval)


@fast
def _deskew(points: np.ndarray, times: np.ndarray, spin: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    moved = np.empty_like(points)
    for i, time in enumerate(times):
        x, y, z, a, b, c = points[i, 0], points[i, 1], points[i, 2], spin[0] * time, spin[1] * time, spin[2] * time
        angle = a * a + b * b + c * c
        sine, versine = 1 - angle / 6, 0.5 - angle / 24  # Rodrigues' formula, to the order that a sweep needs
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        moved[i, 0] = x + sine * u + versine * (b * w - c * v) + velocity[0] * time
        moved[i, 1] = y + sine * v + versine * (c * u - a * w) + velocity[1] * time
        moved[i, 2] = z + sine * w + versine * (a * v - b * u) + velocity[2] * time
    return moved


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
