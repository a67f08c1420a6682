"""Checking a step's arguments, and turning them to the model's axes."""

from typing import NamedTuple

import numpy as np

from .geometry.cloud import MIN_POINTS, Axes, ValidPoints, axes_rotation, checked_points, valid_points
from .geometry.suitability import UnsuitedError, glance, guess_axes, wrong_scale, wrong_view
from .io.recording import Frame

MAX_SWEEP_S = 1.0


class Cloud(NamedTuple):
    valid: ValidPoints
    pose: np.ndarray | None
    times: np.ndarray | None  # of the valid points
    mismatch: str  # why the model does not suit it


class Intake:
    def __init__(self, model_axes: Axes, range_m: tuple[float, float], forward_view: bool, axes: str | None) -> None:
        self.model_axes, self.range_m, self.forward_view, self._automatic = (
            model_axes,
            range_m,
            forward_view,
            axes == "auto",
        )
        self._use(model_axes if axes in (None, "auto") else axes or "")

    def check(self, frame: Frame, fresh: bool) -> Cloud:
        """Automatic axes are settled by a `fresh` stream's first cloud."""
        points, pose, times = checked_points(frame.points), frame.pose, frame.times
        few = glance(points) if frame.lead is None else frame.lead
        if self._automatic and fresh and len(few):
            self._use(guess_axes(few))
        mismatch = wrong_scale(few, *self.range_m)
        try:
            valid = valid_points(points, self.rotation, *self.range_m)
        except ValueError:
            if mismatch:
                raise UnsuitedError(mismatch) from None
            raise
        if self.forward_view:
            mismatch = mismatch or wrong_view(few, self.axes)
            if frame.lead is not None and not mismatch:  # What another sensor sees to the sides and behind is left out.
                ahead = valid.points[:, 2] > np.abs(valid.points[:, :2]).max(1) / 2
                valid = ValidPoints(valid.points[ahead], valid.rows[ahead]) if ahead.sum() >= MIN_POINTS else valid
        pose = None if pose is None else _checked_pose(pose) @ self._turn.T
        return Cloud(valid, pose, None if times is None else _checked_times(times, len(points), valid.rows), mismatch)

    def in_sensor_axes(self, pose: np.ndarray) -> np.ndarray:
        return self._turn.T @ pose @ self._turn

    def rehearsal(self) -> list[np.ndarray]:
        """Clouds that take a step down all of its paths: a wall, and then something before it."""
        rays = np.column_stack([np.random.default_rng(0).uniform(-0.6, 0.6, (4096, 2)), np.ones(4096)])
        wall = rays * np.mean(self.range_m) @ axes_rotation("optical", self.axes).T
        return [wall, wall * np.where(np.abs(rays[:, :1]) < 0.1, 0.6, 1)]

    def _use(self, axes: str) -> None:
        self.axes, self.rotation = axes, axes_rotation(axes, self.model_axes)
        self._turn = np.eye(4)
        self._turn[:3, :3] = self.rotation


def _checked_pose(pose: np.ndarray) -> np.ndarray:
    pose = np.asarray(pose, np.float64)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise ValueError(f"pose must be a finite 4x4 matrix; this one has shape {pose.shape}")
    rotation = pose[:3, :3]
    if np.abs(rotation.T @ rotation - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0 or pose[3, :3].any():
        raise ValueError("pose must be a rotation and a translation, with the translation in the last column")
    return pose


def _checked_times(times: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    """The times of the valid points."""
    times = np.asarray(times, np.float64)
    if times.shape != (count,) or not (np.abs(times := times.take(rows)) <= MAX_SWEEP_S).all():
        raise ValueError(f"times must give each point's seconds from the stamp, at most {MAX_SWEEP_S:g} either way")
    return times
