"""The kernels in numba. Loops are branch-free over contiguous rows, so that LLVM vectorises them."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from . import INDEX_BITS, OFF_PLANE_COST

compiled = njit(cache=True, nogil=True, fastmath=True)
TILE = 64


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    return torch.from_numpy(_farthest(_columns(points), weights.contiguous().numpy(), count))


def nearest(queries: Tensor, points: Tensor, count: int, normals: Tensor | None) -> Tensor:
    rows, columns = queries.contiguous().numpy(), _columns(points)
    if normals is None:
        return torch.from_numpy(_nearest(rows, columns, count))
    return torch.from_numpy(_nearest_surface(rows, columns, _columns(normals)))


def _columns(points: Tensor) -> np.ndarray:
    return np.ascontiguousarray(points.numpy().transpose(0, 2, 1))


@compiled
def _squared_distances(columns: np.ndarray, x: float, y: float, z: float, out: np.ndarray) -> None:
    for i in range(len(out)):
        dx, dy, dz = columns[0, i] - x, columns[1, i] - y, columns[2, i] - z
        out[i] = dx * dx + dy * dy + dz * dz


@compiled
def _key(bits: int, index: int) -> np.int32:
    return np.int32((bits & ~INDEX_BITS) | index)


@compiled
def _farthest(columns: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    batch, _, size = columns.shape
    chosen = np.empty((batch, count), np.int64)
    distances, scores = np.empty(size, np.float32), np.empty(size, np.float32)
    bits = scores.view(np.int32)
    for b in range(batch):
        cloud, weight = columns[b], weights[b]
        scores[:] = weight * np.float32(1e12)
        for step in range(count):
            best = np.int32(0)
            for i in range(size):
                best = max(best, _key(bits[i], i))
            pick = chosen[b, step] = best & INDEX_BITS
            _squared_distances(cloud, cloud[0, pick], cloud[1, pick], cloud[2, pick], distances)
            for i in range(size):
                scores[i] = min(scores[i], distances[i] * weight[i])
    return chosen


@compiled
def _nearest(queries: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    batch, _, size = columns.shape
    found = np.empty((batch, queries.shape[1], count), np.int64)
    distances = np.empty(size, np.float32)
    bits, keys = distances.view(np.int32), np.empty(size, np.uint32)
    for b in range(batch):
        cloud = columns[b]
        for q in range(queries.shape[1]):
            _squared_distances(cloud, queries[b, q, 0], queries[b, q, 1], queries[b, q, 2], distances)
            for i in range(size):
                keys[i] = _key(bits[i], i)
            floor = np.uint32(0)
            for rank in range(count):
                # Keys below the floor wrap round to huge values, which leaves out those already taken.
                least = np.uint32(0xFFFFFFFF)
                for i in range(size):
                    least = min(least, np.uint32(keys[i] - floor))
                found[b, q, rank] = (least + floor) & INDEX_BITS
                floor = np.uint32(least + floor + 1)
    return found


@compiled
def _offer(
    tile: np.ndarray, cloud: np.ndarray, normals: np.ndarray, index: int, costs: np.ndarray, owners: np.ndarray
) -> None:
    x, y, z = cloud[0, index], cloud[1, index], cloud[2, index]
    nx, ny, nz = normals[0, index], normals[1, index], normals[2, index]
    for i in range(len(costs)):
        dx, dy, dz = tile[0, i] - x, tile[1, i] - y, tile[2, i] - z
        off = dx * nx + dy * ny + dz * nz
        cost = dx * dx + dy * dy + dz * dz + np.float32(OFF_PLANE_COST) * off * off
        owners[i] = np.int32(index) if cost < costs[i] else owners[i]
        costs[i] = min(cost, costs[i])


@compiled
def _nearest_surface(queries: np.ndarray, columns: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Sensors send neighbours one after another, so a tile of queries can skip most points. The result is exact."""
    batch, total, _ = queries.shape
    found = np.empty((batch, total, 1), np.int64)
    tile, costs, owners = np.empty((3, TILE), np.float32), np.empty(TILE, np.float32), np.zeros(TILE, np.int32)
    distances = np.empty(columns.shape[2], np.float32)
    bits = distances.view(np.int32)
    for b in range(batch):
        cloud, normal = columns[b], normals[b]
        for start in range(0, total, TILE):
            for i in range(TILE):
                for axis in range(3):
                    tile[axis, i] = queries[b, min(start + i, total - 1), axis]
            x, y, z = tile[0, TILE // 2], tile[1, TILE // 2], tile[2, TILE // 2]
            _squared_distances(tile, x, y, z, costs)
            radius = np.sqrt(costs.max())
            _squared_distances(cloud, x, y, z, distances)
            closest = np.int32(0x7FFFFFFF)
            for i in range(len(bits)):
                closest = min(closest, _key(bits[i], i))
            costs[:] = 1e30
            _offer(tile, cloud, normal, closest & INDEX_BITS, costs, owners)
            reach = (radius + np.sqrt(costs.max())) ** 2
            for i in range(len(distances)):
                if distances[i] <= reach:
                    _offer(tile, cloud, normal, i, costs, owners)
            for i in range(min(TILE, total - start)):
                found[b, start + i, 0] = owners[i]
    return found
