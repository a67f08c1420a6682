"""Sampling and neighbour search over batches of clouds, on whichever device holds them."""

import functools
from types import ModuleType

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .kernels import MAX_POINTS, SMALL_CLOUD, cpu, plain
from .kernels.plain import flat_rows


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """(B, N, 3), (B, N) -> (B, count). Each pick has the largest weight times squared distance to earlier picks."""
    return _kernels(points, SMALL_CLOUD).farthest_points(points, weights, count)


def nearest(queries: Tensor, points: Tensor, count: int = 1) -> Tensor:
    """(B, Q, 3), (B, N, 3) -> (B, Q, count) indices, nearest first."""
    return _kernels(points).nearest(queries, points, count, None)


def nearest_surface(queries: Tensor, points: Tensor, patches: Tensor) -> Tensor:
    """(B, Q) index of the nearest point, where distance off its tangent plane counts extra.

    `patches` (B, N, 4) holds each point's normal, and a weight for squared distances to it.
    """
    return _kernels(points).nearest(queries, points, 1, patches)[..., 0]


def fit_planes(cloud: Tensor, around: Tensor, towards: Tensor) -> tuple[Tensor, Tensor]:
    """For (B, Q, K) neighbourhoods: normals on the side of `towards`, and the share of variance along them."""
    return _kernels(cloud).fit_planes(cloud, around, towards)


def gather_max(values: Tensor, around: Tensor) -> Tensor:
    """(B, N, C) float32, (B, Q, K) -> (B, Q, C), without making the K copies."""
    return _kernels(values).gather_max(values, around)


def connect(around: Tensor, rounds: int = 6) -> Tensor:
    """(N, K) links -> (N,) the lowest index in each point's group. Groups of over 2^rounds links may stay in pieces."""
    group, links = torch.arange(len(around), device=around.device), around.T.flatten()
    for _ in range(rounds):
        ours, theirs = group.repeat(around.shape[1]), group.take(links)
        # Hook the roots both ways, as links need not be mutual, then halve the paths to them.
        hooked = group.scatter_reduce(0, ours, theirs, "amin").scatter_reduce_(0, theirs, ours, "amin")
        group = hooked.take(hooked.take(group))
    return group


def group_sums(values: Tensor, group: Tensor) -> Tensor:
    """(N, C), (N,) -> (N, C): for each point, the sum over its group."""
    return torch.zeros_like(values).index_add_(0, group, values).index_select(0, group)


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """(B, N, C), (B, ...) -> (B, ..., C)."""
    rows = flat_rows(values, indices).flatten()
    return values.flatten(0, 1).index_select(0, rows).view(*indices.shape, values.shape[-1])


def gather_mean(values: Tensor, indices: Tensor) -> Tensor:
    """(B, N, C), (B, Q, K) -> (B, Q, C), without making the K copies."""
    bags = flat_rows(values, indices).flatten(0, 1)
    return embedding_bag(bags, values.flatten(0, 1), mode="sum").unflatten(0, indices.shape[:2]) / indices.shape[-1]


def known_count(flags: Tensor) -> int:
    """How many are set if that can be seen for free, as on a CPU, and otherwise all. For skipping idle work."""
    return int(flags.sum()) if type(flags) is Tensor and flags.is_cpu else flags.numel()


def _kernels(points: Tensor, limit: int = MAX_POINTS) -> ModuleType:
    if points.shape[1] > limit:
        raise ValueError(f"this kernel covers at most {limit} points, not {points.shape[1]}")
    if type(points) is not Tensor:
        return plain
    if points.is_cuda:
        return _cuda_kernels(points.device)
    return cpu if points.is_cpu else plain


@functools.cache
def triton_fault(device: torch.device) -> str:
    """Why this GPU must make do with the plain kernels; empty if it need not. Raises if it cannot run those either."""
    cloud, patches = torch.zeros(1, 32, 3, device=device), torch.ones(1, 32, 4, device=device)
    try:
        from .kernels import gpu

        gpu.find_writable_folders()
        gpu.nearest(cloud, cloud, 2, patches)
        gpu.farthest_points(cloud, patches[..., 3], 2)
    except torch.cuda.OutOfMemoryError:
        raise  # It may pass, and so must not be remembered.
    except Exception as error:  # Triton fails in many ways: absent, no C compiler, an unsupported GPU.
        return (
            "Triton cannot run here, so the GPU has only slower kernels. It needs a C compiler, Python.h and a folder "
            f"to write to, and says: {' '.join(str(error).split())[:300]}"
        )
    return ""


def _cuda_kernels(device: torch.device) -> ModuleType:
    if triton_fault(device):
        return plain
    from .kernels import gpu

    return gpu
