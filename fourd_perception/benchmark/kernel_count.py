"""How many kernels and copies one step launches on a GPU, fused and unfused. Counting them needs no GPU.

Unfused, each operator that is not a view counts. Fused, each launch and library call in Inductor's code for an H100
does. cuBLAS may split a product in two, which only a GPU can tell: the part `gpu` counts what really runs.
"""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from ..devices import CPU, cause_of
from ..model.checkpoint import load_model
from ..ops.trees import leaves, map_tensors
from ..runtime.cuda import Step
from ..runtime.cuda_scan import DrawScan
from ..runtime.step import StepInput
from .measures import Options, Row

# Operators that launch other than one kernel. A long radix sort has a histogram, a scan, and a pass for each byte.
LAUNCHES = {"sort": 12, "topk": 4, "first_of_each": 3, "_unsafe_view": 0, "empty": 0, "new_empty": 0, "empty_like": 0}
OUTSIDE_STEP = len(StepInput._fields) + 5  # uploading those, the cloud and its rows; two to upsample; one download
OUTSIDE_SCAN = 3  # copying the cloud, setting its size, and one download
CALL = re.compile(
    r"^ +(?:\w+ = )?(?:(triton)_\w+\.run|(?:extern_kernels|torch\.ops\.\w+|aten|buf\d+)\.(\w+)[.\w]*)\(", re.M
)
KINDS = {
    "generated": ("triton",),
    "matrix products": ("mm", "addmm", "bmm"),
    "searches": ("nearest", "farthest_points", "fit_planes", "first_of_each"),
}


def kernels_rows(model: str, options: Options) -> Iterator[Row]:
    """One row, for all that a step of this model launches."""
    network = load_model(model)[1]
    step = Step(network)
    graphs: list[tuple[nn.Module, tuple]] = [(step, step.example(CPU))]
    around = OUTSIDE_STEP + sum(leaf.numel() > 0 for leaf in leaves(graphs[0][1][-1]))  # The state is copied too.
    if network.settings.sampling == "voxels":
        draw = DrawScan(network.settings)
        graphs, around = [*graphs, (draw, draw.example(CPU))], around + OUTSIDE_SCAN
    row = {"model": model, "unfused": around + sum(unfused_calls(*graph).total() for graph in graphs)}
    try:
        calls = sum((fused_calls(_code(*graph)) for graph in graphs), Counter())
    except Exception as error:  # Inductor's internals differ between versions.
        yield row | {"fused": f"not counted: {cause_of(error)}"}
        return
    kinds = {kind: sum(calls[name] for name in names) for kind, names in KINDS.items()}
    others = {"sorts and scatters": calls.total() - sum(kinds.values()), "copies and upsampling": around}
    yield row | {"fused": calls.total() + around} | kinds | others


def unfused_calls(module: nn.Module, example: tuple) -> Counter[str]:
    """The launches of each operator, when PyTorch runs the module on fake tensors."""
    with FakeTensorMode(allow_non_fake_inputs=True) as mode, torch.no_grad():
        fakes = map_tensors(mode.from_tensor, example)
        with _Counting() as counting:
            module(*fakes)
    return counting.calls


def fused_calls(code: str) -> Counter[str]:
    """The launches of each operator in Inductor's code. Its own kernels are all `triton`."""
    names = Counter(own or library for own, library in CALL.findall(code.partition("def call(")[2]))
    return Counter({name: count * LAUNCHES.get(name, 1) for name, count in names.items()})


def _code(module: nn.Module, example: tuple) -> str:
    if not importlib.util.find_spec("triton"):
        raise ValueError("it needs Triton")
    from .no_gpu import code_for_h100

    return code_for_h100(module, *example)


class _Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[str] = Counter()

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if not operator.is_view and operator.namespace != "prim":
            name = operator.overloadpacket.__name__
            self.calls[name] += LAUNCHES.get(name, 1)
        return operator(*args, **kwargs or {})
