"""What the scan backbone is told of each point: shape, height, and change since earlier scans. Lengths are metres."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..ops.neighbours import fit_planes, gather, gather_max, nearest

SHAPE_FEATURES, HEIGHT_FEATURES, CHANGE_FEATURES = 6, 6, 8
COLUMN, COLUMNS = 0.5, 240  # The grid wraps around, far out.


def shape(points: Tensor, around: Tensor, spacing: float) -> Tensor:
    """How level, rough, wide and tall each neighbourhood is."""
    normals, roughness = fit_planes(points, around, torch.ones_like(points))
    reach = gather_max(pad(torch.cat([points, -points], -1), (0, 2)), around)
    x, y, z = ((reach[..., :3] + reach[..., 3:6]) / spacing).unbind(-1)
    above = (reach[..., 2] - points[..., 2]) / spacing
    sizes = (size.log1p() - 1 for size in (torch.hypot(x, y), z, above))
    return torch.stack([2 * normals[..., 2].abs() - 1, 6 * roughness.sqrt() - 1, *sizes, z / (x + y + z + 1e-3)], -1)


def heights(points: Tensor) -> Tensor:
    """Each point's distance from the bottom and the top of the columns around it, 0.5, 1.5 and 4.5 m wide."""
    x, y = ((points[..., :2] / COLUMN).floor().long() + COLUMNS // 2).remainder(COLUMNS).unbind(-1)
    signed = torch.stack([points[..., 2], -points[..., 2]], 1)
    cells = (x * COLUMNS + y)[:, None].expand_as(signed)
    fine = signed.new_full((len(points), 2, COLUMNS**2), -1e3).scatter_reduce_(2, cells, signed, "amax")
    middle = _dilate(fine.unflatten(2, (COLUMNS, COLUMNS)), 1)
    wide = _dilate(middle, 3)
    ends = [grid.flatten(2).gather(2, cells) for grid in (fine, middle, wide)]
    return (torch.cat([end - signed for end in ends], 1).mT.clamp(0, 8) + 0.05).log() / 2 + 0.3


def _dilate(grid: Tensor, step: int) -> Tensor:
    grid = grid.maximum(grid.roll(step, -1)).maximum(grid.roll(-step, -1))
    return grid.maximum(grid.roll(step, -2)).maximum(grid.roll(-step, -2))


def change(surfaces: Tensor, ages: Tensor) -> tuple[Tensor, Tensor]:
    """(F, 1 + lags, S, 6) -> what has come and gone near each point since each earlier scan, and a rough velocity."""
    points, normals = surfaces[:, 0, :, :3].contiguous(), surfaces[:, 0, :, 3:]
    features, flows = [], []
    for earlier, age in zip(surfaces[:, 1:].unbind(1), ages[:, 1:].unbind(1), strict=True):
        before = earlier[..., :3].contiguous()
        match = gather(earlier, nearest(points, before)[..., 0])
        offsets = points - match[..., :3]
        across = _dot(offsets, match[..., 3:])
        # A surface that has gone is news to the point that is now nearest to it.
        heir = nearest(before, points)[..., 0]
        left = before - gather(points, heir)
        gone = torch.zeros_like(across).scatter_reduce_(1, heir, _dot(left, left), "amax").sqrt()
        lengths = [_dot(offsets, offsets).sqrt(), gone, across, _dot(offsets, normals), *offsets[..., :2].unbind(-1)]
        usual = 0.6, 0.6, 0.2, 0.2, 0.9, 0.9
        features += [3 * length / (half + length.abs()) for half, length in zip(usual, lengths, strict=True)]
        features += [_dot(normals, match[..., 3:]).abs(), (4 * age[:, None]).clamp_max(2).expand_as(across)]
        flows.append(across.clamp(-1, 1)[..., None] * match[..., 3:] / age[:, None, None].clamp_min(0.01))
    return torch.stack(features, -1), flows[0]


def _dot(first: Tensor, second: Tensor) -> Tensor:
    product = first * second
    return product[..., 0] + product[..., 1] + product[..., 2]  # several times quicker on a CPU than `sum`
