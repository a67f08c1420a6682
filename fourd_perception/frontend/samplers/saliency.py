"""Where in a room the point budget should go: on what has lately moved or, failing that, on a person-sized thing.

It works on a few probes of a depth camera's cloud, levelled and in optical axes, and has no learned weights.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import minimum_filter

from ...ops.cloud import candidate_rows
from ...ops.neighbours import connect, fit_planes, nearest
from ...ops.rigid import homogeneous
from .surface import FLAT_WEIGHT, large_planes, lies_on

PROBES, POOL = 2048, 24576
BINS, WIDEST = 192, 1.5  # of a depth picture, and the tangent of half its view
NO_RETURN = 5.0  # metres that count as free where nothing within the view came back
SNAPSHOT_EVERY_S = 0.25
COOLING_S = 6.0
RESTING_HEAT = 0.15  # of a person-sized thing that has not moved
REACH = np.array([0.8, 1.7, 0.8], np.float32)  # metres from what moves, within which the rest of its body lies
HALO = 0.14  # metres around the probes in focus, which takes in thin limbs and the floor at the feet
FOCUS_ODDS = 4.0  # sampled points in focus for each outside it


class _Snapshot(NamedTuple):
    time: float
    pose: np.ndarray  # of the camera itself
    ranges: np.ndarray  # the least in and around each bin; 0 outside the view


class Focus:
    def __init__(self) -> None:
        self._snapshots: deque[_Snapshot] = deque(maxlen=2)
        self._warm, self._heat, self._time = np.empty((0, 3)), np.empty(0), 0.0  # points in the stream's frame

    def pick(
        self, points: np.ndarray, count: int, to_camera: np.ndarray, pose: np.ndarray, time: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` rows, and their sampling weights. Every other row is drawn evenly, and the rest from the focus."""
        rows, boost = candidate_rows(len(points), count), np.zeros(count, np.float32)
        probes = points.take(candidate_rows(len(points), min(len(points), PROBES)), 0)
        pool_rows = candidate_rows(len(points), POOL) if len(points) > POOL else np.arange(len(points))
        pool = points.take(pool_rows, 0)
        interest, flat = np.zeros(1), np.zeros(1)
        if len(probes) >= 256:
            interest, flat = self._interest(probes, probes @ to_camera[2], pose, time)
        if not self._snapshots or time - self._snapshots[-1].time >= SNAPSHOT_EVERY_S:
            self._snapshots.append(
                _Snapshot(time, pose @ homogeneous(to_camera.T), _nearest_ranges(pool @ to_camera.T))
            )
        if not (chosen := interest > 0.05).any():
            return rows, boost

        spread = _spread(probes[chosen], interest[chosen], pool)
        within = np.flatnonzero(spread > 0.02)
        if not len(within):
            return rows, boost
        drawn = within[candidate_rows(len(within), count // 2)]
        rows[1::2], boost[1::2] = pool_rows[drawn], spread[drawn]
        boost[::2] = _spread(probes[chosen], interest[chosen], points.take(rows[::2], 0))
        elsewhere = (np.where(flat, FLAT_WEIGHT, 1) * ~chosen).mean()
        return rows, boost * np.float32(np.clip(FOCUS_ODDS * elsewhere / spread.mean(), 2, 400))

    def covers(self, placed: np.ndarray) -> np.ndarray:
        """Which of some points in the stream's frame lie in the focus, or have lately."""
        if not len(self._warm):
            return np.zeros(len(placed), bool)
        return _closest(placed, self._warm)[1] < HALO

    def _interest(
        self, probes: np.ndarray, depths: np.ndarray, pose: np.ndarray, time: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """From 0 to 1 for each probe, and whether it lies on a large plane."""
        flat, around, body = _bodies(probes, depths)
        placed = probes @ pose[:3, :3].T + pose[:3, 3]
        changed = self._in_free_space(placed) & ~flat
        changed &= changed[around].sum(1) >= 4  # Noise strikes single points.
        heat = _near_centre(probes, body, changed) * (np.bincount(body, changed)[body] >= 2)
        if len(self._warm):
            index, gap = _closest(placed, self._warm)
            heat = np.maximum(heat, self._heat[index] * (gap < 0.15) * np.exp((self._time - time) / COOLING_S))
        heat = np.maximum(heat, RESTING_HEAT * _person_sized(probes, body)) * ~flat
        self._warm, self._heat, self._time = placed[heat > 0.05], heat[heat > 0.05], time
        return np.square(heat / max(heat.max(), RESTING_HEAT / 2)), flat

    def _in_free_space(self, placed: np.ndarray) -> np.ndarray:
        """Which points stand where the sensor lately saw through. A surface that was merely hidden does not."""
        if not self._snapshots:
            return np.zeros(len(placed), bool)
        _, pose, ranges = self._snapshots[0]
        bins, lengths = _bins((placed - pose[:3, 3]) @ pose[:3, :3])
        return ranges[bins] > lengths + 0.08 + 0.012 * lengths**2


def _bodies(probes: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which probes lie on large planes, their neighbours, and the connected things that the rest make."""
    cloud = torch.from_numpy(probes)[None]
    around = nearest(cloud, cloud, 8)
    planes = large_planes(cloud[:, candidate_rows(len(probes), 256)], least_width=0.22)  # A chest is flat too.
    flat = lies_on(cloud, fit_planes(cloud, around, -cloud)[0], *planes)[0].any(-1).numpy()
    rows = around[0].numpy()
    offsets = probes[rows] - probes[:, None]
    close = np.einsum("nki,nki->nk", offsets, offsets) < np.square(0.06 + 0.04 * depths[:, None])
    links = np.where(close & ~flat[:, None] & ~flat[rows], rows, np.arange(len(probes))[:, None])
    return flat, rows, connect(torch.from_numpy(links)).numpy()


def _means(values: np.ndarray, body: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, C) for each probe, the weighted mean over its body."""
    sums = np.stack([np.bincount(body, column * weights) for column in values.T], 1)
    return (sums / (np.bincount(body, weights)[:, None] + 1e-9))[body]


def _near_centre(probes: np.ndarray, body: np.ndarray, weights: np.ndarray) -> np.ndarray:
    offsets = (probes - _means(probes, body, weights)) / REACH
    return np.exp(-(np.einsum("ni,ni->n", offsets, offsets) ** 3))


def _person_sized(probes: np.ndarray, body: np.ndarray) -> np.ndarray:
    ones = np.ones(len(probes))
    spread = _means(np.square(probes - _means(probes, body, ones)), body, ones)
    across, upright = np.sqrt(spread[:, 0]), np.sqrt(spread[:, 1] + spread[:, 2])
    return np.exp(-_fourth((upright - 0.46) / 0.17) - _fourth((across - 0.15) / 0.11)) * (spread[:, 1] > spread[:, 2])


def _fourth(values: np.ndarray) -> np.ndarray:
    return np.square(np.square(values))  # `** 4` is slow on negative numbers.


def _spread(sources: np.ndarray, interest: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The interest of the nearest source, fading with distance."""
    spread = np.zeros(len(points), np.float32)
    inside = np.ones(len(points), bool)
    for column, low, high in zip(points.T, sources.min(0) - 2 * HALO, sources.max(0) + 2 * HALO, strict=True):
        inside &= (column > low) & (column < high)
    if inside.any():
        index, gap = _closest(points[inside], sources)
        spread[inside] = interest[index] / (1 + (gap / HALO) ** 6)
    return spread


def _closest(queries: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    asked, cloud = (torch.from_numpy(array.astype(np.float32, copy=False))[None] for array in (queries, points))
    index = nearest(asked, cloud)[0, :, 0].numpy()
    offsets = queries - points[index]
    return index, np.sqrt(np.einsum("ni,ni->n", offsets, offsets))


def _bins(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's place in the depth picture, and its depth."""
    depth = points[:, 2].clip(1e-3)
    column, row = ((points[:, axis] / depth + WIDEST) * (BINS / 2 / WIDEST) for axis in range(2))
    return row.clip(0, BINS - 1).astype(np.int64) * BINS + column.clip(0, BINS - 1).astype(np.int64), depth


def _nearest_ranges(points: np.ndarray) -> np.ndarray:
    ranges, (bins, depth) = np.full(BINS * BINS, np.inf, np.float32), _bins(points)
    np.minimum.at(ranges, bins, depth)
    view = tuple(slice(cells.min(), cells.max() + 1) for cells in np.divmod(bins, BINS))
    nearest_around = np.zeros((BINS, BINS), np.float32)
    window = 3 if len(points) > 2 * PROBES else 5
    nearest_around[view] = minimum_filter(ranges.reshape(BINS, BINS)[view], window, mode="constant")
    return np.nan_to_num(nearest_around, posinf=NO_RETURN).ravel()
