"""The kernels in Triton. `gpu.py` launches them."""

import triton
import triton.language as tl

from . import OFF_PLANE_COST, PLANE_ROUNDS, PLANE_THICKNESS, SMALL_CLOUD, index_bits

_INDEX_BITS = tl.constexpr(index_bits(SMALL_CLOUD))
_DISTANCE_BITS = tl.constexpr(~index_bits(SMALL_CLOUD))
_OFF_PLANE_COST = tl.constexpr(OFF_PLANE_COST)
_PLANE_ROUNDS, _PLANE_THICKNESS = tl.constexpr(PLANE_ROUNDS), tl.constexpr(PLANE_THICKNESS)
_TAKEN = tl.constexpr(0x7FFFFFFF)
EMPTY = 2**63 - 1  # a slot of the hash table
_EMPTY = tl.constexpr(EMPTY)
_ROW_BITS, _ROW_MASK = tl.constexpr(24), tl.constexpr(2**24 - 1)  # enough for the largest cloud
_GOLDEN_RATIO = tl.constexpr(0x9E3779B97F4A7C15 - 2**64)  # Knuth's multiplier, as a signed number


@triton.jit
def _load_xyz(cloud: tl.tensor, index: tl.tensor, inside: tl.tensor, step: tl.constexpr = 3):  # type: ignore[no-untyped-def]
    x = tl.load(cloud + index * step, inside, 0.0)
    y = tl.load(cloud + index * step + 1, inside, 0.0)
    z = tl.load(cloud + index * step + 2, inside, 0.0)
    return x, y, z


@triton.jit
def farthest_points(
    points: tl.tensor, weights: tl.tensor, chosen: tl.tensor, size: tl.constexpr, count: tl.constexpr,
    block: tl.constexpr,
) -> None:  # fmt: skip
    """The cloud sits whole in one program's registers, so a pick costs one reduction and one cached load."""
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
def nearest(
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
def nearest_in_blocks(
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


@triton.jit(do_not_specialize=["total", "size"])
def fit_planes(
    cloud: tl.tensor, neighbours: tl.tensor, towards: tl.tensor, normals: tl.tensor, roughness: tl.tensor,
    total: tl.tensor, size: tl.tensor, count: tl.constexpr, block: tl.constexpr,
) -> None:  # fmt: skip
    item, query = tl.program_id(1).to(tl.int64), tl.program_id(0) * block + tl.arange(0, block)
    points, row, real = cloud + item * size * 3, item * total + query, query < total
    sx, sy, sz, xx, xy, xz, yy, yz, zz = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    # Sums are taken about the first neighbour, so that their rounding is small beside the neighbourhood.
    ox, oy, oz = _load_xyz(points, tl.load(neighbours + row * count, real, 0), real)
    for k in tl.static_range(count):
        x, y, z = _load_xyz(points, tl.load(neighbours + row * count + k, real, 0), real)
        x, y, z = x - ox, y - oy, z - oz
        sx, sy, sz = sx + x, sy + y, sz + z
        xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
    xx, yy, zz = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
    xy, xz, yz = xy - sx * sy / count, xz - sx * sz / count, yz - sy * sz / count
    scale = 1 / tl.maximum(xx + yy + zz, 1e-12)
    xx, yy, zz = xx * scale + _PLANE_THICKNESS, yy * scale + _PLANE_THICKNESS, zz * scale + _PLANE_THICKNESS
    xy, xz, yz = xy * scale, xz * scale, yz * scale
    a, d, f = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy  # the adjugate
    u, v, w = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    x, y, z = _load_xyz(towards, row, real)
    for _ in tl.static_range(_PLANE_ROUNDS):  # Normalising in each round keeps single precision from underflowing.
        x, y, z = a * x + u * y + v * z, u * x + d * y + w * z, v * x + w * y + f * z
        scale = 1 / tl.maximum(tl.sqrt(x * x + y * y + z * z), 1e-30)
        x, y, z = x * scale, y * scale, z * scale
    tl.store(normals + row * 3, x, real)
    tl.store(normals + row * 3 + 1, y, real)
    tl.store(normals + row * 3 + 2, z, real)
    tl.store(roughness + row, xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z), real)


@triton.jit
def drop_repeats(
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
