"""The kernels in Triton. A small cloud sits whole in one program's registers."""

import os
import tempfile
from pathlib import Path

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...system.folders import is_writable, private_folder
from . import OFF_PLANE_COST, SMALL_CLOUD, index_bits
from .plain import fit_planes, gather_max

__all__ = ["farthest_points", "fit_planes", "gather_max", "nearest"]

_INDEX_BITS = tl.constexpr(index_bits(SMALL_CLOUD))
_DISTANCE_BITS = tl.constexpr(~index_bits(SMALL_CLOUD))
_OFF_PLANE_COST = tl.constexpr(OFF_PLANE_COST)
_TAKEN = tl.constexpr(0x7FFFFFFF)
ROWS, BLOCK = 16, 256  # queries in a program, and points that it reads at once


def find_writable_folders() -> None:
    """Triton compiles in a temporary folder and runs from its cache, and fails if it cannot write to either."""
    home = os.environ.get("TRITON_HOME") or "~"
    usual = os.environ.get("TRITON_CACHE_DIR") or os.path.expanduser(f"{home}/.triton/cache")  # noqa: PTH111 (Path's raises)
    if not is_writable(Path(usual)) and (fallback := private_folder()):
        os.environ["TRITON_CACHE_DIR"] = str(fallback / "triton")
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        if fallback := private_folder():
            os.environ["TMPDIR"] = str(fallback)  # The C compiler reads it too.


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    batch, size, _ = points.shape
    chosen = points.new_empty(batch, count, dtype=torch.int64)
    block = triton.next_power_of_2(size)
    warps = min(8, max(1, block // 256))
    with torch.cuda.device_of(points):  # Triton launches on the current device, wherever the tensors are.
        _farthest[(batch,)](points.contiguous(), weights.contiguous(), chosen, size, count, block, num_warps=warps)
    return chosen


def nearest(queries: Tensor, points: Tensor, count: int, patches: Tensor | None) -> Tensor:
    batch, total, _ = queries.shape
    size = points.shape[1]
    found = points.new_empty(batch, total, count, dtype=torch.int64)
    planes = points if patches is None else patches
    clouds = queries.contiguous(), points.contiguous(), planes.contiguous()
    constants = size, count, patches is not None, index_bits(size), ROWS, BLOCK
    with torch.cuda.device_of(points):
        _nearest[(triton.cdiv(total, ROWS), batch)](*clouds, found, total, *constants)
    return found


@triton.jit
def _load_xyz(cloud: tl.tensor, index: tl.tensor, inside: tl.tensor, step: tl.constexpr = 3):  # type: ignore[no-untyped-def]
    x = tl.load(cloud + index * step, inside, 0.0)
    y = tl.load(cloud + index * step + 1, inside, 0.0)
    z = tl.load(cloud + index * step + 2, inside, 0.0)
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
    queries: tl.tensor, points: tl.tensor, patches: tl.tensor, found: tl.tensor, total: tl.tensor,
    size: tl.constexpr, count: tl.constexpr, planar: tl.constexpr, mask: tl.constexpr, rows: tl.constexpr,
    block: tl.constexpr,
) -> None:  # fmt: skip
    item = tl.program_id(1)
    row = tl.program_id(0) * rows + tl.arange(0, rows)
    qx, qy, qz = _load_xyz(queries + item * total * 3, row, row < total)
    last = tl.full((rows,), -1, tl.int32)
    for rank in range(count):  # Each pass finds the least key above the last: sums cost less than keeping lists.
        least = tl.full((rows, block), _TAKEN, tl.int32)
        for start in range(0, size, block):
            index = start + tl.arange(0, block)
            inside = index < size
            x, y, z = _load_xyz(points + item * size * 3, index, inside)
            dx, dy, dz = qx[:, None] - x[None, :], qy[:, None] - y[None, :], qz[:, None] - z[None, :]
            costs = dx * dx + dy * dy + dz * dz
            if planar:
                nx, ny, nz = _load_xyz(patches + item * size * 4, index, inside, 4)
                weight = tl.load(patches + (item * size + index) * 4 + 3, inside, 0.0)
                off = dx * nx[None, :] + dy * ny[None, :] + dz * nz[None, :]
                costs = (costs + _OFF_PLANE_COST * off * off) * weight[None, :]
            keys = (costs.to(tl.int32, bitcast=True) & (-1 - mask)) | index[None, :]
            least = tl.minimum(least, tl.where(inside[None, :] & (keys > last[:, None]), keys, _TAKEN))
        last = tl.min(least, 1)
        tl.store(found + (item * total + row) * count + rank, tl.minimum(last & mask, size - 1), row < total)
