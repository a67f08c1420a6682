"""Exact neighbour search on a CPU: tiles of nearby queries visit blocks of nearby points, nearest first."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import carray

from ..jit import fast, on_stack
from . import MAX_NEIGHBOURS, OFF_PLANE_COST, index_bits

TILE, BLOCK = 32, 16
KEYS_IN_A_TILE = TILE * MAX_NEIGHBOURS
QUERIES_IN_A_JOB, MAX_JOBS = 2048, 24
DIGIT_BITS = 10
UNSEEN = np.int32(0x7FFFFFFF)


class SearchTree:
    """(N, 3) points in Morton order, with the bounding box of each block. `patches` are as for `nearest_surface`."""

    def __init__(self, points: np.ndarray, patches: np.ndarray | None = None) -> None:
        self._points, self._rows = points, morton_order(points)
        self._blocks = _build(points, np.empty((0, 4), np.float32) if patches is None else patches, self._rows)

    def jobs(self, queries: np.ndarray, found: np.ndarray) -> list[Callable[[], None]]:
        """Independent jobs that together fill (Q, count) `found` with the neighbours of the (Q, 3) queries."""
        if found.shape[1] > MAX_NEIGHBOURS:
            raise ValueError(f"a search finds at most {MAX_NEIGHBOURS} neighbours, not {found.shape[1]}")
        if queries.shape == self._points.shape and np.shares_memory(queries, self._points):
            order = self._rows
        elif len(queries) >= 8 * len(self._points) and _in_runs(queries):
            order = np.arange(len(queries))
        else:
            order = morton_order(queries)
        size = max(QUERIES_IN_A_JOB, len(queries) // (MAX_JOBS * TILE) * TILE)
        search = partial(_search, queries, self._rows, *self._blocks, index_bits(len(self._points)), found)
        return [partial(search, order[start : start + size]) for start in range(0, len(queries), size)]


@fast
def _in_runs(queries: np.ndarray) -> bool:
    """Whether neighbours come one after another already, as an image's pixels do, so that sorting would not pay."""
    near = tried = 0
    for i in range(0, len(queries) - TILE, len(queries) // 64 + 1):
        step = reach = 0.0
        for axis in range(3):
            step += abs(queries[i, axis] - queries[i + TILE // 2, axis])
            reach += abs(queries[i, axis])
        near, tried = near + (step < 0.15 * reach), tried + 1
    return near > 0.7 * tried


@fast
def morton_order(points: np.ndarray) -> np.ndarray:
    """The rows of (N, 3) points along the Morton curve, by radix sort."""
    low, high = points[0].copy(), points[0].copy()
    for i in range(len(points)):
        for axis in range(3):
            low[axis], high[axis] = min(low[axis], points[i, axis]), max(high[axis], points[i, axis])
    scale = np.float32(1023) / max((high - low).max(), np.float32(1e-9))
    entries, spare = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    for i in range(len(points)):
        code = np.int64(0)
        for axis in range(3):
            cell = np.int32((points[i, axis] - low[axis]) * scale) & 1023
            cell = (cell | cell << 16) & 0x030000FF
            cell = (cell | cell << 8) & 0x0300F00F
            cell = (cell | cell << 4) & 0x030C30C3
            code |= ((cell | cell << 2) & 0x09249249) << axis
        entries[i] = code << 32 | i
    for shift in range(32, 62, DIGIT_BITS):
        starts = np.zeros(1025, np.int64)
        for entry in entries:
            starts[(entry >> shift & 1023) + 1] += 1
        starts = np.cumsum(starts)
        for entry in entries:
            spare[starts[entry >> shift & 1023]] = entry
            starts[entry >> shift & 1023] += 1
        entries, spare = spare, entries
    return entries & 0xFFFFFFFF


@fast
def _build(points: np.ndarray, patches: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """(N, 7) sorted points, scaled normals and weights; and each block's two corners and least weight."""
    blocks = -(-len(points) // BLOCK)
    low, high = np.full((3, blocks), 1e30, np.float32), np.full((3, blocks), -1e30, np.float32)
    cloud, lightest = np.zeros((len(points), 7), np.float32), np.full(blocks, 1e30, np.float32)
    for j, row in enumerate(rows):
        for axis in range(3):
            b, value = j // BLOCK, points[row, axis]
            cloud[j, axis], low[axis, b], high[axis, b] = value, min(low[axis, b], value), max(high[axis, b], value)
            cloud[j, 3 + axis] = patches[row, axis] * np.sqrt(OFF_PLANE_COST) if len(patches) else 0
        cloud[j, 6] = patches[row, 3] if len(patches) else 1
        lightest[j // BLOCK] = min(lightest[j // BLOCK], cloud[j, 6])
    return cloud, low, high, lightest


@fast
def _search(
    queries: np.ndarray, rows: np.ndarray, cloud: np.ndarray, low: np.ndarray, high: np.ndarray, lightest: np.ndarray,
    index_mask: int, found: np.ndarray, order: np.ndarray,
) -> None:  # fmt: skip
    """Find the neighbours of the queries in `order`."""
    count, mask, blocks, size = found.shape[1], np.int32(index_mask), len(lightest), len(cloud)
    xs, ys = carray(on_stack(TILE, np.float32), TILE), carray(on_stack(TILE, np.float32), TILE)
    zs, keys = carray(on_stack(TILE, np.float32), TILE), carray(on_stack(TILE, np.int32), TILE)
    best, gaps = carray(on_stack(KEYS_IN_A_TILE, np.int32), KEYS_IN_A_TILE), np.empty(blocks, np.int32)
    for start in range(0, len(order), TILE):
        for i in range(TILE):
            row = order[min(start + i, len(order) - 1)]
            xs[i], ys[i], zs[i] = queries[row, 0], queries[row, 1], queries[row, 2]
        x0, x1, y0, y1, z0, z1 = xs[0], xs[0], ys[0], ys[0], zs[0], zs[0]
        for i in range(TILE):
            x0, y0, z0 = min(x0, xs[i]), min(y0, ys[i]), min(z0, zs[i])
            x1, y1, z1 = max(x1, xs[i]), max(y1, ys[i]), max(z1, zs[i])
        for b in range(blocks):
            gaps[b] = _key(lightest[b] * _gap(low, high, b, x0, x1, y0, y1, z0, z1), mask, b)
        best[: count * TILE], bound = UNSEEN, UNSEEN
        while True:
            closest = UNSEEN
            for b in range(blocks):
                closest = min(closest, gaps[b])
            if closest >= UNSEEN or closest & ~mask > bound:
                break
            b = int(closest & mask)
            gaps[b] = UNSEEN
            wanted = False
            for i in range(TILE):
                gap = lightest[b] * _gap(low, high, b, xs[i], xs[i], ys[i], ys[i], zs[i], zs[i])
                wanted |= _key(gap, mask, 0) <= best[(count - 1) * TILE + i]
            if not wanted:
                continue
            first, last = b * BLOCK, min((b + 1) * BLOCK, size)
            for j in range(first, last if count == 1 else 0):  # With no list to keep sorted, it needs no branch.
                point, row = _point(cloud, j), rows[np.uint64(j)]
                for i in range(TILE):
                    best[i] = min(best[i], _key(_cost(point, xs[i], ys[i], zs[i]), mask, row))
            for j in range(first, last if count > 1 else 0):
                point, row, better = _point(cloud, j), rows[np.uint64(j)], False
                for i in range(TILE):
                    keys[i] = _key(_cost(point, xs[i], ys[i], zs[i]), mask, row)
                    better |= keys[i] < best[np.uint64((count - 1) * TILE + i)]
                for rank in range(count if better else 0):  # Each query's list stays sorted.
                    for i in range(TILE):
                        kept = best[np.uint64(rank * TILE + i)]
                        best[np.uint64(rank * TILE + i)], keys[i] = min(kept, keys[i]), max(kept, keys[i])
            bound = np.int32(0)
            for i in range(TILE):
                bound = max(bound, best[(count - 1) * TILE + i])
        for i in range(min(TILE, len(order) - start)):
            for rank in range(count):
                found[order[start + i], rank] = best[rank * TILE + i] & mask


@fast
def _point(cloud: np.ndarray, row: int) -> tuple[float, ...]:
    j = np.uint64(row)
    return cloud[j, 0], cloud[j, 1], cloud[j, 2], cloud[j, 3], cloud[j, 4], cloud[j, 5], cloud[j, 6]


@fast
def _cost(point: tuple[float, ...], x: float, y: float, z: float) -> float:
    px, py, pz, nx, ny, nz, weight = point
    dx, dy, dz = x - px, y - py, z - pz
    off = dx * nx + dy * ny + dz * nz
    return weight * (dx * dx + dy * dy + dz * dz + off * off)


@fast
def _key(cost: float, mask: int, index: int) -> np.int32:
    """Even a NaN gives a key below UNSEEN, and so an index in range."""
    return np.int32((min(np.float32(cost).view(np.uint32), np.uint32(0x7F800000)) & ~mask) | index)


@fast
def _gap(
    low: np.ndarray, high: np.ndarray, b: int, x0: float, x1: float, y0: float, y1: float, z0: float, z1: float
) -> float:
    """The squared distance between block `b` and a box."""
    dx = max(low[0, b] - x1, x0 - high[0, b], np.float32(0))
    dy = max(low[1, b] - y1, y0 - high[1, b], np.float32(0))
    dz = max(low[2, b] - z1, z0 - high[2, b], np.float32(0))
    return dx * dx + dy * dy + dz * dz  # type: ignore[return-value]
