"""The robot's own body: what stays fixed to the sensor while the world moves."""

from dataclasses import dataclass, fields

import numpy as np

from ..ops.cloud import subsample
from ..ops.jit import fast
from ..ops.neighbours import connected_components, fit_planes, nearest
from ..ops.rigid import inverse, transformed

CELLS = 64  # along each side of the grid of voxels that spans the body's reach
POOL, MOST_ANCHORS = 16384, 1024
RESEED_EVERY_S = 1.0
MAX_MISSES = 2.5  # frames, lately, in which nothing was at an anchor
MIN_EVIDENCE = 0.15  # metres by which a thing of the world would have moved off an anchor's surface
# A person who follows the robot keeps their distance for a while too. What was there from the start needs less proof.
MIN_AGE_S, MIN_AGE_OF_A_NEWCOMER_S = 1.0, 4.0
MAX_SWAY, SWAY_TIME_S = 0.22, 3.0  # in voxels. A robot is rigid, and such a person is not.


@dataclass
class _Anchors:
    """Points near the sensor, in its frame, at which there has been a surface ever since they were seeded."""

    points: np.ndarray
    normals: np.ndarray  # zero where the surface is too rough or too thinly sampled to have one
    due: np.ndarray  # the time from which each may be confirmed
    original: np.ndarray  # seeded by the first cloud
    misses: np.ndarray
    sway: np.ndarray  # the most that the surface around each has lately been off its place
    drift: np.ndarray  # (N, 3) how far a point of the world would have moved meanwhile
    confirmed: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "_Anchors":
        return _Anchors(*(getattr(self, entry.name)[rows] for entry in fields(self)))

    def __add__(self, other: "_Anchors") -> "_Anchors":
        return _Anchors(*(np.concatenate([getattr(part, e.name) for part in (self, other)]) for e in fields(self)))


