"""Rigid transforms as (..., 4, 4) tensors."""

import torch
from torch import Tensor


def rotate(transform: Tensor, vectors: Tensor) -> Tensor:
    """(..., 4, 4), (..., N, 3) -> (..., N, 3)."""
    return vectors @ transform[..., :3, :3].mT


def apply(transform: Tensor, points: Tensor) -> Tensor:
    return rotate(transform, points) + transform[..., None, :3, 3]


def between(source: Tensor, target: Tensor) -> Tensor:
    """The transform that takes points in the frame posed at `source` into the frame posed at `target`."""
    turn_back = target[..., :3, :3].mT
    moved = torch.cat([source[..., :3, :3], source[..., :3, 3:] - target[..., :3, 3:]], -1)
    return torch.cat([turn_back @ moved, source[..., 3:, :]], -2)
