"""`voxels.sample_scan` in PyTorch, with fixed shapes, for a GPU. Tests hold the two to the same rows.

Double precision stands wherever numba uses it, so that a point near a threshold falls on the same side.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...input_config import VoxelSampling
from ...ops.kernels.plain import morton_codes
from ...ops.neighbours import first_of_each
from .voxels import GROUND_CELLS, RANKS_IN_A_LEVEL

NO_POINT = 1e6  # the height of an empty cell


def sample_padded_scan(
    points: Tensor, rows: Tensor, size: Tensor, count: int, settings: VoxelSampling
) -> tuple[Tensor, Tensor]:
    """`count` rows among the first `size` of (N, 3) points, and which of them are ground.

    `rows` is `arange(N)`. If it were made here, a compiler would be free to multiply it in 32 bits.
    """
    real = rows < size
    x, y = (points[:, :2].double() / settings.ground_cell_m + GROUND_CELLS / 2).clamp(1, GROUND_CELLS - 2).long().T
    # The padding changes no cell. It is spread over them, as atomic updates of one cell would have to take turns.
    cells = torch.where(real, x * GROUND_CELLS + y, rows & (GROUND_CELLS**2 - 1))
    heights = torch.where(real, points[:, 2], NO_POINT)
    ground = _find_ground(heights, cells, settings.ground_slope * settings.ground_cell_m, settings.ground_band_m)
    levels = _voxel_levels(points, real, ground, settings)

    bonus = _cell_bonus(points, torch.where(real, rows, len(rows) - 1), cells, (levels >= 3) & ~ground, settings)
    worth = torch.where(levels > 0, (levels + bonus[cells]).double(), -3.0)
    dither = (rows * 0x9E3779B1 & 0xFFFFFFFF) * RANKS_IN_A_LEVEL >> 32
    ranks = ((settings.levels + 2 - worth) * RANKS_IN_A_LEVEL).long() + dither
    ranked = torch.where(real, ranks, 2**15 - 1).short().argsort(stable=True)
    coarsest, *shells = ranked[torch.arange(count, device=rows.device) % size].tensor_split([count // 16, count // 4])
    chosen = torch.cat([coarsest, *(shell[morton_codes(points[shell]).argsort(stable=True)] for shell in shells)])
    return chosen, ground[chosen]


def _find_ground(heights: Tensor, cells: Tensor, max_rise: float, band: float) -> Tensor:
    floor = lowest = heights.new_full((GROUND_CELLS**2,), NO_POINT).scatter_reduce(0, cells, heights, "amin")
    for step in [1, GROUND_CELLS] * 3:
        beside = floor[: -2 * step].minimum(floor[2 * step :]) + max_rise
        floor = floor.minimum(pad(beside, (step, step), value=NO_POINT))
    return heights.double() < lowest.minimum(floor + max_rise)[cells].double() + band


def _voxel_levels(points: Tensor, alive: Tensor, ground: Tensor, settings: VoxelSampling) -> Tensor:
    scaled = points.double() * torch.full_like(points[:1, :1], 1 / settings.finest_m)
    scaled = torch.where(ground[:, None], scaled * 0.5**settings.ground_levels, scaled)
    levels = torch.zeros_like(alive, dtype=torch.int32)
    for level in range(settings.levels):
        # It is rounded once, as by a fused multiply-add.
        x, y, z = ((scaled * 0.5**level + 2**14).float().long() & 0xFFFFF).T
        alive = first_of_each(torch.where(alive, ground.long() << 60 | x << 40 | y << 20 | z, -1))
        levels = levels + alive
    return levels


def _cell_bonus(points: Tensor, rows: Tensor, cells: Tensor, on_object: Tensor, settings: VoxelSampling) -> Tensor:
    """For each cell, the levels that its points gain for being on a small object, less those lost for being far."""
    first = points[rows.new_full((GROUND_CELLS**2,), len(rows) - 1).scatter_reduce(0, cells, rows, "amin")]
    far = (0.3 * (first[:, :2].square().sum(1).double().clamp_min(64) / 64).log2()).clamp_max(3)
    filled = points.new_zeros(GROUND_CELLS**2).index_add(0, cells, on_object.float())
    for step in 1, GROUND_CELLS:
        filled = filled + filled.roll(step) + filled.roll(-step)
    small = torch.where(filled > 0, (settings.small_object / filled.double()).log2().clamp(0, 1.5), 0)
    return (small - far).float()
