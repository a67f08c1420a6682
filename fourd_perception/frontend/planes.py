"""A camera's large planes, such as walls, floors and tables, by RANSAC."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..input_config import SurfaceSampling
from ..ops.dispatch import Array, with_cpu_kernel
from ..ops.jit import fast
from ..ops.neighbours import fit_planes, nearest

Tolerance = tuple[float, float, float]  # see `SurfaceSampling.plane_tolerance_m`
REJECTED = 1e4  # The offset of a plane that is not large. It puts the plane out of reach, and keeps the shapes fixed.
PARALLEL, FACING = 0.99, 0.7  # cosines between a plane's normal and those of its voters, and of its members
MAX_ROUGHNESS = 0.01  # of a point that proposes a plane


def large_planes(points: Array, settings: SurfaceSampling, min_width: float = 0.0) -> Array:
    """(B, N, 3) points -> (B, planes, 4) normals and offsets. Some points propose their tangent planes, and all vote.

    `min_width` is the standard deviation that a plane's voters must have in x and z, which are level in optical axes.
    """
    normals, roughness = fit_planes(points, nearest(points, points, 8), -points)
    stride, tolerance = points.shape[1] // settings.ransac_planes, settings.plane_tolerance_m
    return _vote(points, normals, roughness, stride, tolerance, settings.min_plane_area, min_width)  # type: ignore


def _tolerances(points: Tensor, tolerance: Tolerance) -> Tensor:
    """(B, N, 1) metres. Depth noise grows with the square of the range."""
    return (tolerance[0] + tolerance[1] * points.square().sum(-1, keepdim=True)).clamp_max(tolerance[2])


def _near(points: Tensor, planes: Tensor, tolerance: Tolerance) -> Tensor:
    """(B, N, planes) bool."""
    heights = (points[:, :, None] * planes[:, None, :, :3]).sum(-1) - planes[:, None, :, 3]
    return heights.abs() < _tolerances(points, tolerance)


def _cosines(normals: Tensor, planes: Tensor) -> Tensor:
    return (normals[:, :, None] * planes[:, None, :, :3]).sum(-1)


def _view_area(points: Tensor) -> Tensor:
    """(B,) the product of the points' two angular spreads: about 0.01 for a lone person, and 0.07 for a depth image."""
    rays = normalize(points, dim=-1)
    rays = rays - rays.mean(1, keepdim=True)
    spread = (rays[..., None] * rays[..., None, :]).mean(1)
    return ((spread.diagonal(0, 1, 2).sum(-1).square() - spread.square().sum((1, 2))) / 2).clamp_min(0).sqrt()


