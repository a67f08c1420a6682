"""A noisy RGB-D camera."""

import numpy as np

from ..types import Frame
from .renderer import Solid, cast

FLOW_INTERVAL_S = 0.01


def looking_at(eye: np.ndarray, target: np.ndarray, roll: float) -> np.ndarray:
    """The pose of an optical frame in a world whose z is up."""
    forward = (target - eye) / np.linalg.norm(target - eye)
    level = np.array([forward[1], -forward[0], 0]) / np.hypot(*forward[:2])
    right = np.cos(roll) * level + np.sin(roll) * np.cross(forward, level)
    return np.vstack([np.column_stack([right, np.cross(forward, right), forward, eye]), [0, 0, 0, 1]])


class Camera:
    """A pinhole camera with a random field of view, noise, dropout and tint, all drawn from `rng`."""

    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        self.shape, self.rng = (height, width), rng
        focal = width / 2 / np.tan(np.radians(rng.uniform(56, 72)) / 2)
        self.intrinsics = np.array([[focal, 0, (width - 1) / 2, 0], [0, focal, (height - 1) / 2, 0], [0, 0, 1, 0]])
        rows, columns = np.indices(self.shape).reshape(2, -1)
        self.rays = np.column_stack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(self.intrinsics[:, :3]).T
        self.noise = rng.uniform(0.0005, 0.002)  # metres at 1 m; it grows with the square of the depth
        self.dropout = rng.uniform(0, 0.03)
        self.light = rng.uniform(0.8, 1.1, 3)

    def capture(
        self, pose: np.ndarray, solids: list[Solid], poses: np.ndarray, before: np.ndarray, stamp_ns: int
    ) -> Frame:
        """One frame, with its truth. `before` has the solids' poses `FLOW_INTERVAL_S` ago, for the true velocity."""
        hits = cast(self.rays, pose, solids, poses)
        count = len(self.rays)
        # Real depth cameras lose grazing surfaces, and some pixels at random.
        valid = np.isfinite(hits.depth) & (hits.facing > 0.1) & (self.rng.random(count) >= self.dropout)
        depth = np.where(valid, hits.depth, np.nan)
        depth += self.noise * depth**2 * self.rng.standard_normal(count)

        velocity = np.zeros((count, 3), np.float32)
        rates = pose[:3, :3].T @ (poses - before)[:, :3] / FLOW_INTERVAL_S
        moved = np.flatnonzero(rates.any((1, 2))[hits.solid] & valid)
        rate = rates[hits.solid[moved]]
        velocity[moved] = np.einsum("nij,nj->ni", rate[..., :3], hits.local[moved]) + rate[..., 3]

        grain = 1 + 0.08 * np.sin((hits.local @ [70, 23, 41]).astype(np.float32))
        shade = (0.35 + 0.65 * hits.facing) * grain * np.isfinite(hits.depth) + self.rng.uniform(-0.02, 0.02, count)
        colours = (255 * self.light * [solid.colour for solid in solids]).take(hits.solid, 0) * shade[:, None]
        return Frame(
            points=(self.rays * depth[:, None]).astype(np.float32),
            stamp_ns=stamp_ns,
            pose=pose,
            labels=np.array([solid.label for solid in solids], np.uint8)[hits.solid] * valid,
            velocity=velocity,
            image=colours.clip(0, 255).astype(np.uint8).reshape(*self.shape, 3),
            intrinsics=self.intrinsics,
        )
