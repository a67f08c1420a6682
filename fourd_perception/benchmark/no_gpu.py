"""Inductor's code for an H100, generated on a machine that has no GPU and perhaps no CUDA build of PyTorch.

This leans on Inductor's internals, so it may not work with every PyTorch. Nothing but counts and tests depends on it.
"""

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import compile_fx, config, scheduler
from torch._inductor.graph import GraphLowering
from torch.fx import GraphModule
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from torch.utils import _triton

from ..runtime import fusion

GPU = torch.device("cuda", 0)
H100 = SimpleNamespace(
    name="NVIDIA H100", major=9, minor=0, multi_processor_count=132, regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048, max_threads_per_block=1024, warp_size=32, total_memory=80 << 30,
    shared_memory_per_block_optin=232448, gcnArchName="",
)  # fmt: skip


class _Generated(BaseException):
    """Carries the code out past Inductor's handlers, before it would be loaded on the GPU."""


def code_for_h100(module: nn.Module, *example: Any) -> str:
    """The Python module that `fusion.fuse` would load: its Triton kernels, and the `call` that launches them.

    Only a CUDA build can index even fake CUDA tensors. So the module is traced and decomposed on fake CPU tensors, and
    that graph is moved to fake CUDA tensors to be lowered, fused and scheduled.
    """
    with fusion.compiler_settings(), _as_if_on_h100():
        graph, _ = fusion.trace(module, *example)
        try:
            fusion.compile_graph(graph, inner_compile=_lower_on_gpu)
        except _Generated as generated:
            return generated.args[0]
    raise RuntimeError("Inductor generated no code")


def _lower_on_gpu(graph: GraphModule, inputs: list[Tensor], **options: Any) -> Any:
    mode = inputs[0].fake_mode  # type: ignore[attr-defined]
    with mode:
        moved = [torch.empty_strided(each.shape, each.stride(), dtype=each.dtype, device=GPU) for each in inputs]
    for node in graph.graph.nodes:
        if "device" in node.kwargs:
            node.update_kwarg("device", GPU)
    graph.recompile()
    FakeTensorProp(graph, mode).propagate_dont_convert_inputs(*moved)
    return compile_fx.compile_fx_inner(graph, moved, **options)


@contextlib.contextmanager
def _as_if_on_h100() -> Iterator[None]:
    def generate(lowering: GraphLowering) -> None:
        raise _Generated(lowering.codegen()[0].value)

    with (
        patch.object(GraphLowering, "compile_to_module", generate),
        patch.object(torch.cuda, "get_device_properties", lambda *_: H100),
        patch.object(CudaInterface, "get_device_properties", lambda *_: H100),
        patch.object(scheduler, "has_triton", lambda: True),
        patch.object(_triton, "triton_hash_with_backend", lambda: "H100"),
        config.patch(benchmark_harness=False, fx_graph_cache=False),
    ):
        yield
