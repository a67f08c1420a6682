"""The kernels in numba, on NumPy arrays. Loops are branch-free over contiguous rows, so that LLVM vectorises them."""

from typing import Any

import numpy as np
import torch
from numba import carray
from torch import Tensor

from ..dispatch import call_on_host
from ..jit import fast, on_stack
from ..parallel import SharedJobs
from . import PLANE_ROUNDS, PLANE_THICKNESS, SMALL_CLOUD, index_bits
from .cpu_search import SearchTree

INDEX_BITS = index_bits(SMALL_CLOUD)
FEW_POINTS = 768  # Up to here, trying every point is quicker than sorting them.
LANES = 64  # queries that are compared with one point at a time


def farthest_points(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return _farthest(_columns(points), weights, count)


def nearest(queries: np.ndarray, points: np.ndarray, count: int, patches: np.ndarray | None) -> np.ndarray:
    if patches is None and points.shape[1] <= FEW_POINTS:
        return _nearest_one(queries, points) if count == 1 else _nearest_of_few(queries, _columns(points), count)
    found = np.empty((*queries.shape[:2], count), np.int64)
    for item, cloud in enumerate(points):
        tree = SearchTree(cloud, None if patches is None else patches[item])
        jobs = tree.jobs(queries[item], found[item])
        if len(jobs) == 1:
            jobs[0]()
        else:
            SharedJobs(jobs).finish()
    return found


class GatherMax(torch.autograd.Function):
    """`gather_max`, with its gradient."""

    @staticmethod
    def forward(context: Any, values: Tensor, neighbours: Tensor) -> Tensor:
        peaks, context.sources = call_on_host(_gather_argmax, values.detach(), neighbours)
        context.size = values.shape[1]
        return peaks

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return call_on_host(_scatter, gradient, context.sources, context.size), None


def _columns(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points.transpose(0, 2, 1))


@fast
def _key(score: float, index: int) -> np.uint32:
    return np.uint32((np.float32(score).view(np.int32) & ~INDEX_BITS) | index)


@fast
def _nearest_one(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    batch, total, _ = queries.shape
    found, best = np.empty((batch, total, 1), np.int64), carray(on_stack(LANES, np.uint32), LANES)
    xs, ys = carray(on_stack(LANES, np.float32), LANES), carray(on_stack(LANES, np.float32), LANES)
    zs = carray(on_stack(LANES, np.float32), LANES)
    for b in range(batch):
        for start in range(0, total, LANES):
            for i in range(LANES):
                row = min(start + i, total - 1)
                xs[i], ys[i], zs[i], best[i] = queries[b, row, 0], queries[b, row, 1], queries[b, row, 2], 0xFFFFFFFF
            for j in range(points.shape[1]):
                x, y, z = points[b, j, 0], points[b, j, 1], points[b, j, 2]
                for i in range(LANES):
                    dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                    best[i] = min(best[i], _key(dx * dx + dy * dy + dz * dz, j))
            for i in range(min(LANES, total - start)):
                found[b, start + i, 0] = best[i] & INDEX_BITS
    return found


@fast
def _nearest_of_few(queries: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    batch, _, size = columns.shape
    found, keys = np.empty((batch, queries.shape[1], count), np.int64), np.empty(size, np.uint32)
    for b in range(batch):
        xs, ys, zs = columns[b, 0], columns[b, 1], columns[b, 2]
        for q in range(queries.shape[1]):
            x, y, z = queries[b, q, 0], queries[b, q, 1], queries[b, q, 2]
            for i in range(size):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                keys[i] = _key(dx * dx + dy * dy + dz * dz, i)
            floor = np.uint32(0)
            for rank in range(count):
                # Keys below the floor wrap round to huge values, which leaves out those already taken.
                least = np.uint32(0xFFFFFFFF)
                for i in range(size):
                    least = min(least, np.uint32(keys[i] - floor))
                found[b, q, rank] = (least + floor) & INDEX_BITS
                floor = np.uint32(least + floor + 1)
    return found


@fast
def _farthest(columns: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    batch, _, size = columns.shape
    chosen, scores = np.empty((batch, count), np.int64), np.empty(size, np.float32)
    for b in range(batch):
        xs, ys, zs, weight = columns[b, 0], columns[b, 1], columns[b, 2], weights[b]
        scores[:] = weight * np.float32(1e12)
        for step in range(count):
            best = np.int32(0)
            for i in range(size):
                best = max(best, np.int32(_key(scores[i], i)))
            pick = chosen[b, step] = best & INDEX_BITS
            x, y, z = xs[pick], ys[pick], zs[pick]
            for i in range(size):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                scores[i] = min(scores[i], (dx * dx + dy * dy + dz * dz) * weight[i])
    return chosen


@fast
def fit_planes(cloud: np.ndarray, neighbours: np.ndarray, towards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    batch, total, count = neighbours.shape
    normals, roughness = np.empty((batch, total, 3), np.float32), np.empty((batch, total), np.float32)
    for b in range(batch):
        points = cloud[b]
        for q in range(total):
            mx = my = mz = xx = xy = xz = yy = yz = zz = 0.0
            for row in neighbours[b, q]:
                mx, my, mz = mx + points[row, 0], my + points[row, 1], mz + points[row, 2]
            for row in neighbours[b, q]:
                x, y, z = points[row, 0] - mx / count, points[row, 1] - my / count, points[row, 2] - mz / count
                xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
            scale = 1 / max(xx + yy + zz, 1e-12)
            xx, yy, zz = xx * scale + PLANE_THICKNESS, yy * scale + PLANE_THICKNESS, zz * scale + PLANE_THICKNESS
            xy, xz, yz = xy * scale, xz * scale, yz * scale
            a, d, f = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
            u, v, w = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
            x, y, z = float(towards[b, q, 0]), float(towards[b, q, 1]), float(towards[b, q, 2])
            for _ in range(PLANE_ROUNDS):
                x, y, z = a * x + u * y + v * z, u * x + d * y + w * z, v * x + w * y + f * z
            scale = 1 / max(np.sqrt(x * x + y * y + z * z), 1e-30)
            x, y, z = x * scale, y * scale, z * scale
            normals[b, q, 0], normals[b, q, 1], normals[b, q, 2] = x, y, z
            roughness[b, q] = xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z)
    return normals, roughness


@fast
def connected_components(links: np.ndarray) -> np.ndarray:
    """By union-find with path halving. The lower of two roots is kept, so a parent never follows its child."""
    parent = np.arange(len(links))
    for i in range(len(links)):
        for k in range(links.shape[1]):
            ours, theirs = _root(parent, i), _root(parent, links[i, k])
            parent[max(ours, theirs)] = min(ours, theirs)
    for i in range(len(links)):
        parent[i] = parent[parent[i]]
    return parent


@fast
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@fast
def gather_max(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    (batch, total, count), width = neighbours.shape, values.shape[2]
    peaks = np.empty((batch, total, width), np.float32)
    for b in range(batch):
        for q in range(total):
            for c in range(width):
                peaks[b, q, c] = values[b, np.uint64(neighbours[b, q, 0]), c]
            for k in range(1, count, 3):  # Three at a time, to store less often. The last may be read again.
                first, second = np.uint64(neighbours[b, q, k]), np.uint64(neighbours[b, q, min(k + 1, count - 1)])
                third = np.uint64(neighbours[b, q, min(k + 2, count - 1)])
                for c in range(width):
                    larger = max(values[b, second, c], values[b, third, c])
                    peaks[b, q, c] = max(max(peaks[b, q, c], values[b, first, c]), larger)
    return peaks


@fast
def cell_sums(values: np.ndarray, cell: np.ndarray, cells: int) -> np.ndarray:
    sums = np.zeros((len(values), cells, values.shape[2]), np.float32)
    for b in range(len(values)):
        for i in range(values.shape[1]):
            row = np.uint64(cell[b, i])
            for c in range(values.shape[2]):
                sums[b, row, c] += values[b, i, c]
    return sums


@fast
def _gather_argmax(values: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maxima, and the row that each came from."""
    (batch, total, count), width = neighbours.shape, values.shape[2]
    peaks = np.empty((batch, total, width), np.float32)
    sources = np.empty((batch, total, width), np.int32)
    peak, source = np.empty(width, np.float32), np.zeros(width, np.int32)
    for b in range(batch):
        for q in range(total):
            for c in range(width):
                peak[c] = -1e30
            for k in range(count):
                row = np.uint64(neighbours[b, q, k])
                for c in range(width):
                    value = values[b, row, c]
                    source[c] = np.int32(row) if value > peak[c] else source[c]
                    peak[c] = max(peak[c], value)
            for c in range(width):
                peaks[b, q, c] = peak[c]
                sources[b, q, c] = source[c]
    return peaks, sources


@fast
def _scatter(gradient: np.ndarray, sources: np.ndarray, size: int) -> np.ndarray:
    batch, total, width = gradient.shape
    summed = np.zeros((batch, size, width), np.float32)
    for b in range(batch):
        for q in range(total):
            for c in range(width):
                summed[b, np.uint32(sources[b, q, c]), c] += gradient[b, q, c]
    return summed
