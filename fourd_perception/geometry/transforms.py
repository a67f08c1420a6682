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


def from_twist(twist: Tensor) -> Tensor:
    """(6,) small rotation vector and translation -> (4, 4). Cayley's map is a true rotation at any angle."""
    eye = torch.eye(4, dtype=twist.dtype, device=twist.device)
    half = twist[:3] / 2
    skew = torch.linalg.cross(eye[:3, :3], half.expand(3, 3))
    rotation = eye[:3, :3] + (skew + skew @ skew) * (2 / (1 + half @ half))
    return torch.cat([torch.cat([rotation, twist[3:, None]], 1), eye[3:]])