class RobotBody:
    """Finds the body within `reach` metres of one sensor. It is kept in that sensor's body axes."""

    def __init__(self, reach: float) -> None:
        self.reach, self.voxel = reach, 2 * reach / CELLS
        self.found = False
        self._anchors: _Anchors | None = None
        self._pose: np.ndarray | None = None
        self._time = self._seeded = 0.0
        self._suspecting = False
        self._confirmed = self._suspected = np.zeros((CELLS,) * 3, bool)

    def contains(self, points: np.ndarray, to_sensor: np.ndarray) -> np.ndarray:
        """Which of the (N, 3) points are the body. `to_sensor` is the rotation that takes them to its frame."""
        return _look_up(self._confirmed, points, to_sensor / self.voxel)

    def may_contain(self, points: np.ndarray, to_sensor: np.ndarray) -> np.ndarray:
        """Which have kept their place beside a moving sensor since its first cloud. They are not called moving."""
        if not self._suspecting:
            return np.zeros(len(points), bool)
        return _look_up(self._suspected, points, to_sensor / self.voxel)

    def update(
        self, points: np.ndarray, to_sensor: np.ndarray, up: np.ndarray, pose: np.ndarray | None, time: float
    ) -> None:
        """Take a cloud, with the body still in it, and the sensor's pose if that can be trusted."""
        motion = np.eye(4) if pose is None or self._pose is None else inverse(pose) @ self._pose
        moved = self.reach * np.abs(motion[:3, :3] - np.eye(3)).max() + np.abs(motion[:3, 3]).max() > 0.01
        if self._anchors is not None and not moved and not self.found:
            self._pose = pose if pose is None or self._pose is None else self._pose
            self._suspecting &= time - self._time < 0.3
            return

        near = self._near(subsample(points, POOL), to_sensor, up)
        if self._anchors is None:
            self._anchors = self._seed(near, time, original=True)
        elif len(self._anchors.points):
            self._anchors = self._check(self._anchors, near, motion, time)
        if time - self._seeded >= RESEED_EVERY_S:
            self._anchors += self._seed(near, time, original=False)
        self._pose, self._time = pose, time
        anchors = self._anchors
        suspected = anchors.original & (anchors.misses == 0) & (anchors.sway < 2 * MAX_SWAY)
        self.found, self._suspecting = bool(anchors.confirmed.any()), bool(moved and suspected.any())
        if self.found:
            self._confirmed = _voxels_around(anchors.points[anchors.confirmed] / self.voxel)
        if self._suspecting:
            self._suspected = _voxels_around(anchors.points[suspected] / self.voxel)

    def begin_stream(self) -> None:
        """The clock and the poses start afresh. A body that has been found stays."""
        kept = self._anchors[self._anchors.confirmed] if self.found and self._anchors else None
        self._anchors, self._pose, self._time, self._seeded, self._suspecting = kept, None, 0.0, 0.0, False

    def _near(self, pool: np.ndarray, to_sensor: np.ndarray, up: np.ndarray) -> np.ndarray:
        """The points within reach, less the floor, which looks the same wherever the robot is."""
        squares = np.einsum("ij,ij->i", pool, pool)
        if not (within := squares < self.reach**2).any():
            return pool[:0]
        heights = pool @ (up @ to_sensor).astype(np.float32)
        floor = np.percentile(heights[squares < (4 * self.reach) ** 2], 2)
        return pool[within & (heights > floor + 0.1 * self.reach)] @ to_sensor.T.astype(np.float32)

    def _seed(self, near: np.ndarray, time: float, original: bool) -> _Anchors:
        """An anchor in each voxel that has none yet."""
        self._seeded, room = time, MOST_ANCHORS
        if self._anchors is not None:
            room -= len(self._anchors.points)
            near = near[~_look_up(_voxels_around(self._anchors.points / self.voxel), near, np.eye(3) / self.voxel)]
        keys = np.floor(near / self.voxel).astype(np.int64) @ np.array([1 << 20, 1 << 10, 1])
        points = near[np.unique(keys, return_index=True)[1]]
        points = subsample(points, room) if len(points) >= 8 and room >= 8 else points[:0]
        normals, count = np.zeros_like(points), len(points)
        if count:
            cloud = points[None]
            fitted, roughness = fit_planes(cloud, nearest(cloud, cloud, 6), -cloud)
            normals = fitted[0] * (roughness[0, :, None] < 0.08)
        due = time + (MIN_AGE_S if original else MIN_AGE_OF_A_NEWCOMER_S)
        return _Anchors(
            points, normals, np.full(count, due), np.full(count, original), np.zeros(count), np.zeros(count),
            np.zeros((count, 3)), np.zeros(count, bool),
        )  # fmt: skip

    def _check(self, anchors: _Anchors, near: np.ndarray, motion: np.ndarray, time: float) -> _Anchors:
        """Drop the anchors that have been left, and confirm those that a thing of the world would have left."""
        stays = np.zeros(len(anchors.points), bool)
        if len(near):
            offsets = near[nearest(anchors.points[None], near[None])[0, :, 0]] - anchors.points
            off_surface = np.einsum("ij,ij->i", offsets, anchors.normals)
            stays = (np.linalg.norm(offsets, axis=1) < self.voxel) & (np.abs(off_surface) < self.voxel / 2)
            # A sensor's noise averages out over a patch of anchors, and swaying does not.
            sway = np.abs(off_surface.clip(-self.voxel, self.voxel)[_neighbours(anchors.points, 12)].mean(1))
            anchors.sway = np.maximum(sway / self.voxel, anchors.sway * np.exp((self._time - time) / SWAY_TIME_S))
        anchors.misses = np.where(stays, (anchors.misses - 0.25).clip(0), anchors.misses + 1)
        anchors.drift += transformed(motion, anchors.points) - anchors.points
        anchors = anchors[anchors.misses < MAX_MISSES]

        # A wall that the robot drives along stays in place too. Only a surface that faces the motion is proof.
        evidence = np.abs(np.einsum("ij,ij->i", anchors.drift, anchors.normals))
        needed = np.maximum(MIN_EVIDENCE, 0.5 * np.linalg.norm(anchors.drift, axis=1))
        ripe = (time >= anchors.due) & (anchors.misses < 1)
        proven = anchors.confirmed | (ripe & (evidence > needed) & (anchors.sway < MAX_SWAY))
        if proven.sum() >= 4 and (ripe & ~anchors.confirmed).any():
            part = self._connected_parts(anchors.points)
            proofs, sizes = np.bincount(part, proven)[part], np.bincount(part)[part]
            doubts = np.bincount(part, (evidence > needed) & ~proven & ripe)[part]
            anchors.confirmed |= ripe & (proofs >= np.maximum(np.maximum(4, 0.08 * sizes), 2 * doubts))
        return anchors

    def _connected_parts(self, points: np.ndarray) -> np.ndarray:
        neighbours = _neighbours(points, 8)
        close = np.linalg.norm(points[neighbours] - points[:, None], axis=2) < 3 * self.voxel
        return connected_components(np.where(close, neighbours, np.arange(len(points))[:, None]))


def _neighbours(points: np.ndarray, count: int) -> np.ndarray:
    return nearest(points[None], points[None], min(count, len(points)))[0]


@fast
def _voxels_around(points: np.ndarray) -> np.ndarray:
    """A grid in which the voxels of these points, given in voxels, and their neighbours are set."""
    grid = np.zeros((CELLS, CELLS, CELLS), np.bool_)
    for point in points:
        x, y, z = int(point[0] + CELLS / 2), int(point[1] + CELLS / 2), int(point[2] + CELLS / 2)
        grid[max(x - 1, 0) : x + 2, max(y - 1, 0) : y + 2, max(z - 1, 0) : z + 2] = True
    return grid


@fast
def _look_up(grid: np.ndarray, points: np.ndarray, to_voxels: np.ndarray) -> np.ndarray:
    inside, m = np.zeros(len(points), np.bool_), to_voxels
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        x = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + CELLS / 2
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + CELLS / 2
        z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + CELLS / 2
        if min(x, y, z) >= 0 and max(x, y, z) < CELLS:
            inside[i] = grid[int(x), int(y), int(z)]
    return inside
