"""The kernels in Triton. A whole cloud sits in one program's registers, so no loop touches memory twice."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import INDEX_BITS, OFF_PLANE_COST

_INDEX_BITS = tl.constexpr(INDEX_BITS)
_DISTANCE_BITS = tl.constexpr(~INDEX_BITS)
_OFF_PLANE_COST = tl.constexpr(OFF_PLANE_COST)
_TAKEN = tl.constexpr(0x7FFFFFFF)
PAIRS_PER_PROGRAM = 4096


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    batch, size, _ = points.shape
    chosen = points.new_empty(batch, count, dtype=torch.int64)
    block = triton.next_power_of_2(size)
    warps = min(8, max(1, block // 256))
    _farthest[(batch,)](points.contiguous(), weights.contiguous(), chosen, size, count, block, num_warps=warps)
    return chosen


def nearest(queries: Tensor, points: Tensor, count: int, normals: Tensor | None) -> Tensor:
    batch, total, _ = queries.shape
    size = points.shape[1]
    found = points.new_empty(batch, total, count, dtype=torch.int64)
    block = triton.next_power_of_2(size)
    rows = min(32, PAIRS_PER_PROGRAM // block)
    planes = points if normals is None else normals
    clouds = queries.contiguous(), points.contiguous(), planes.contiguous()
    _nearest[(triton.cdiv(total, rows), batch)](*clouds, found, total, size, count, normals is not None, rows, block)
    return found


@triton.jit
def _load_xyz(cloud: tl.tensor, index: tl.tensor, inside: tl.tensor):  # type: ignore[no-untyped-def]
    x = tl.load(cloud + index * 3, inside, 0.0)
    y = tl.load(cloud + index * 3 + 1, inside, 0.0)
    z = tl.load(cloud + index * 3 + 2, inside, 0.0)
    return x, y, z


@triton.jit
def _farthest(
    points: tl.tensor, weights: tl.tensor, chosen: tl.tensor, size: tl.constexpr, count: tl.constexpr,
    block: tl.constexpr,
) -> None:  # fmt: skip
    item = tl.program_id(0)
    cloud = points + item * size * 3
    index = tl.arange(0, block)
    inside = index < size
    x, y, z = _load_xyz(cloud, index, inside)
    weight = tl.load(weights + item * size + index, inside, 0.0)
    scores = weight * 1e12
    for step in range(count):
        keys = (scores.to(tl.int32, bitcast=True) & _DISTANCE_BITS) | index
        pick = tl.max(tl.where(inside, keys, 0), 0) & _INDEX_BITS
        tl.store(chosen + item * count + step, pick)
        dx = x - tl.load(cloud + pick * 3)
        dy = y - tl.load(cloud + pick * 3 + 1)
        dz = z - tl.load(cloud + pick * 3 + 2)
        scores = tl.minimum(scores, (dx * dx + dy * dy + dz * dz) * weight)


# `total` follows the sensor's point count, which must not cause another compilation.
@triton.jit(do_not_specialize=["total"])
def _nearest(
    queries: tl.tensor, points: tl.tensor, normals: tl.tensor, found: tl.tensor, total: tl.tensor,
    size: tl.constexpr, count: tl.constexpr, planar: tl.constexpr, rows: tl.constexpr, block: tl.constexpr,
) -> None:  # fmt: skip
    item = tl.program_id(1)
    row = tl.program_id(0) * rows + tl.arange(0, rows)
    index = tl.arange(0, block)
    inside = index < size
    qx, qy, qz = _load_xyz(queries + item * total * 3, row, row < total)
    x, y, z = _load_xyz(points + item * size * 3, index, inside)
    dx, dy, dz = qx[:, None] - x[None, :], qy[:, None] - y[None, :], qz[:, None] - z[None, :]
    costs = dx * dx + dy * dy + dz * dz
    if planar:
        nx, ny, nz = _load_xyz(normals + item * size * 3, index, inside)
        off = dx * nx[None, :] + dy * ny[None, :] + dz * nz[None, :]
        costs += _OFF_PLANE_COST * off * off
    keys = (costs.to(tl.int32, bitcast=True) & _DISTANCE_BITS) | index[None, :]
    keys = tl.where(inside[None, :], keys, _TAKEN)
    for rank in range(count):
        least = tl.min(keys, 1)
        tl.store(found + (item * total + row) * count + rank, least & _INDEX_BITS, row < total)
        keys = tl.where(keys == least[:, None], _TAKEN, keys)
