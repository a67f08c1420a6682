"""The region of interest in a room: what has lately moved or, failing that, a thing of a person's size.

It works on a subsample of a depth camera's cloud, levelled and in optical axes, and has no learned weights.
"""

from collections import deque

import numpy as np

from ...input_config import InputConfig
from ...ops.cloud import spread_rows, subsample
from ...ops.jit import fast
from ...ops.neighbours import connected_components, fit_planes, nearest
from ...ops.rigid import homogeneous, transformed
from ..planes import large_planes, plane_normals
from .free_space import FreeSpace

SALIENT = 0.05  # from which a point is in the region
CHEST_WIDTH = 0.22  # metres, as a standard deviation. A chest is flat too, so a large plane must be wider.
CARRY_OVER_M = 0.15  # within which a point inherits the saliency of the last frame's
# A standing person's standard deviations in metres, each with its tolerance.
PERSON_HEIGHT, PERSON_WIDTH = (0.46, 0.17), (0.15, 0.11)


class RegionOfInterest:
    """Follows one stream."""

    def __init__(self, settings: InputConfig) -> None:
        self._settings, self._planes = settings.saliency, settings.surface
        self._free_space: deque[FreeSpace] = deque(maxlen=2)
        # The last frame's salient points, in the stream's frame.
        self._salient, self._saliency, self._time = np.empty((0, 3), np.float32), np.empty(0), 0.0

    def draw(
        self, points: np.ndarray, count: int, to_camera: np.ndarray, pose: np.ndarray, time: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` rows, and their sampling weights. Every other row is drawn evenly, and the rest from the region."""
        settings = self._settings
        rows, weights = spread_rows(len(points), count), np.zeros(count, np.float32)
        sparse = subsample(points, settings.points)
        pool_rows = spread_rows(len(points), settings.pool) if len(points) > settings.pool else np.arange(len(points))
        pool = points.take(pool_rows, 0)
        saliency, flat = np.zeros(1), np.zeros(1)
        if len(sparse) >= self._planes.ransac_points:
            saliency, flat = self._update(sparse, sparse @ to_camera[2], pose, time)
        if not self._free_space or time - self._free_space[-1].time >= settings.snapshot_every_s:
            self._free_space.append(FreeSpace(pool @ to_camera.T, pose @ homogeneous(to_camera.T), time))
        if not (salient := saliency > SALIENT).any():
            return rows, weights

        dilated = self._dilate(sparse[salient], saliency[salient], pool)
        within = np.flatnonzero(dilated > 0.02)
        if not len(within):
            return rows, weights
        drawn = within[spread_rows(len(within), count // 2)]
        rows[1::2], weights[1::2] = pool_rows[drawn], dilated[drawn]
        weights[::2] = self._dilate(sparse[salient], saliency[salient], points.take(rows[::2], 0))
        # Farthest point sampling shares its points out by weight times area.
        outside = (np.where(flat, self._planes.plane_weight, 1) * ~salient).mean()
        return rows, weights * np.float32(np.clip(settings.odds * outside / dilated.mean(), 2, 400))

    def covers(self, placed: np.ndarray) -> np.ndarray:
        """Which of some points in the stream's frame lie in the region, or have lately."""
        if not len(self._salient):
            return np.zeros(len(placed), bool)
        return _closest(placed, self._salient)[1] < self._settings.dilation_m

    def _update(
        self, points: np.ndarray, depths: np.ndarray, pose: np.ndarray, time: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's saliency from 0 to 1, and whether it lies on a large plane."""
        settings, placed = self._settings, transformed(pose, points)
        neighbours = nearest(points[None], points[None], 8)[0]
        flat = self._on_large_planes(points[None], neighbours[None])
        body = connected_components(_links(points, depths, neighbours, flat))
        changed = self._free_space[0].contains(placed) & ~flat if self._free_space else np.zeros(len(points), bool)
        saliency = _body_saliency(points, neighbours, body, changed, settings.body_reach_m, settings.still_person)
        if len(self._salient):
            index, gap = _closest(placed, self._salient)
            decay = np.exp((self._time - time) / settings.decay_s)
            saliency = np.maximum(saliency, self._saliency[index] * (gap < CARRY_OVER_M) * decay)
        saliency *= ~flat
        self._salient, self._saliency, self._time = placed[saliency > SALIENT], saliency[saliency > SALIENT], time
        return np.square(saliency / max(saliency.max(), settings.still_person / 2)), flat

    def _on_large_planes(self, cloud: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        planes = large_planes(
            cloud[:, spread_rows(cloud.shape[1], self._planes.ransac_points)], self._planes, CHEST_WIDTH
        )
        own = fit_planes(cloud, neighbours, -cloud)[0]
        x, y, z = plane_normals(cloud, own, planes, self._planes.plane_tolerance_m)[0].T
        return (x != 0) | (y != 0) | (z != 0)

    def _dilate(self, sources: np.ndarray, saliency: np.ndarray, points: np.ndarray) -> np.ndarray:
        """For each of the points, the saliency of the nearest source, fading with distance."""
        reach, dilated = self._settings.dilation_m, np.zeros(len(points), np.float32)
        inside = _rows_within(points, sources.min(0) - 2 * reach, sources.max(0) + 2 * reach)
        if len(inside):
            index, gap = _closest(points.take(inside, 0), sources)
            dilated[inside] = saliency[index] / (1 + np.square(gap / reach) ** 3)
        return dilated


@fast
def _links(points: np.ndarray, depths: np.ndarray, neighbours: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """(N, K) the neighbours that belong to the same body. A point stands in for those that do not."""
    links = np.empty_like(neighbours)
    for i in range(len(points)):
        for k in range(neighbours.shape[1]):
            j, square = neighbours[i, k], 0.0
            for axis in range(3):
                square += (points[j, axis] - points[i, axis]) ** 2
            links[i, k] = j if square < (0.06 + 0.04 * depths[i]) ** 2 and not flat[i] and not flat[j] else i
    return links


@fast
def _body_saliency(
    points: np.ndarray, neighbours: np.ndarray, body: np.ndarray, changed: np.ndarray,
    reach: tuple[float, float, float], still_person: float,
) -> np.ndarray:  # fmt: skip
    """High near the part of a connected body that has changed, and low all over a body of a person's size."""
    # For each body: the count and summed coordinates of its changed points; and of all, with their squares.
    moved, moments = np.zeros((len(points), 4)), np.zeros((len(points), 7))
    for i, own in enumerate(body):
        agreeing = 0
        for j in neighbours[i]:
            agreeing += changed[j]
        counts = changed[i] and agreeing >= 4  # Noise strikes single points.
        moved[own, 3], moments[own, 3] = moved[own, 3] + counts, moments[own, 3] + 1
        for axis in range(3):
            moved[own, axis] += counts * points[i, axis]
            moments[own, axis] += points[i, axis]
            moments[own, 4 + axis] += np.float64(points[i, axis]) ** 2

    saliency, person, variance = np.zeros(len(points)), np.zeros(len(points)), np.empty(3)
    for i, own in enumerate(body):
        if own == i and moments[i, 3] > 1:  # A body is named by its first point.
            for axis in range(3):
                variance[axis] = max(moments[i, 4 + axis] / moments[i, 3] - (moments[i, axis] / moments[i, 3]) ** 2, 0)
            misfit = ((np.sqrt(variance[1] + variance[2]) - PERSON_HEIGHT[0]) / PERSON_HEIGHT[1]) ** 4
            misfit += ((np.sqrt(variance[0]) - PERSON_WIDTH[0]) / PERSON_WIDTH[1]) ** 4
            person[i] = np.exp(-misfit) * (variance[1] > variance[2])
        saliency[i] = still_person * person[own]
        if moved[own, 3] >= 2:
            square = 0.0
            for axis in range(3):
                square += ((points[i, axis] - moved[own, axis] / moved[own, 3]) / reach[axis]) ** 2
            saliency[i] = max(saliency[i], np.exp(-(square**3)))
    return saliency


@fast
def _rows_within(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    rows, count = np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        inside = True
        for axis in range(3):
            inside &= (points[i, axis] > low[axis]) & (points[i, axis] < high[axis])
        rows[count] = i
        count += inside
    return rows[:count]


def _closest(queries: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each query's nearest point, and the distance to it."""
    index = nearest(queries[None], points[None])[0, :, 0]
    offsets = queries - points.take(index, 0)
    return index, np.sqrt(np.einsum("ni,ni->n", offsets, offsets))
