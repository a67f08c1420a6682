"""What the backbone `scan` is told of each point: shape, height, and change since earlier scans. Lengths are metres."""

import numpy as np
import torch
from torch import Tensor

from ..ops.dispatch import with_cpu_kernel
from ..ops.jit import fast
from ..ops.neighbours import fit_planes, gather, nearest

SHAPE_FEATURES, HEIGHT_FEATURES, CHANGE_FEATURES = 6, 6, 8
COLUMNS = 240  # along each side of the height grid, which wraps around, far out
USUAL_CHANGES = 0.6, 0.6, 0.2, 0.2, 0.9, 0.9  # the length at which each change feature reaches half its limit


def shape_features(points: Tensor, neighbours: Tensor, spacing: float) -> Tensor:
    """(F, N, 6): how level, rough, wide and tall each neighbourhood is."""
    normals, roughness = fit_planes(points, neighbours, torch.ones_like(points))
    width, height, above, tallness = _extents(points, neighbours, spacing).unbind(1)
    sizes = (size.log1p() - 1 for size in (width, height, above))
    return torch.stack([2 * normals[..., 2].abs() - 1, 6 * roughness.sqrt() - 1, *sizes, tallness], -1)


@fast
def _extents_on_cpu(points: np.ndarray, neighbours: np.ndarray, spacing: float) -> np.ndarray:
    extents, scale = np.empty((len(points), 4, points.shape[1]), np.float32), np.float32(1 / spacing)
    for b in range(len(points)):
        for i in range(points.shape[1]):
            x0 = y0 = z0 = np.float32(1e30)
            x1 = y1 = z1 = np.float32(-1e30)
            for k in range(neighbours.shape[2]):
                j = np.uint64(neighbours[b, i, k])
                x, y, z = points[b, j, 0], points[b, j, 1], points[b, j, 2]
                x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
            x, y, z = (x1 - x0) * scale, (y1 - y0) * scale, (z1 - z0) * scale
            extents[b, 0, i], extents[b, 1, i] = np.sqrt(x * x + y * y), z
            extents[b, 2, i], extents[b, 3, i] = (z1 - points[b, i, 2]) * scale, z / (x + y + z + np.float32(1e-3))
    return extents


@with_cpu_kernel(_extents_on_cpu)
def _extents(points: Tensor, neighbours: Tensor, spacing: float) -> Tensor:
    """(F, 4, N) of each neighbourhood's box: width, height, height above the point, and the height's share of all."""
    patch = gather(points, neighbours)
    x, y, z = ((patch.amax(2) - patch.amin(2)) / spacing).unbind(-1)
    above = (patch[..., 2].amax(2) - points[..., 2]) / spacing
    return torch.stack([torch.hypot(x, y), z, above, z / (x + y + z + 1e-3)], 1)


