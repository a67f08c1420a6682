"""The kernels in numba. Loops are branch-free over contiguous rows, so that LLVM vectorises them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..jit import fast
from . import PLANE_ROUNDS, PLANE_THICKNESS, SMALL_CLOUD, cpu_search, index_bits

INDEX_BITS = index_bits(SMALL_CLOUD)
FEW_POINTS = 768  # Up to here, trying every point is quicker than sorting them.


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    return torch.from_numpy(_farthest(_array(points.mT), _array(weights), count))


def nearest(queries: Tensor, points: Tensor, count: int, patches: Tensor | None) -> Tensor:
    return torch.from_numpy(
        _nearest(_array(queries), _array(points), count, None if patches is None else _array(patches))
    )


def nearest_rows(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each of the (Q, 3) queries, the row of the nearest of the (N, 3) points. Both are float32 arrays."""
    return _nearest(np.ascontiguousarray(queries)[None], np.ascontiguousarray(points)[None], 1, None)[0, :, 0]


def _nearest(queries: np.ndarray, points: np.ndarray, count: int, patches: np.ndarray | None) -> np.ndarray:
    if patches is None and points.shape[1] <= FEW_POINTS:
        return _nearest_of_few(queries, np.ascontiguousarray(points.transpose(0, 2, 1)), count)
    planes = np.empty((len(points), 0, 4), np.float32) if patches is None else patches
    return cpu_search.nearest(queries, points, planes, count, index_bits(points.shape[1]))


def fit_planes(cloud: Tensor, around: Tensor, towards: Tensor) -> tuple[Tensor, Tensor]:
    normals, roughness = _fit_planes(_array(cloud), _array(around), _array(towards))
    return torch.from_numpy(normals), torch.from_numpy(roughness)


def gather_max(values: Tensor, around: Tensor) -> Tensor:
    if values.requires_grad:
        return _GatherMax.apply(values, around)
    return torch.from_numpy(_gather_max(_array(values), _array(around), False)[0])


class _GatherMax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, around: Tensor) -> Tensor:
        peaks, context.sources = _gather_max(_array(values.detach()), _array(around), True)
        context.size = values.shape[1]
        return torch.from_numpy(peaks)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return torch.from_numpy(_scatter(_array(gradient), context.sources, context.size)), None


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy())


@fast
def _key(score: float, index: int) -> np.uint32:
    return np.uint32((np.float32(score).view(np.int32) & ~INDEX_BITS) | index)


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
def _fit_planes(cloud: np.ndarray, around: np.ndarray, towards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    batch, total, count = around.shape
    normals, roughness = np.empty((batch, total, 3), np.float32), np.empty((batch, total), np.float32)
    for b in range(batch):
        points = cloud[b]
        for q in range(total):
            mx = my = mz = xx = xy = xz = yy = yz = zz = 0.0
            for row in around[b, q]:
                mx, my, mz = mx + points[row, 0], my + points[row, 1], mz + points[row, 2]
            for row in around[b, q]:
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
def _gather_max(values: np.ndarray, around: np.ndarray, traced: bool) -> tuple[np.ndarray, np.ndarray]:
    (batch, total, count), width = around.shape, values.shape[2]
    peaks = np.empty((batch, total, width), np.float32)
    sources = np.empty((batch, total if traced else 0, width), np.int32)
    peak, source = np.empty(width, np.float32), np.zeros(width, np.int32)
    for b in range(batch):
        for q in range(total):
            for c in range(width):
                peak[c] = -1e30
            for k in range(count):
                row = np.uint64(around[b, q, k])
                for c in range(width):
                    value = values[b, row, c]
                    source[c] = np.int32(row) if value > peak[c] else source[c]
                    peak[c] = max(peak[c], value)
            for c in range(width):
                peaks[b, q, c] = peak[c]
            for c in range(width if traced else 0):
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