@fast
def _vote_on_cpu(
    points: np.ndarray, normals: np.ndarray, roughness: np.ndarray, stride: int, tolerance: Tolerance, min_area: float,
    min_width: float,
) -> np.ndarray:  # fmt: skip
    batch, size, _ = points.shape
    planes = np.empty((batch, -(-size // stride), 4), np.float32)
    columns, reach, rays = np.empty((6, size), np.float32), np.empty(size, np.float32), np.empty((3, size))
    for b in range(batch):
        for i in range(size):
            square = points[b, i, 0] ** 2 + points[b, i, 1] ** 2 + points[b, i, 2] ** 2
            reach[i] = min(tolerance[0] + tolerance[1] * square, tolerance[2])
            for axis in range(3):
                columns[axis, i], columns[3 + axis, i] = points[b, i, axis], normals[b, i, axis]
                rays[axis, i] = points[b, i, axis] / max(np.sqrt(square), 1e-12)
        trace = squares = 0.0
        for first in range(3):
            for second in range(3):
                both = one = other = 0.0
                for i in range(size):
                    both += rays[first, i] * rays[second, i]
                    one, other = one + rays[first, i], other + rays[second, i]
                covariance = both / size - one * other / size**2
                trace, squares = trace + covariance * (first == second), squares + covariance**2
        area = np.sqrt(max(trace**2 - squares, 0) / 2)

        for plane, seed in enumerate(range(0, size, stride)):
            nx, ny, nz = normals[b, seed, 0], normals[b, seed, 1], normals[b, seed, 2]
            offset = points[b, seed, 0] * nx + points[b, seed, 1] * ny + points[b, seed, 2] * nz
            votes = xs = zs = level_squares = np.float32(0)
            for i in range(size):
                x, y, z = columns[0, i], columns[1, i], columns[2, i]
                parallel = columns[3, i] * nx + columns[4, i] * ny + columns[5, i] * nz > np.float32(PARALLEL)
                vote = np.float32(parallel & (abs(x * nx + y * ny + z * nz - offset) < reach[i]))
                votes, xs, zs = votes + vote, xs + vote * x, zs + vote * z
                level_squares += vote * (x * x + z * z)
            wide = min_width == 0 or level_squares * votes - xs * xs - zs * zs > (min_width * votes) ** 2
            large = wide and votes / size * area > min_area and roughness[b, seed] < MAX_ROUGHNESS
            planes[b, plane, 0], planes[b, plane, 1], planes[b, plane, 2] = nx, ny, nz
            planes[b, plane, 3] = offset if large else REJECTED
    return planes


@with_cpu_kernel(_vote_on_cpu)
def _vote(
    points: Tensor, normals: Tensor, roughness: Tensor, stride: int, tolerance: Tolerance, min_area: float,
    min_width: float,
) -> Tensor:  # fmt: skip
    planes = torch.cat([normals, (points * normals).sum(-1, keepdim=True)], -1)[:, ::stride]
    votes = (_near(points, planes, tolerance) & (_cosines(normals, planes) > PARALLEL)).float()
    large = (votes.mean(1) * _view_area(points)[:, None] > min_area) & (roughness[:, ::stride] < MAX_ROUGHNESS)
    if min_width:
        level, shares = points[..., ::2], votes.mT / votes.sum(1).clamp_min(1)[..., None]
        large = large & ((shares @ level.square() - (shares @ level).square()).sum(-1) > min_width**2)
    return torch.cat([planes[..., :3], torch.where(large, planes[..., 3], REJECTED)[..., None]], -1)


@fast
def _near_planes_on_cpu(points: np.ndarray, planes: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    batch, size, _ = points.shape
    near, columns = np.zeros((batch, size), np.bool_), np.empty((4, size), np.float32)
    for b in range(batch):
        for i in range(size):
            x, y, z = points[b, i, 0], points[b, i, 1], points[b, i, 2]
            columns[0, i], columns[1, i], columns[2, i] = x, y, z
            columns[3, i] = min(tolerance[0] + tolerance[1] * (x * x + y * y + z * z), tolerance[2])
        for plane in range(planes.shape[1]):
            nx, ny, nz, offset = planes[b, plane, 0], planes[b, plane, 1], planes[b, plane, 2], planes[b, plane, 3]
            for i in range(size if offset != REJECTED else 0):
                near[b, i] |= abs(columns[0, i] * nx + columns[1, i] * ny + columns[2, i] * nz - offset) < columns[3, i]
    return near


@with_cpu_kernel(_near_planes_on_cpu)
def near_planes(points: Tensor, planes: Tensor, tolerance: Tolerance) -> Tensor:
    """(B, N) whether each point is within the tolerance of any plane."""
    return _near(points, planes, tolerance).any(-1)


@fast
def _plane_normals_on_cpu(points: np.ndarray, own: np.ndarray, planes: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    sums = np.empty_like(points)
    for b in range(len(points)):
        columns = np.ascontiguousarray(planes[b][planes[b, :, 3] != REJECTED].T)
        for i in range(points.shape[1]):
            x, y, z = points[b, i, 0], points[b, i, 1], points[b, i, 2]
            reach = np.float32(min(tolerance[0] + tolerance[1] * (x * x + y * y + z * z), tolerance[2]))
            sx = sy = sz = np.float32(0)
            for plane in range(columns.shape[1]):
                nx, ny, nz = columns[0, plane], columns[1, plane], columns[2, plane]
                facing = own[b, i, 0] * nx + own[b, i, 1] * ny + own[b, i, 2] * nz > np.float32(FACING)
                member = np.float32(facing & (abs(x * nx + y * ny + z * nz - columns[3, plane]) < reach))
                sx, sy, sz = sx + member * nx, sy + member * ny, sz + member * nz
            sums[b, i, 0], sums[b, i, 1], sums[b, i, 2] = sx, sy, sz
    return sums


@with_cpu_kernel(_plane_normals_on_cpu)
def plane_normals(points: Array, own: Array, planes: Array, tolerance: Tolerance) -> Array:
    """(B, N, 3) the summed normals of the planes that each point is part of; zero if there are none.

    A point that merely crosses a plane is no part of it, and its `own` normal tells that.
    """
    members = _near(points, planes, tolerance) & (_cosines(own, planes) > FACING)  # type: ignore
    return (members[..., None] * planes[:, None, :, :3]).sum(2)  # type: ignore
