"""Scene flow from points alone: what is left between two frames once the sensor's motion is removed."""

import torch
from torch import Tensor

from .neighbours import gather, gather_mean, nearest

SMOOTHING_NEIGHBOURS = 6
ROUNDS = 2


def residual_flow(points: Tensor, earlier: Tensor) -> Tensor:
    """(B, S, 3) displacement that brought each point here from `earlier`: (B, S, 6) aligned points and normals."""
    earlier_points = earlier[..., :3].contiguous()
    around = nearest(points, points, SMOOTHING_NEIGHBOURS)
    spacing = (gather(points, around[..., 2]) - points).norm(dim=-1, keepdim=True)
    flow = torch.zeros_like(points)
    for _ in range(ROUNDS):
        origins = points - flow
        match = gather(earlier, nearest(origins, earlier_points)[..., 0])
        offsets, normals = origins - match[..., :3], match[..., 3:]
        across = (offsets * normals).sum(-1, keepdim=True) * normals
        # Two samples of one still surface differ along it by up to their spacing. That is not motion.
        along = offsets - across
        along = along * (1 - 0.8 * spacing / along.norm(dim=-1, keepdim=True).clamp_min(1e-6)).clamp_min(0)
        flow = gather_mean(flow + across + along, around)
    return flow
