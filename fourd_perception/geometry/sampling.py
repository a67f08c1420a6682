"""The fixed-size sample that stands for a cloud: dense on shaped things, sparse on flat ones."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .neighbours import farthest_points, gather, nearest

PROBES = 256
PLANE_GUESSES = 64
FLAT_WEIGHT = 0.02  # Walls, floors and tables are sampled a seventh as finely, each way, as all else.
LARGE_PLANE = 0.004  # in the unit of `view_area`


class Sample(NamedTuple):
    """Every prefix of a sample is a coarser sample."""

    indices: Tensor  # (S,) into the candidates
    surface: Tensor  # (S, 6) points and normals
    flat: Tensor  # (S,) whether the point lies on a large plane


def sample_surface(candidates: Tensor, count: int) -> Sample:
    """Choose `count` of the (C, 3) candidates."""
    cloud = candidates[None]
    normals, offsets = _large_planes(probes_of(cloud))
    flat = torch.baddbmm(-offsets, cloud, normals.mT).abs_().amin(-1) < _depth_noise(cloud)[..., 0]
    # Depth noise and the gaps between returns grow with range, so the nearer scene deserves the finer sample.
    weights = torch.where(flat, FLAT_WEIGHT, 1.0) / cloud.square().sum(-1).clamp_min(0.01)
    indices = farthest_points(cloud, weights, count)
    points = gather(cloud, indices)
    flat = flat[0, indices[0]]
    # The planes that a flat point lies on give it a far steadier normal than its few neighbours do.
    own = fit_planes(points, cloud, 12)[0]
    lies_on = (torch.baddbmm(-offsets, points, normals.mT).abs() < _depth_noise(points)) & (own @ normals.mT > 0.7)
    return Sample(
        indices[0], torch.cat([points, normalize(lies_on.float() @ normals + 0.01 * own, dim=-1)], -1)[0], flat
    )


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


def _large_planes(probes: Tensor) -> tuple[Tensor, Tensor]:
    """Some probes propose their tangent planes, and all vote. A plane that loses is moved out of reach."""
    normals, roughness = fit_planes(probes, probes, 8)
    every = probes.shape[1] // PLANE_GUESSES
    planes = normals[:, ::every].mT
    offsets = (probes * normals).sum(-1)[:, None, ::every]
    votes = ((probes @ planes - offsets).abs() < _depth_noise(probes)) & (normals @ planes > 0.99)
    large = (votes.float().mean(1) * view_area(probes)[:, None] > LARGE_PLANE) & (roughness[:, ::every] < 0.01)
    return planes.mT, torch.where(large[:, None], offsets, 1e4)


def _depth_noise(points: Tensor) -> Tensor:
    return (0.004 + 0.006 * points.square().sum(-1, keepdim=True)).clamp_max(0.12)


def fit_planes(points: Tensor, cloud: Tensor, neighbours: int) -> tuple[Tensor, Tensor]:
    """Normals that face the sensor, and the share of each neighbourhood's variance that lies along them."""
    patch = gather(cloud, nearest(points, cloud, neighbours))
    patch = patch - patch.mean(2, keepdim=True)
    spread = patch.mT @ patch
    spread = spread / spread.diagonal(0, -2, -1).sum(-1).clamp_min(1e-12)[..., None, None]
    spread = spread + 1e-3 * torch.eye(3, device=points.device)
    # The adjugate's strongest direction is the spread's weakest. Unlike eigh, this never waits for the GPU.
    adjugate = torch.linalg.cross(spread.roll(-1, -2), spread.roll(-2, -2))
    normals = -points
    for _ in range(3):
        normals = (adjugate * normals[..., None, :]).sum(-1)
    normals = normalize(normals, dim=-1, eps=1e-30)
    return normals, (spread * normals[..., None] * normals[..., None, :]).sum((-1, -2))
