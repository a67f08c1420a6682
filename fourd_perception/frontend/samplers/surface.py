"""The fixed-size sample that stands for a cloud: dense on shaped things, sparse on flat ones."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...ops.neighbours import farthest_points, fit_planes, gather, nearest

PROBES = 256
PLANE_GUESSES = 64
FLAT_WEIGHT = 0.02  # Walls, floors and tables are sampled a seventh as finely, each way, as all else.
LARGE_PLANE = 0.004  # in the unit of `view_area`


class Sample(NamedTuple):
    """Every prefix of a sample is a coarser sample."""

    indices: Tensor  # (S,) into the candidates
    surface: Tensor  # (S, 6) points and normals
    crowding: Tensor  # (S,) high where the sample is fine, so that such a point speaks only for what is close to it


def sample_surface(candidates: Tensor, count: int) -> Sample:
    """Choose `count` of the (C, 4) candidates. The last column is a weight, for those that are in focus."""
    cloud, boost = candidates[None, :, :3].contiguous(), candidates[:, 3]
    normals, offsets = large_planes(probes_of(cloud))
    flat = torch.baddbmm(-offsets, cloud, normals.mT).abs_().amin(-1) < _depth_noise(cloud)[..., 0]
    # Depth noise and the gaps between returns grow with range, so the nearer scene deserves the finer sample.
    weights = torch.where(flat, FLAT_WEIGHT, 1.0).maximum(boost) / cloud.square().sum(-1).clamp_min(0.01)
    indices = farthest_points(cloud, weights, count)
    points = gather(cloud, indices)
    own = fit_planes(cloud, nearest(points, cloud, 12), -points)[0]
    surface = torch.cat([points, _steadied(own, lies_on(points, own, normals, offsets), normals)], -1)[0]
    return Sample(indices[0], surface, _crowding(points, nearest(points, points, 5)))


def _steadied(own: Tensor, members: Tensor, planes: Tensor) -> Tensor:
    """The planes that a flat point lies on give it a far steadier normal than its few neighbours do."""
    return normalize(members.float() @ planes + 0.01 * own, dim=-1)


def scan_surface(candidates: Tensor) -> Sample:
    """All of the (C, 4) candidates that `sample_scan` chose. The last column marks the ground."""
    cloud, ground = candidates[None, :, :3].contiguous(), candidates[:, 3:] > 0
    surface, _, around = scan_normals(cloud, ground)
    return Sample(torch.arange(len(surface), device=cloud.device), surface, _crowding(cloud, around))


def scan_normals(cloud: Tensor, ground: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Points with normals, how far those can be trusted, and the neighbours."""
    up, around = torch.eye(3, device=cloud.device)[2], nearest(cloud, cloud, 10)
    normals, roughness = fit_planes(cloud, around, torch.where(ground, up, -cloud))
    misled = ground & (normals[0, :, 2:] < 0.95)  # by the foot of whatever stands there
    surface = torch.cat([cloud[0], torch.where(misled, up, normals[0])], -1)
    return surface, ~misled / (1 + (roughness[0, :, None] / 0.02).square()), around


def _crowding(points: Tensor, around: Tensor) -> Tensor:
    spacing = (gather(points, around[..., 1:5]) - points[:, :, None]).norm(dim=-1).mean(-1)[0]
    return (spacing + 1e-3).pow(-1.5)


def lies_on(points: Tensor, own_normals: Tensor, normals: Tensor, offsets: Tensor) -> Tensor:
    """(B, N, planes) whether each point is part of each plane, and does not merely cross it."""
    near = torch.baddbmm(-offsets, points, normals.mT).abs() < _depth_noise(points)
    return near & (own_normals @ normals.mT > 0.7)


def probes_of(candidates: Tensor) -> Tensor:
    return candidates[..., :: candidates.shape[-2] // PROBES, :]


def view_area(points: Tensor) -> Tensor:
    """How much of the view (..., N, 3) points fill, as the product of their two angular spreads in radians.

    A lone person makes about 0.01, and a whole depth image 0.07.
    """
    rays = normalize(points, dim=-1)
    rays = rays - rays.mean(-2, keepdim=True)
    spread = rays.mT @ rays / rays.shape[-2]
    return ((spread.diagonal(0, -2, -1).sum(-1).square() - spread.square().sum((-1, -2))) / 2).clamp_min(0).sqrt()


def large_planes(probes: Tensor, least_width: float = 0) -> tuple[Tensor, Tensor]:
    """Some probes propose their tangent planes, and all vote. A plane that loses is moved out of reach."""
    normals, roughness = fit_planes(probes, nearest(probes, probes, 8), -probes)
    every = probes.shape[1] // PLANE_GUESSES
    planes = normals[:, ::every].mT
    offsets = (probes * normals).sum(-1)[:, None, ::every]
    votes = ((probes @ planes - offsets).abs() < _depth_noise(probes)) & (normals @ planes > 0.99)
    large = (votes.float().mean(1) * view_area(probes)[:, None] > LARGE_PLANE) & (roughness[:, ::every] < 0.01)
    if least_width:  # as a standard deviation, level in optical axes
        level, shares = probes[..., ::2], votes.mT / votes.sum(1).clamp_min(1)[..., None]
        large &= (shares @ level.square() - (shares @ level).square()).sum(-1) > least_width**2
    return planes.mT, torch.where(large[:, None], offsets, 1e4)


def _depth_noise(points: Tensor) -> Tensor:
    return (0.004 + 0.006 * points.square().sum(-1, keepdim=True)).clamp_max(0.12)
