"""Rigid transforms as (..., 4, 4) tensors, and distances.

Products over three coordinates are written as sums. A compiler fuses those with the operations around them, and mixed
precision leaves them alone.
"""

import torch
from torch import Tensor

MIN_DISTANCE = 0.1


def rotate(transform: Tensor, vectors: Tensor) -> Tensor:
    """(..., 4, 4), (..., N, 3) -> (..., N, 3)."""
    return (vectors[..., None, :] * transform[..., None, :3, :3]).sum(-1)


def apply(transform: Tensor, points: Tensor) -> Tensor:
    """As `rotate`, and then translate."""
    return rotate(transform, points) + transform[..., None, :3, 3]


def between(source: Tensor, target: Tensor) -> Tensor:
    """The transform that takes points in the frame posed at `source` into the frame posed at `target`."""
    moved = torch.cat([source[..., :3, :3], source[..., :3, 3:] - target[..., :3, 3:]], -1)
    turned_back = (target[..., :3, :3, None] * moved[..., None, :]).sum(-3)
    return torch.cat([turned_back, source[..., 3:, :]], -2)


def distances(first: Tensor, second: Tensor) -> Tensor:
    """(B, N, 3), (B, M, 3) -> (B, N, M), and at least MIN_DISTANCE."""
    # With the coordinates first, each operation runs along whole rows.
    offsets = first.transpose(1, 2)[..., None] - second.transpose(1, 2)[:, :, None]
    return (offsets * offsets).sum(1).clamp_min(MIN_DISTANCE**2).sqrt()
