"""The kernels that Triton has, as PyTorch operators, `torch.ops.fourd.*`, which a tracer records as one call each."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

# Each one's schema, and an empty answer, from which a tracer learns its shape.
OPERATORS: dict[str, tuple[str, Callable[..., Any]]] = {
    "farthest_points": (
        "(Tensor points, Tensor weights, int count) -> Tensor",
        lambda points, weights, count: points.new_empty(len(points), count, dtype=torch.int64),
    ),
    "nearest": (
        "(Tensor queries, Tensor points, int count, Tensor? patches) -> Tensor",
        lambda queries, points, count, patches: points.new_empty(*queries.shape[:2], count, dtype=torch.int64),
    ),
    "fit_planes": (
        "(Tensor cloud, Tensor neighbours, Tensor towards) -> (Tensor, Tensor)",
        lambda cloud, neighbours, towards: (cloud.new_empty(towards.shape), cloud.new_empty(towards.shape[:2])),
    ),
    "first_of_each": ("(Tensor keys) -> Tensor", lambda keys: keys.new_empty(len(keys), dtype=torch.bool)),
}
_library = torch.library.Library("fourd", "DEF")


def define_operators(kernels_for: Callable[[Tensor], ModuleType]) -> None:
    """Each operator calls the function of its name in the module that suits its first argument."""

    def run(name: str, first: Tensor, *others: Any) -> Any:
        return getattr(kernels_for(first), name)(first, *others)

    for name, (schema, empty_answer) in OPERATORS.items():
        _library.define(name + schema)
        _library.impl(name, empty_answer, "Meta")
        for device in "CPU", "CUDA":
            _library.impl(name, partial(run, name), device)
