"""Sampling and neighbour search over batches of clouds, on whichever device holds them."""

import functools
import warnings
from types import ModuleType

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .kernels import MAX_POINTS, cpu, plain


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """(B, N, 3), (B, N) -> (B, count). Each pick has the largest weight times squared distance to earlier picks."""
    return _kernels(points).farthest_points(points, weights, count)


def nearest(queries: Tensor, points: Tensor, count: int = 1) -> Tensor:
    """(B, Q, 3), (B, N, 3) -> (B, Q, count) indices, nearest first."""
    return _kernels(points).nearest(queries, points, count, None)


def nearest_surface(queries: Tensor, points: Tensor, normals: Tensor) -> Tensor:
    """(B, Q) index of the nearest point, where distance off its tangent plane counts extra."""
    return _kernels(points).nearest(queries, points, 1, normals)[..., 0]


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """(B, N, C), (B, ...) -> (B, ..., C)."""
    return values.flatten(0, 1).index_select(0, _flat_rows(values, indices)).view(*indices.shape, values.shape[-1])


def gather_mean(values: Tensor, indices: Tensor) -> Tensor:
    """(B, N, C), (B, Q, K) -> (B, Q, C), without making the K copies."""
    bags = _flat_rows(values, indices).view(-1, indices.shape[-1])
    return embedding_bag(bags, values.flatten(0, 1), mode="sum").unflatten(0, indices.shape[:2]) / indices.shape[-1]


def _flat_rows(values: Tensor, indices: Tensor) -> Tensor:
    batch, size, _ = values.shape
    rows = indices.reshape(batch, -1)
    if batch > 1:
        rows = rows + torch.arange(0, batch * size, size, device=values.device)[:, None]
    return rows.flatten()


def _kernels(points: Tensor) -> ModuleType:
    if points.shape[1] > MAX_POINTS:
        raise ValueError(f"a search covers at most {MAX_POINTS} points, not {points.shape[1]}")
    if type(points) is not Tensor:
        return plain
    if points.is_cuda:
        return _cuda_kernels(points.device)
    return cpu if points.is_cpu else plain


@functools.cache
def _cuda_kernels(device: torch.device) -> ModuleType:
    try:
        from .kernels import gpu

        cloud = torch.zeros(1, 32, 3, device=device)
        gpu.nearest(cloud, cloud, 2, cloud)
        gpu.farthest_points(cloud, cloud[..., 0], 2)
    except Exception as error:  # Triton fails in many ways: absent, no C compiler, an unsupported GPU.
        warnings.warn(f"Triton cannot run here ({error}); using slower PyTorch kernels", stacklevel=1)
        return plain
    return gpu
