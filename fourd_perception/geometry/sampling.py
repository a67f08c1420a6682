"""The fixed-size sample that stands for a cloud: dense on shaped things, sparse on flat ones."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .neighbours import farthest_points, gather, nearest

PROBES = 256
FLAT_WEIGHT = 0.06  # A plane is sampled a quarter as finely, each way, as a shaped surface.
SHAPED_ROUGHNESS = 0.04


def sample_surface(candidates: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """(B, C, 3) -> indices (B, count), points and normals (B, count, 3). Every prefix is a coarser sample."""
    probes = candidates[:, :: candidates.shape[1] // PROBES]
    _, roughness = fit_planes(probes, probes, 8)
    shaped = gather(roughness[..., None], nearest(candidates, probes)[..., 0])[..., 0] / SHAPED_ROUGHNESS
    # Depth noise and the gaps between returns grow with range, so the nearer scene deserves the finer sample.
    weights = shaped.clamp(FLAT_WEIGHT, 1) / candidates.square().sum(-1).clamp_min(0.01)
    indices = farthest_points(candidates, weights, count)
    points = gather(candidates, indices)
    return indices, points, fit_planes(points, candidates, 12)[0]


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
