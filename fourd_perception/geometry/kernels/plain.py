"""The kernels in plain PyTorch: for a GPU without Triton, and for tracing."""

import torch
from torch import Tensor

from . import INDEX_BITS, OFF_PLANE_COST

QUERIES_AT_ONCE = 16384


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    scores, chosen = weights * 1e12, []
    for _ in range(count):
        chosen.append(_keys(scores).argmax(1, keepdim=True))
        pick = points.take_along_dim(chosen[-1][..., None], 1)
        scores = scores.minimum((points - pick).square().sum(-1) * weights)
    return torch.cat(chosen, 1)


def nearest(queries: Tensor, points: Tensor, count: int, normals: Tensor | None) -> Tensor:
    found = []
    for part in queries.split(QUERIES_AT_ONCE, 1):
        offsets = part[:, :, None] - points[:, None]
        costs = offsets.square().sum(-1)
        if normals is not None:
            costs = costs + OFF_PLANE_COST * (offsets * normals[:, None]).sum(-1).square()
        found.append(_keys(costs).topk(count, largest=False).indices)
    return torch.cat(found, 1)


def _keys(values: Tensor) -> Tensor:
    indices = torch.arange(values.shape[-1], dtype=torch.int32, device=values.device)
    return (values.view(torch.int32) & ~INDEX_BITS) | indices
