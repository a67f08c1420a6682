"""The kernels for a GPU: how each of the Triton programs is launched."""

import os
import tempfile
from pathlib import Path

import torch
import triton
from torch import Tensor

from ...system.folders import is_writable, private_folder
from . import gpu_programs as programs
from . import index_bits
from .plain import Blocks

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
        programs.farthest_points[(batch,)](
            points.contiguous(), weights.contiguous(), chosen, size, count, block, num_warps=warps
        )
    return chosen


def nearest(queries: Tensor, points: Tensor, count: int, patches: Tensor | None) -> Tensor:
    batch, total, _ = queries.shape
    size, rows = points.shape[1], 16 if batch * total >= MANY_QUERIES else 4
    found = points.new_empty(batch, total, count, dtype=torch.int64)
    clouds = queries.contiguous(), points.contiguous(), (points if patches is None else patches).contiguous()
    depth = triton.next_power_of_2(triton.cdiv(size, LANES))
    constants = size, count, patches is not None, index_bits(size), rows, LANES, depth
    with torch.cuda.device_of(points):
        programs.nearest[(triton.cdiv(total, rows), batch)](*clouds, found, total, *constants)
    return found


def nearest_in_blocks(queries: Tensor, rows: Tensor, blocks: Blocks, found: Tensor) -> None:
    (_, count, size), total, at_once = blocks.points.shape, len(queries), 4
    arguments = queries.contiguous(), rows.contiguous(), blocks.points.contiguous(), blocks.boxes.contiguous()
    constants = count, triton.next_power_of_2(count), size, index_bits(count * size), at_once
    with torch.cuda.device_of(queries):
        programs.nearest_in_blocks[(triton.cdiv(total, at_once),)](*arguments, found, total, *constants, num_warps=1)


def fit_planes(cloud: Tensor, neighbours: Tensor, towards: Tensor) -> tuple[Tensor, Tensor]:
    batch, total, count = neighbours.shape
    normals, roughness = cloud.new_empty(batch, total, 3), cloud.new_empty(batch, total)
    arguments = cloud.contiguous(), neighbours.contiguous(), towards.contiguous(), normals, roughness
    with torch.cuda.device_of(cloud):
        programs.fit_planes[(triton.cdiv(total, 128), batch)](*arguments, total, cloud.shape[1], count, 128)
    return normals, roughness


def first_of_each(keys: Tensor) -> Tensor:
    first, slots = keys >= 0, 2 * triton.next_power_of_2(len(keys))
    table = keys.new_full((slots,), programs.EMPTY)
    with torch.cuda.device_of(keys):
        programs.drop_repeats[(triton.cdiv(len(keys), 128),)](keys.contiguous(), table, first, len(keys), slots, 128)
    return first
