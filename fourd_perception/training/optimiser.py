"""Muon (Jordan et al., 2024) for the hidden matrices, and Adam for the rest.

In the few thousand steps that a CPU affords, it trains further than AdamW alone. PyTorch has its own Muon only from
2.9, and robots' computers often have an older one.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
SMALLEST_SIDE = 32


class Muon(torch.optim.AdamW):
    """AdamW, in which each large matrix instead takes its orthogonalised Nesterov momentum as its step."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float) -> None:
        matrices, rest = list[Tensor](), list[Tensor]()
        for parameter in parameters:
            (matrices if parameter.ndim == 2 and min(parameter.shape) >= SMALLEST_SIDE else rest).append(parameter)
        groups = [{"params": rest, "weight_decay": 0.0}, {"params": matrices, "weight_decay": decay}]
        super().__init__(groups, rate, betas=(0.9, 0.98), foreach=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update the matrices, those of one shape together, and leave the other parameters to AdamW."""
        group, alike = self.param_groups[1], defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                # Adam's names for the state, which loading a checkpoint expects.
                state = self.state[matrix] = self.state[matrix] or {"step": 0, "exp_avg": torch.zeros_like(matrix)}
                momentum = state["exp_avg"].lerp_(matrix.grad, 1 - MOMENTUM)
                alike[matrix.shape].append((matrix, matrix.grad.lerp(momentum, MOMENTUM)))
                matrix.grad = None  # Adam then passes it over.
        for shape, pairs in alike.items():
            updates = _orthogonalise(torch.stack([direction for _, direction in pairs]))
            for (matrix, _), update in zip(pairs, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * max(shape) ** 0.5)  # the size of a typical Adam step
        super().step()


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring every singular value near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices
