"""Sampling and neighbour search over batches of clouds, on whichever device holds them. NumPy arrays serve too."""

import functools
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .dispatch import Array, call_on_host, on_host, with_cpu_kernel
from .kernels import MAX_POINTS, SMALL_CLOUD, cpu, plain
from .kernels.operators import OPERATORS, define_operators
from .kernels.plain import gather

__all__ = [
    "cell_means", "cell_sums", "connected_components", "farthest_points", "first_of_each", "fit_planes", "gather",
    "gather_max", "group_sums", "kernels_for", "known_count", "nearest", "nearest_surface", "triton_fault",
]  # fmt: skip


def farthest_points(points: Array, weights: Array, count: int) -> Array:
    """Weighted farthest point sampling: (B, N, 3), (B, N) -> (B, count) indices.

    Each pick has the largest weight times squared distance to the earlier picks.
    """
    _require_at_most(SMALL_CLOUD, points)
    return _run("farthest_points", points, weights, count)


def nearest(queries: Array, points: Array, count: int = 1) -> Array:
    """Exact k-nearest-neighbour search: (B, Q, 3), (B, N, 3) -> (B, Q, count) indices, nearest first."""
    _require_at_most(MAX_POINTS, points)
    return _run("nearest", queries, points, count, None)


def nearest_surface(queries: Array, points: Array, patches: Array) -> Array:
    """(B, Q) index of the nearest point, where distance off its tangent plane counts extra.

    `patches` (B, N, 4) holds each point's normal, and a weight for squared distances to it.
    """
    _require_at_most(MAX_POINTS, points)
    return _run("nearest", queries, points, 1, patches)[..., 0]


def fit_planes(cloud: Array, neighbours: Array, towards: Array) -> tuple[Array, Array]:
    """PCA of (B, Q, K) neighbourhoods: normals on the side of `towards`, and the share of the variance along them."""
    return _run("fit_planes", cloud, neighbours, towards)


def gather_max(values: Tensor, neighbours: Tensor) -> Tensor:
    """The maximum over each neighbourhood: (B, N, C) float32, (B, Q, K) -> (B, Q, C), without making the K copies."""
    if on_host(values) and values.requires_grad:
        return cpu.GatherMax.apply(values, neighbours)
    return _run("gather_max", values, neighbours)


@with_cpu_kernel(cpu.connected_components)
def connected_components(links: Array) -> Array:
    """(N, K) links, which need not be mutual -> (N,) the lowest index in each point's component."""
    return plain.connected_components(links)  # type: ignore[arg-type, return-value]


def first_of_each(keys: Tensor) -> Tensor:
    """(N,) int64 -> (N,) whether each is the first with its key. Negative keys are left out."""
    return torch.ops.fourd.first_of_each(keys)


def cell_means(values: Tensor, cell: Tensor, cells: int) -> Tensor:
    """(F, N, C), (F, N) -> (F, cells, C): the mean over each cell's members, or zero if it has none."""
    return cell_sums(values, cell, cells) / cell_sums(torch.ones_like(values[..., :1]), cell, cells).clamp_min(1)


def cell_sums(values: Tensor, cell: Tensor, cells: int) -> Tensor:
    """As `cell_means`, but the sums."""
    if on_host(values) and values.dtype == torch.float32 and not values.requires_grad:
        return call_on_host(cpu.cell_sums, values, cell, cells)
    sums = values.new_zeros(values.shape[0], cells, values.shape[2])
    return sums.scatter_add_(1, cell[..., None].expand_as(values), values)


def group_sums(values: Tensor, group: Tensor) -> Tensor:
    """(N, C), (N,) -> (N, C): for each point, the sum over its group."""
    return torch.zeros_like(values).index_add_(0, group, values).index_select(0, group)


def known_count(flags: Tensor) -> int:
    """How many are set if that can be seen for free, as on a CPU, and otherwise all. For skipping idle work."""
    return int(flags.sum()) if on_host(flags) else flags.numel()


def _require_at_most(limit: int, points: Array) -> None:
    if points.shape[1] > limit:
        raise ValueError(f"this kernel covers at most {limit} points, not {points.shape[1]}")


def _run(name: str, first: Any, *others: Any) -> Any:
    if on_host(first):
        return call_on_host(getattr(cpu, name), first, *others)
    if name not in OPERATORS:
        return getattr(plain, name)(first, *others)
    # A copy that is made here, and not within the operator, can be fused with what comes before it.
    arguments = (value.contiguous() if isinstance(value, Tensor) else value for value in (first, *others))
    return getattr(torch.ops.fourd, name)(*arguments)


def kernels_for(values: Tensor) -> ModuleType:
    """The kernels that take tensors like these: Triton's where it can run."""
    return _cuda_kernels(values.device) if values.is_cuda else plain


@functools.cache
def triton_fault(device: torch.device) -> str:
    """Why this GPU must make do with the plain kernels; empty if it need not. Raises if it cannot run those either."""
    cloud, patches = torch.zeros(1, 32, 3, device=device), torch.ones(1, 32, 4, device=device)
    rows, blocks = torch.arange(32, device=device), plain.Blocks.of(cloud[0], patches[0])
    try:
        from .kernels import gpu

        gpu.find_writable_folders()
        near = gpu.nearest(cloud, cloud, 2, patches)
        gpu.farthest_points(cloud, patches[..., 3], 2)
        gpu.fit_planes(cloud, near, cloud)
        gpu.first_of_each(rows)
        gpu.nearest_in_blocks(cloud[0], rows, blocks, rows.int())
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


define_operators(kernels_for)
