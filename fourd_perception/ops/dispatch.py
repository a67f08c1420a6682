"""Choosing between an operation's PyTorch definition and its numba kernel.

The PyTorch definition is the reference, and is what a GPU runs. On a CPU each PyTorch call costs several microseconds
however small its tensors are, so the front end's operations have a numba kernel too. Tests hold each pair equal.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

Array = TypeVar("Array", np.ndarray, Tensor)  # An operation returns the kind that it is given.
Definition = TypeVar("Definition", bound=Callable[..., Any])


def on_host(values: np.ndarray | Tensor) -> bool:
    """Whether numba can read these values: they are real, on the CPU, and not being traced into a graph."""
    if isinstance(values, np.ndarray):
        return True
    return type(values) is Tensor and values.is_cpu and not torch.compiler.is_compiling() and not torch.jit.is_tracing()


def call_on_host(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function of contiguous NumPy arrays. If the first argument is a tensor, so are the results."""
    results = kernel(*map(_contiguous, arguments))
    if isinstance(arguments[0], np.ndarray):
        return results
    return tuple(map(torch.from_numpy, results)) if isinstance(results, tuple) else torch.from_numpy(results)


def with_cpu_kernel(kernel: Callable[..., Any]) -> Callable[[Definition], Definition]:
    """Decorates a PyTorch definition, which stays at hand as `__wrapped__`. The kernel takes the same arguments."""

    def decorate(definition: Definition) -> Definition:
        @functools.wraps(definition)
        def run(*arguments: Any) -> Any:
            return call_on_host(kernel, *arguments) if on_host(arguments[0]) else definition(*arguments)

        return cast(Definition, run)

    return decorate


def _contiguous(argument: Any) -> Any:
    if isinstance(argument, Tensor):
        argument = argument.numpy()
    # Tuples become arrays too, as numba would compile a kernel again for each length of tuple.
    return np.ascontiguousarray(argument) if isinstance(argument, np.ndarray | tuple) else argument
