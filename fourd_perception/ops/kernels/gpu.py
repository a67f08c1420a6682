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
from .plain import Blocks, fit_planes, gather_max

__all__ = ["farthest_points", "first_of_each", "fit_planes", "gather_max", "nearest", "nearest_in_blocks"]

_INDEX_BITS = tl.constexpr(index_bits(SMALL_CLOUD))
_DISTANCE_BITS = tl.constexpr(~index_bits(SMALL_CLOUD))
_OFF_PLANE_COST = tl.constexpr(OFF_PLANE_COST)
_TAKEN = tl.constexpr(0x7FFFFFFF)
_EMPTY = tl.constexpr(2**63 - 1)
_ROW_BITS, _ROW_MASK = tl.constexpr(24), tl.constexpr(2**24 - 1)  # enough for the largest cloud
_GOLDEN_RATIO = tl.constexpr(0x9E3779B97F4A7C15 - 2**64)  # Knuth's multiplier, as a signed number
LANES = 256  # points that a search reads at once
MANY_QUERIES = 4096  # With fewer, each program takes fewer, so that there are enough programs to fill the GPU.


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
    warps = 1 if block <= 512 else min(8, block // 256)  # Each pick waits for the last, and one warp needs no barrier.
    with torch.cuda.device_of(points):  # Triton launches on the current device, wherever the tensors are.
        _farthest[(batch,)](points.contiguous(), weights.contiguous(), chosen, size, count, block, num_warps=warps)
    return chosen


def nearest(queries: Tensor, points: Tensor, count: int, patches: Tensor | None) -> Tensor:
    batch, total, _ = queries.shape
    size, rows = points.shape[1], 16 if batch * total >= MANY_QUERIES else 4
    found = points.new_empty(batch, total, count, dtype=torch.int64)
    clouds = queries.contiguous(), points.contiguous(), (points if patches is None else patches).contiguous()
    depth = triton.next_power_of_2(triton.cdiv(size, LANES))
    constants = size, count, patches is not None, index_bits(size), rows, LANES, depth
    with torch.cuda.device_of(points):
        _nearest[(triton.cdiv(total, rows), batch)](*clouds, found, total, *constants)
    return found


def nearest_in_blocks(queries: Tensor, rows: Tensor, blocks: Blocks, found: Tensor) -> None:
    (_, count, size), total, at_once = blocks.points.shape, len(queries), 4
    arguments = queries.contiguous(), rows.contiguous(), blocks.points.contiguous(), blocks.boxes.contiguous()
    constants = count, triton.next_power_of_2(count), size, index_bits(count * size), at_once
    with torch.cuda.device_of(queries):
        _nearest_in_blocks[(triton.cdiv(total, at_once),)](*arguments, found, total, *constants, num_warps=1)


def first_of_each(keys: Tensor) -> Tensor:
    first, slots = keys >= 0, 2 * triton.next_power_of_2(len(keys))
    table = keys.new_full((slots,), _EMPTY.value)
    with torch.cuda.device_of(keys):
        _drop_repeats[(triton.cdiv(len(keys), 128),)](keys.contiguous(), table, first, len(keys), slots, 128)
    return first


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


@triton.jit
def _key(cost: tl.tensor, index: tl.tensor, mask: tl.constexpr):  # type: ignore[no-untyped-def]
    return (cost.to(tl.int32, bitcast=True) & (_TAKEN - mask)) | index  # It is never negative, even for a NaN.


@triton.jit
def _keys_at(  # type: ignore[no-untyped-def]
    qx: tl.tensor, qy: tl.tensor, qz: tl.tensor, points: tl.tensor, patches: tl.tensor, index: tl.tensor,
    size: tl.constexpr, planar: tl.constexpr, mask: tl.constexpr,
):  # fmt: skip
    inside = index < size
    x, y, z = _load_xyz(points, index, inside)
    dx, dy, dz = qx - x, qy - y, qz - z
    costs = dx * dx + dy * dy + dz * dz
    if planar:
        nx, ny, nz = _load_xyz(patches, index, inside, 4)
        off = dx * nx + dy * ny + dz * nz
        costs = (costs + _OFF_PLANE_COST * off * off) * tl.load(patches + index * 4 + 3, inside, 0.0)
    return _key(costs, tl.where(inside, index, _TAKEN), mask)


@triton.jit(do_not_specialize=["total"])
def _nearest(
    queries: tl.tensor, points: tl.tensor, patches: tl.tensor, found: tl.tensor, total: tl.tensor,
    size: tl.constexpr, count: tl.constexpr, planar: tl.constexpr, mask: tl.constexpr, rows: tl.constexpr,
    lanes: tl.constexpr, depth: tl.constexpr,
) -> None:  # fmt: skip
    """Tournament selection. One pass finds each lane's nearest point, and each rank reads only its winner's lane again.

    A lane holds every `lanes`-th point, so at most `depth` of them.
    """
    item = tl.program_id(1)
    row, lane = tl.program_id(0) * rows + tl.arange(0, rows)[:, None], tl.arange(0, lanes)[None, :]
    qx, qy, qz = _load_xyz(queries + item * total * 3, row, row < total)
    cloud, planes = points + item * size * 3, patches + item * size * 4
    least = tl.full((rows, lanes), _TAKEN, tl.int32)
    for start in range(0, size, lanes):
        least = tl.minimum(least, _keys_at(qx, qy, qz, cloud, planes, start + lane, size, planar, mask))
    for rank in range(count):
        winner = tl.min(least, 1)[:, None]
        tl.store(found + (item * total + row) * count + rank, tl.minimum(winner & mask, size - 1), row < total)
        if count > 1:
            own = winner & (lanes - 1)
            keys = _keys_at(qx, qy, qz, cloud, planes, own + lanes * tl.arange(0, depth)[None, :], size, planar, mask)
            # Rounding may give the winner another key this time, so it is told by its index too.
            later = (keys > winner) & ((keys & mask) != (winner & mask))
            least = tl.where(lane == own, tl.min(tl.where(later, keys, _TAKEN), 1)[:, None], least)


@triton.jit
def _gap(query: tl.tensor, low: tl.tensor, high: tl.tensor, real: tl.tensor):  # type: ignore[no-untyped-def]
    """The squared distance to a box, along one axis."""
    gap = tl.maximum(tl.maximum(tl.load(low, real, 0.0) - query, query - tl.load(high, real, 0.0)), 0.0)
    return gap * gap


# `total` follows the sensor's point count, which must not cause another compilation.
@triton.jit(do_not_specialize=["total"])
def _nearest_in_blocks(
    queries: tl.tensor, rows: tl.tensor, points: tl.tensor, boxes: tl.tensor, found: tl.tensor, total: tl.tensor,
    count: tl.constexpr, padded: tl.constexpr, size: tl.constexpr, mask: tl.constexpr, at_once: tl.constexpr,
) -> None:  # fmt: skip
    """Best-first search. Each query visits the blocks by the least cost that their boxes allow, until none can win."""
    query, block = tl.program_id(0) * at_once + tl.arange(0, at_once)[:, None], tl.arange(0, padded)[None, :]
    qx, qy, qz = _load_xyz(queries, tl.minimum(query, total - 1), query >= 0)
    box, real = boxes + block, block < count
    gaps = _gap(qx, box, box + 3 * count, real) + _gap(qy, box + count, box + 4 * count, real)
    gaps += _gap(qz, box + 2 * count, box + 5 * count, real)
    bounds = _key(gaps * tl.load(box + 6 * count, real, 0.0), tl.where(real, block, _TAKEN), mask)
    best, closest, column = tl.full((at_once, 1), _TAKEN, tl.int32), tl.min(bounds, 1)[:, None], count * size
    while tl.max(((closest < _TAKEN) & (closest <= (best | mask))).to(tl.int32)) > 0:
        point = points + (closest & mask) * size + tl.arange(0, size)[None, :]
        dx, dy, dz = qx - tl.load(point), qy - tl.load(point + column), qz - tl.load(point + 2 * column)
        off = dx * tl.load(point + 3 * column) + dy * tl.load(point + 4 * column) + dz * tl.load(point + 5 * column)
        costs = (dx * dx + dy * dy + dz * dz + _OFF_PLANE_COST * off * off) * tl.load(point + 6 * column)
        keys = _key(costs, tl.load(point + 7 * column).to(tl.int32), mask)
        best = tl.minimum(best, tl.min(keys, 1)[:, None])
        # Every query uses up one block in each round, so they all run out together.
        bounds = tl.where(bounds == closest, _TAKEN, bounds)
        closest = tl.min(bounds, 1)[:, None]
    tl.store(found + tl.load(rows + query, query < total, 0), best & mask, query < total)


@triton.jit
def _drop_repeats(
    keys: tl.tensor, table: tl.tensor, first: tl.tensor, total: tl.constexpr, slots: tl.constexpr, block: tl.constexpr
) -> None:
    """Ordered linear probing (Shun and Blelloch), whose outcome is the same in whatever order the threads run.

    An entry is a mark of its key, and then its row. A slot keeps the least entry that comes, and the other moves on.
    """
    row = tl.program_id(0) * block + tl.arange(0, block)
    key = tl.load(keys + row, row < total, -1)
    mixed = key * _GOLDEN_RATIO
    mixed = (mixed ^ (mixed >> 32)) * _GOLDEN_RATIO
    slot, entry, moving = mixed >> 39, ((mixed << _ROW_BITS) & (_EMPTY >> 1)) | row, key >= 0
    while tl.max(moving.to(tl.int32), 0) > 0:
        held = tl.atomic_min(table + (slot & (slots - 1)), entry, moving, sem="relaxed")
        repeat = moving & ((held >> _ROW_BITS) == (entry >> _ROW_BITS))
        slot, entry = slot + 1, tl.maximum(held, entry)
        tl.store(first + (entry & _ROW_MASK), False, repeat)
        moving = moving & ~repeat & (held != _EMPTY)
