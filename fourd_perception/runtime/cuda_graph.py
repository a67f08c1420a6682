"""Capturing a fixed-shape module as a CUDA graph, which launches all of its kernels with one call."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ..ops.trees import leaves
from .fusion import fuse

WARM_UP_RUNS = 2


class CudaGraph:
    """Each `replay` reads the same `arguments` and writes the same `results`, as a graph holds only addresses.

    With `carries_state`, the module's last result is written over its last argument.
    """

    def __init__(self, module: nn.Module, arguments: tuple, fused: bool, carries_state: bool = False) -> None:
        forward = fuse(module, *arguments) if fused else module

        def run() -> Any:
            results = forward(*arguments)
            if carries_state:  # This stays out of the compiler, which then never reads what it has overwritten.
                overwrite(arguments[-1], results[-1])
            return results

        self._run = run  # It keeps alive the weights and the compiled kernels, to which the graph only points.
        self.replay, self.results = capture(run)


@torch.no_grad()  # In inference mode, capture would leave the random generator unfit for the user's own graphs.
def capture(run: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
    """On the current device. Returns what replays the function, and the tensors that a replay fills."""
    # Kernels compile and libraries allocate on first use, neither of which may happen during capture.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_RUNS):
            run()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    # If capture fails, `torch.cuda.graph` leaves its stream current. The outer block puts the caller's back.
    with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        results = run()
    return graph.replay, results


def overwrite(target: tuple, source: tuple) -> None:
    """Copy each tensor, without waiting for the GPU."""
    for old, new in zip(leaves(target), leaves(source), strict=True):
        if new is not old:
            old.copy_(new, non_blocking=True)