def height_features(points: Tensor, column: float) -> Tensor:
    """(F, N, 6) each point's distance from the top and bottom of the squares around it: 1, 3 and 9 columns wide."""
    x, y = ((points[..., :2] / column).floor().long() + COLUMNS // 2).remainder(COLUMNS).unbind(-1)
    signed = torch.stack([points[..., 2], -points[..., 2]], 1)
    cells = (x * COLUMNS + y)[:, None].expand_as(signed)
    fine = signed.new_full((len(points), 2, COLUMNS**2), -1e3).scatter_reduce_(2, cells, signed, "amax")
    middle = _dilate(fine.unflatten(2, (COLUMNS, COLUMNS)), 1)
    wide = _dilate(middle, 3)
    ends = [grid.flatten(2).gather(2, cells) for grid in (fine, middle, wide)]
    return ((torch.cat([end - signed for end in ends], 1).clamp(0, 8) + 0.05).log() / 2 + 0.3).mT


def _dilate(grid: Tensor, step: int) -> Tensor:
    grid = grid.maximum(grid.roll(step, -1)).maximum(grid.roll(-step, -1))
    return grid.maximum(grid.roll(step, -2)).maximum(grid.roll(-step, -2))


def change_features(surfaces: Tensor, ages: Tensor) -> Tensor:
    """(F, 1 + lags, S, 6) -> (F, S, 3 + 8 lags): a rough velocity, then what has come and gone since each scan."""
    points, *earlier = (surface[..., :3].contiguous() for surface in surfaces.unbind(1))
    matches = torch.stack([nearest(points, before)[..., 0] for before in earlier], 1)
    heirs = torch.stack([nearest(before, points)[..., 0] for before in earlier], 1)
    return _changes(surfaces, ages, matches, heirs)


@fast
def _changes_on_cpu(surfaces: np.ndarray, ages: np.ndarray, matches: np.ndarray, heirs: np.ndarray) -> np.ndarray:
    batch, lags, size = matches.shape
    features, gone = np.empty((batch, size, 3 + CHANGE_FEATURES * lags), np.float32), np.empty(size, np.float32)
    for b in range(batch):
        for lag in range(lags):
            now, before, age = surfaces[b, 0], surfaces[b, 1 + lag], ages[b, 1 + lag]
            gone[:] = 0
            for i in range(size):
                j = heirs[b, lag, i]
                x, y, z = before[i, 0] - now[j, 0], before[i, 1] - now[j, 1], before[i, 2] - now[j, 2]
                gone[j] = max(gone[j], x * x + y * y + z * z)
            for i in range(size):
                j, first = matches[b, lag, i], 3 + CHANGE_FEATURES * lag
                x, y, z = now[i, 0] - before[j, 0], now[i, 1] - before[j, 1], now[i, 2] - before[j, 2]
                nx, ny, nz = before[j, 3], before[j, 4], before[j, 5]
                across, own = x * nx + y * ny + z * nz, x * now[i, 3] + y * now[i, 4] + z * now[i, 5]
                lengths = np.sqrt(x * x + y * y + z * z), np.sqrt(gone[i]), across, own, x, y
                for k in range(6):
                    features[b, i, first + k] = (
                        np.float32(3) * lengths[k] / (np.float32(USUAL_CHANGES[k]) + abs(lengths[k]))
                    )
                features[b, i, first + 6] = abs(now[i, 3] * nx + now[i, 4] * ny + now[i, 5] * nz)
                features[b, i, first + 7] = min(4 * age, 2)
                if lag == 0:
                    speed = min(max(across, -1), 1) / max(age, 0.01)
                    features[b, i, 0], features[b, i, 1], features[b, i, 2] = speed * nx, speed * ny, speed * nz
    return features


@with_cpu_kernel(_changes_on_cpu)
def _changes(surfaces: Tensor, ages: Tensor, matches: Tensor, heirs: Tensor) -> Tensor:
    """`matches` (F, lags, S) are each point's nearest in the earlier scans, and `heirs` their points' nearest now."""
    points, normals = surfaces[:, 0].split(3, -1)
    features = []
    for lag, age in enumerate(ages[:, 1:, None].unbind(1)):
        earlier = surfaces[:, 1 + lag]
        match = gather(earlier, matches[:, lag])
        offsets = points - match[..., :3]
        across = (offsets * match[..., 3:]).sum(-1)
        if lag == 0:
            features += ((across.clamp(-1, 1) / age.clamp_min(0.01))[..., None] * match[..., 3:]).unbind(-1)
        # A surface that has gone is reported to the point that is now nearest to it.
        left = (earlier[..., :3] - gather(points, heirs[:, lag])).norm(dim=-1)
        gone = torch.zeros_like(across).scatter_reduce_(1, heirs[:, lag], left, "amax")
        lengths = offsets.norm(dim=-1), gone, across, (offsets * normals).sum(-1), offsets[..., 0], offsets[..., 1]
        features += [3 * length / (usual + length.abs()) for usual, length in zip(USUAL_CHANGES, lengths, strict=True)]
        features += [(normals * match[..., 3:]).sum(-1).abs(), (4 * age).clamp_max(2).expand_as(across)]
    return torch.stack(features, -1)
