"""Rotation matrices in batches of any shape, (..., 3, 3). Angles are in radians unless a name says degrees."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)


def vectors(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """Stack three broadcastable coordinates into (..., 3)."""
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).astype(float)


def unit(vector: np.ndarray) -> np.ndarray:
    """Scale to length 1; a zero vector stays zero."""
    return vector / np.maximum(np.linalg.norm(vector, axis=-1, keepdims=True), 1e-9)


def from_rotvec(rotvec: np.ndarray) -> np.ndarray:
    return Rotation.from_rotvec(rotvec.reshape(-1, 3)).as_matrix().reshape(*rotvec.shape[:-1], 3, 3)


def from_quaternion(quaternion: np.ndarray) -> np.ndarray:
    """From (..., 4) in the order x, y, z, w, of any length."""
    return Rotation.from_quat(quaternion.reshape(-1, 4)).as_matrix().reshape(*quaternion.shape[:-1], 3, 3)


def to_quaternion(rotation: np.ndarray) -> np.ndarray:
    """Unit quaternions whose signs are continuous along the first axis, so that they can be interpolated."""
    # Each row of this symmetric matrix is the quaternion times one of its components (Shepperd's method).
    # SciPy would first make every matrix orthogonal by an SVD, which takes far longer than the rest.
    trace = np.trace(rotation, axis1=-2, axis2=-1)
    rows = np.empty((*rotation.shape[:-2], 4, 4))
    rows[..., :3, :3] = rotation + inverse(rotation) + (1 - trace)[..., None, None] * np.eye(3)
    rows[..., 3, :3] = rows[..., :3, 3] = (rotation - inverse(rotation))[..., [2, 0, 1], [1, 2, 0]]
    rows[..., 3, 3] = 1 + trace
    largest = np.diagonal(rows, axis1=-2, axis2=-1).argmax(-1)
    quaternion = unit(np.take_along_axis(rows, largest[..., None, None], axis=-2)[..., 0, :])
    quaternion *= np.where(quaternion[..., 3:] < 0, -1, 1)
    flips = np.where((quaternion[1:] * quaternion[:-1]).sum(-1, keepdims=True) < 0, -1, 1)
    quaternion[1:] *= np.cumprod(flips, axis=0)
    return quaternion


def about(axis: np.ndarray, angle: ArrayLike) -> np.ndarray:
    """Rotations about one unit axis."""
    return from_rotvec(np.asarray(angle, float)[..., None] * axis)


def degrees_about(axis: np.ndarray, degrees: ArrayLike) -> np.ndarray:
    return about(axis, np.radians(degrees))


def inverse(rotation: np.ndarray) -> np.ndarray:
    return np.swapaxes(rotation, -1, -2)


def rotate(rotation: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return (rotation @ vector[..., None])[..., 0]


def blend(first: np.ndarray, second: np.ndarray, weight: ArrayLike) -> np.ndarray:
    """Spherical interpolation, from `first` at weight 0 to `second` at 1. The weights broadcast over the batch."""
    return cross_fade(first[None], second[None], weight)[0]


def cross_fade(first: np.ndarray, second: np.ndarray, weight: ArrayLike) -> np.ndarray:
    """As `blend`, for frames along the first axis. It keeps to one way round, even if the other becomes the shorter."""
    step = to_quaternion(inverse(first) @ second)
    angle = 2 * np.arctan2(np.linalg.norm(step[..., :3], axis=-1), step[..., 3])
    return first @ from_rotvec(unit(step[..., :3]) * (angle * weight)[..., None])


def frame(up: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The rotation whose z axis is `up` and whose y axis is as near to `left` as can be."""
    z = unit(up)
    x = unit(np.cross(left, z))
    return np.stack(np.broadcast_arrays(x, np.cross(z, x), z), axis=-1)


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation that turns one direction into another."""
    start, end = unit(start), unit(end)
    halfway = 1 + 1e-9 + (start * end).sum(-1, keepdims=True)
    return from_quaternion(np.concatenate([np.cross(start, end), halfway], axis=-1))


def smoothstep(x: ArrayLike) -> np.ndarray:
    """Ease from 0 at 0 to 1 at 1, with no slope at either end."""
    clipped = np.clip(x, 0.0, 1.0)
    return clipped * clipped * (3 - 2 * clipped)
