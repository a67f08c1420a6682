"""Fusing a fixed-shape module's operations into few kernels, with Inductor, PyTorch's compiler.

The module is traced once, on fake tensors, so its Python never runs again and cannot read a value on the host.
`torch.compile` would add guards that fixed shapes do not need, and state that the user's own program shares.
"""

import contextlib
import hashlib
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from ..ops.neighbours import triton_fault
from ..ops.trees import leaves, with_leaves
from ..system.folders import cache_folder

SWITCH = "FOURD_FUSE"  # Set to 0 in the environment, it turns fusion off.
OLDEST_TORCH = "2.8"  # Importing an older Inductor starts a pool of processes.
OPTIONS = {
    "compile_threads": 1,  # More would be processes that outlive the compilation.
    "triton.cudagraphs": False,  # The engine captures its own.
    "triton.descriptive_names": False,  # Those grow too long to name the cache's files.
    # Nothing is tuned by timing it. These kernels are too short to gain, and every variant would have to be compiled.
    "deterministic": True,
    "max_autotune": False,
    "triton.autotune_pointwise": False,
    "dynamic_scale_rblock": False,
    "shape_padding": False,
    # These passes are for large models. They take seconds, and would save no kernel here.
    "pattern_matcher": False,
    "joint_graph_constant_folding": False,
}
log = logging.getLogger(__name__)


def fusion_fault(device: torch.device) -> str:
    """Why kernels cannot be fused on this GPU, as far as can be told without trying; empty if they can."""
    if os.environ.get(SWITCH) == "0":
        return f"{SWITCH} is 0"
    if TorchVersion(torch.__version__) < OLDEST_TORCH:
        return f"that needs PyTorch {OLDEST_TORCH} or later"
    return "that needs Triton" if triton_fault(device) else ""


def fuse(module: nn.Module, *example: Any) -> Callable[..., Any]:
    """The module's `forward`, compiled for arguments with the example's shapes and strides, and run once on them.

    Arguments and results are nested tuples of tensors. Models of one architecture share the cache on disk.
    """
    weights = leaves(tuple(module.state_dict().values()))
    with compiler_settings() as folder:
        graph, results = trace(module, *example)
        key = hashlib.sha256(f"{torch.__version__} {graph.code}".encode()).hexdigest()[:24]
        if not (seen_before := folder / f"{key}.compiled").exists():
            log.warning("Compiling the GPU's kernels, which takes a minute or two. Later starts read them from disk.")
        compiled = compile_graph(graph)
        compiled(*weights, *leaves(example))  # Some of what is cached is written only now.
        seen_before.touch()
    return lambda *arguments: with_leaves(results, iter(compiled(*weights, *leaves(arguments))))


def trace(module: nn.Module, *example: Any) -> tuple[torch.fx.GraphModule, Any]:
    """A graph from the module's weights and the arguments' tensors to the results' tensors, and fake results."""
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.nn.attention import SDPBackend, sdpa_kernel

    weights, results = module.state_dict(), []

    def flat(*tensors: Tensor) -> list[Tensor]:
        given, arguments = (
            dict(zip(weights, tensors, strict=False)),
            with_leaves(example, iter(tensors[len(weights) :])),
        )
        results.append(torch.func.functional_call(module, given, arguments))
        return leaves(results[0])

    # On so few tokens the attention kernels gain nothing, and they need their bias padded and aligned.
    with sdpa_kernel(SDPBackend.MATH):
        return make_fx(flat, tracing_mode="fake")(*weights.values(), *leaves(example)), results[0]


def compile_graph(graph: torch.fx.GraphModule, **hooks: Any) -> Callable[..., list[Tensor]]:
    """Inductor's code for a graph from `trace`, from the cache if it is there."""
    from torch._guards import TracingContext, tracing
    from torch._inductor import config
    from torch._inductor.compile_fx import compile_fx

    inputs = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
    known = {name: OPTIONS[name] for name in OPTIONS.keys() & config.get_config_copy().keys()}
    with (
        tracing(TracingContext(inputs[0].fake_mode)),  # Without one, Inductor passes its cache by.
        patch("torch.fx.interpreter.tqdm", create=True),  # Even a hidden progress bar starts a thread that stays.
    ):
        return compile_fx(graph, inputs, config_patches=known, **hooks)  # type: ignore[return-value]


@contextlib.contextmanager
def compiler_settings() -> Iterator[Path]:
    """Keep the caches in our folder, as Inductor's own would not outlast a reboot. Yields the folder."""
    if (folder := cache_folder()) is None:
        raise OSError("there is no folder to write to")
    ours = {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"), "TRITON_CACHE_DIR": str(folder / "triton")}
    before = {name: os.environ[name] for name in ours if name in os.environ}
    os.environ.update(ours)
    try:
        with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It advises TensorFloat-32, which is too coarse for coordinates.
            yield folder / "inductor"
    finally:
        for name in ours:
            os.environ.pop(name, None)
        os.environ.update(before)
