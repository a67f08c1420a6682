"""Rigid transforms as 4x4 arrays. SciPy's general rotations would take a tenth of a whole step."""

import math

import numpy as np

from .jit import fast


def homogeneous(rotation: np.ndarray) -> np.ndarray:
    """The 4x4 of a 3x3 rotation."""
    transform = np.eye(4)
    transform[:3, :3] = rotation
    return transform


def inverse(transform: np.ndarray) -> np.ndarray:
    """Of a rigid transform."""
    inverted = homogeneous(transform[:3, :3].T)
    inverted[:3, 3] = -transform[:3, 3] @ transform[:3, :3]
    return inverted


def transformed(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) points after the transform, in their own precision."""
    return (points @ transform[:3, :3].T + transform[:3, 3]).astype(points.dtype, copy=False)


def orthonormal(transform: np.ndarray) -> np.ndarray:
    """One Newton step back to a pure rotation, so that rounding cannot build up over a long stream."""
    rotation, mended = transform[:3, :3], transform.copy()
    mended[:3, :3] = 1.5 * rotation - 0.5 * rotation @ rotation.T @ rotation
    return mended


def twist_of(motion: np.ndarray) -> np.ndarray:
    """(6,) the translation and the rotation vector of a motion that turns by well under a half turn."""
    sine = np.array([motion[2, 1] - motion[1, 2], motion[0, 2] - motion[2, 0], motion[1, 0] - motion[0, 1]]) / 2
    length = math.hypot(*sine)
    angle = math.atan2(length, (motion.trace() - 2) / 2)
    return np.concatenate([motion[:3, 3], sine * (angle / length if length else 1)])


def motion_of(twist: np.ndarray) -> np.ndarray:
    """The inverse of `twist_of`, by Rodrigues' formula."""
    x, y, z = twist[3:]
    angle, skew = math.hypot(x, y, z) + 1e-30, np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    motion = np.eye(4)
    motion[:3, :3] += math.sin(angle) / angle * skew + 2 * (math.sin(angle / 2) / angle) ** 2 * skew @ skew
    motion[:3, 3] = twist[:3]
    return motion


@fast
def deskew(points: np.ndarray, times: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """Move points measured `times` seconds after the stamp to the stamp, for a sensor with this velocity."""
    moved = np.empty_like(points)
    for i, time in enumerate(times):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        a, b, c = twist[3] * time, twist[4] * time, twist[5] * time
        angle = a * a + b * b + c * c
        sine, versine = 1 - angle / 6, 0.5 - angle / 24  # Rodrigues' formula, to the order that a sweep needs
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        moved[i, 0] = x + sine * u + versine * (b * w - c * v) + twist[0] * time
        moved[i, 1] = y + sine * v + versine * (c * u - a * w) + twist[1] * time
        moved[i, 2] = z + sine * w + versine * (a * v - b * u) + twist[2] * time
    return moved
