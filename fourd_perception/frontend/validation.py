"""Checking a step's arguments."""

from dataclasses import replace

import numpy as np

from ..ops.cloud import checked_points
from ..types import Frame

MAX_SWEEP_S = 1.0


def checked_frame(frame: Frame) -> Frame:
    """The frame with its points, pose and `up` as arrays of the right kind. Raises ValueError if one is unsound."""
    if frame.fault:
        raise ValueError(frame.fault)
    return replace(
        frame,
        points=checked_points(frame.points),
        pose=None if frame.pose is None else _checked_pose(frame.pose),
        up=None if frame.up is None else _checked_up(frame.up),
    )


def checked_times(times: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    """The times of these rows among `count`. Those of invalid points may be anything."""
    times = np.asarray(times, np.float64)
    if times.shape != (count,) or not (np.abs(times := times.take(rows)) <= MAX_SWEEP_S).all():
        raise ValueError(f"times must give each point's seconds from the stamp, at most {MAX_SWEEP_S:g} either way")
    return times


def _checked_pose(pose: np.ndarray) -> np.ndarray:
    pose = np.asarray(pose, np.float64)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise ValueError(f"pose must be a finite 4x4 matrix; this one has shape {pose.shape}")
    rotation = pose[:3, :3]
    if np.abs(rotation.T @ rotation - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0 or pose[3, :3].any():
        raise ValueError("pose must be a rotation and a translation, with the translation in the last column")
    return pose


def _checked_up(up: np.ndarray) -> np.ndarray:
    """Of any length, so that an accelerometer's reading serves as it is."""
    up = np.asarray(up, np.float64)
    if up.shape != (3,) or not 0 < np.linalg.norm(up) < np.inf:
        raise ValueError("up must be three finite numbers, not all zero: against gravity, in the sensor's frame")
    return up / np.linalg.norm(up)
