"""A device's kernels beside the CPU's, on made-up clouds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .. import neighbours
from .plain import Blocks

LEAST_AGREEMENT = 0.98  # Rounding may decide a near tie either way.


class Case(NamedTuple):
    kernel: Callable[..., Tensor]
    arguments: tuple[Any, ...]

    def on(self, device: torch.device) -> "Case":
        moved = (value.to(device) if isinstance(value, Tensor) else value for value in self.arguments)
        return Case(self.kernel, tuple(moved))

    def run(self) -> Tensor:
        """The answer, on the host."""
        return self.kernel(*self.arguments).cpu()

    def agreement(self, device: torch.device) -> float:
        """The share of this device's answers that are the CPU's."""
        return torch.isclose(self.on(device).run().float(), self.run().float(), atol=0.01).float().mean().item()


def kernel_cases() -> dict[str, Case]:
    """A call of each kernel, with its arguments on the host."""
    generator = torch.Generator().manual_seed(0)
    cloud = torch.randn(2, 2048, 3, generator=generator)
    queries = torch.randn(2, 500, 3, generator=generator)
    weights = torch.rand(2, 2048, generator=generator) + 0.5
    patches = torch.cat([normalize(cloud, dim=-1), weights[..., None]], -1)
    near = neighbours.nearest(queries, cloud, 10)
    slab = cloud * torch.tensor([1, 1, 0.05])
    return {
        "farthest points": Case(neighbours.farthest_points, (cloud, weights, 32)),
        "nearest": Case(neighbours.nearest, (queries, cloud, 10)),
        "nearest surface": Case(neighbours.nearest_surface, (queries, cloud, patches)),
        "nearest in blocks": Case(_in_blocks, (queries[0], cloud[0], patches[0])),
        "first of each": Case(neighbours.first_of_each, (near.flatten()[:4096],)),
        "fit planes": Case(_normals, (slab, near, torch.ones_like(queries))),
        "gather max": Case(neighbours.gather_max, (cloud, near)),
        "matrix product": Case(torch.bmm, (queries.mT / 500, queries)),
    }


def check_kernels(device: torch.device) -> None:
    """Raises if this device cannot run the kernels, or gets them wrong."""
    for name, case in kernel_cases().items():
        if (share := case.agreement(device)) < LEAST_AGREEMENT:
            raise ValueError(f"its kernel for {name} gives only {share:.0%} of the CPU's answers")


def _in_blocks(queries: Tensor, cloud: Tensor, patches: Tensor) -> Tensor:
    rows = torch.arange(len(queries), device=queries.device)
    found = torch.zeros_like(rows, dtype=torch.int32)
    neighbours.kernels_for(queries).nearest_in_blocks(queries, rows, Blocks.of(cloud, patches), found)
    return found


def _normals(cloud: Tensor, near: Tensor, towards: Tensor) -> Tensor:
    return neighbours.fit_planes(cloud, near, towards)[0]
