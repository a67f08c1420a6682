"""A fixed-size sample of a whole LiDAR scan, by voxels of many sizes. Its first quarter is a coarser one, and so on."""

from collections.abc import Callable

import numpy as np

from ...input_config import VoxelSampling
from ...ops.cloud import spread_rows
from ...ops.jit import fast
from ...ops.kernels.cpu_search import morton_order

GROUND_CELLS = 256  # along each side of the ground's grid
RANKS_IN_A_LEVEL = 16


def sample_scan(points: np.ndarray, count: int, settings: VoxelSampling) -> tuple[np.ndarray, np.ndarray]:
    """`count` rows of (N, 3) points whose z is up, and which of them are ground."""
    rise, band = settings.ground_slope * settings.ground_cell_m, settings.ground_band_m
    return sample_voxels(points, count, settings, lambda scan, cells: _find_ground(scan, cells, rise, band))


def sample_voxels(
    points: np.ndarray, count: int, settings: VoxelSampling, find_ground: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """As `sample_scan`. Given the points and their cells, `find_ground` says which to sample coarsely."""
    pool = spread_rows(len(points), settings.max_points) if len(points) > settings.max_points else None
    scan = points if pool is None else points.take(pool, 0)
    cells = _ground_cells(scan, settings.ground_cell_m)
    ground = find_ground(scan, cells)
    levels = _voxel_levels(scan, ground, settings.finest_m, settings.levels, settings.ground_levels)
    rows = np.resize(_ranked(scan, cells, ground, levels, settings.levels, settings.small_object, count), count)
    for shell in (rows[count // 16 : count // 4], rows[count // 4 :]):  # Neighbours in memory too, for the CPU's cache.
        shell[:] = shell[morton_order(scan.take(shell, 0))]
    return rows if pool is None else pool[rows], ground[rows]


@fast
def _ground_cells(points: np.ndarray, size: float) -> np.ndarray:
    """Each point's cell in the ground's grid. Those beyond it go to the cells just inside its border."""
    cells = np.empty(len(points), np.int32)
    for i in range(len(points)):
        x = min(max(points[i, 0] / size + GROUND_CELLS / 2, 1), GROUND_CELLS - 2)
        y = min(max(points[i, 1] / size + GROUND_CELLS / 2, 1), GROUND_CELLS - 2)
        cells[i] = np.int32(x) * GROUND_CELLS + np.int32(y)
    return cells


@fast
def _find_ground(points: np.ndarray, cells: np.ndarray, max_rise: float, band: float) -> np.ndarray:
    """Points near the bottom of their cell, unless the cell stands too steeply above others, as a car's roof does."""
    lowest = np.full(GROUND_CELLS**2, 1e6, np.float32)
    for i, cell in enumerate(cells):
        lowest[cell] = min(lowest[cell], points[i, 2])
    floor, rise = lowest.copy(), np.float32(max_rise)
    for step in [1, GROUND_CELLS] * 3:  # No further: a reflection under the road would sink the whole street.
        floor[step:-step] = np.minimum(floor[step:-step], np.minimum(floor[: -2 * step], floor[2 * step :]) + rise)
    ground = np.empty(len(points), np.bool_)
    for i, cell in enumerate(cells):
        ground[i] = points[i, 2] < min(lowest[cell], floor[cell] + rise) + band
    return ground


@fast
def _voxel_levels(points: np.ndarray, ground: np.ndarray, finest: float, depth: int, ground_levels: int) -> np.ndarray:
    """For how many sizes of voxel, each twice the last, a point is the first in its voxel.

    Each level's voxels are kept in an open-addressing hash table, which holds only a mark of each key.
    """
    levels, alive, count = np.zeros(len(points), np.int8), np.arange(len(points)), len(points)
    for level in range(depth):
        bits = int(np.log2(count)) + 2
        table, kept, last = np.zeros(1 << bits, np.int32), 0, np.int64(0)
        for i in alive[:count]:
            scale = np.float32(1 / finest) / np.float32(1 << (level + ground_levels * ground[i]))
            key = np.int64(ground[i])
            for axis in range(3):
                key = key << 20 | np.int64(points[i, axis] * scale + np.float32(1 << 14)) & 0xFFFFF
            if key == last:
                continue
            last, mixed = key, np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
            slot, mark = np.int64(mixed >> np.uint64(64 - bits)), np.int32(mixed >> np.uint64(12)) | 1
            while table[slot] != 0 and table[slot] != mark:
                slot = (slot + 1) & (len(table) - 1)
            if table[slot] == 0:
                table[slot], alive[kept], levels[i] = mark, i, level + 1
                kept += 1
        count = kept
    return levels


@fast
def _ranked(
    points: np.ndarray,
    cells: np.ndarray,
    ground: np.ndarray,
    levels: np.ndarray,
    depth: int,
    small_object: float,
    count: int,
) -> np.ndarray:
    """The best rows, by counting sort: those of large voxels, near the sensor, and on small objects."""
    filled = np.zeros(GROUND_CELLS**2, np.int32)
    for i, cell in enumerate(cells):
        if levels[i] >= 3 and not ground[i]:
            for row in (-GROUND_CELLS, 0, GROUND_CELLS):
                for column in (-1, 0, 1):
                    filled[cell + row + column] += 1
    bonus = np.full(GROUND_CELLS**2, 1e6, np.float32)
    ranks, starts = np.empty(len(points), np.int32), np.zeros((depth + 8) * RANKS_IN_A_LEVEL + 1, np.int64)
    for i, cell in enumerate(cells):
        if bonus[cell] > 1e5:
            far = min(3.0, 0.3 * np.log2(max(points[i, 0] ** 2 + points[i, 1] ** 2, 64.0) / 64))
            small = min(1.5, max(0.0, np.log2(small_object / filled[cell]))) if filled[cell] else 0.0
            bonus[cell] = small - far
        worth = levels[i] + bonus[cell] if levels[i] else -3.0
        dither = (i * 0x9E3779B1 & 0xFFFFFFFF) * RANKS_IN_A_LEVEL >> 32  # A level is cut short evenly over the scan.
        ranks[i] = np.int32((depth + 2 - worth) * RANKS_IN_A_LEVEL) + dither
        starts[ranks[i] + 1] += 1
    starts, rows = np.cumsum(starts), np.empty(min(count, len(points)), np.int64)
    for i, rank in enumerate(ranks):
        if starts[rank] < len(rows):
            rows[starts[rank]] = i
            starts[rank] += 1
    return rows
