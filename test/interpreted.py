"""Inductor's code for a GPU, run on CPU tensors by Triton's interpreter."""

import contextlib
import importlib.util
import re
from types import SimpleNamespace

import numpy as np
import scipy.special
import torch
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers
from triton.runtime.interpreter import TensorHandle

from fourd_perception.benchmark.no_gpu import code_for_h100
from fourd_perception.ops.trees import leaves, with_leaves

TILE = 1 << 18  # The interpreter is slow for each program, and quick for each element.


def interpreted(folder, module, *example):
    """As `fusion.fuse`."""
    with torch.no_grad():
        results = module(*example)
    call, weights = load(code_for_h100(module, *example), folder), list(module.state_dict().values())
    return lambda *arguments: with_leaves(results, iter(call([*weights, *leaves(arguments)])))


def load(code, folder):
    """The code's `call`, which takes a list of tensors."""
    code = re.sub(
        r"^.*(async_compile\.wait|del async_compile|import .*get_raw_stream|set_device).*$", "", code, flags=re.M
    )
    code = code.replace("async_compile.triton(", "Kernel(").replace("empty_strided_cuda(", "poisoned(")
    code = code.replace("torch.cuda._DeviceGuard", "nullcontext").replace("device(type='cuda', index=0)", "'cpu'")
    names = {"nullcontext": contextlib.nullcontext, "get_raw_stream": lambda _: None, "poisoned": poisoned}
    names["Kernel"] = lambda name, source, **_: Kernel(name, source, folder)
    exec(code, names)
    return names["call"]


def poisoned(shape, strides, dtype):
    """A new buffer, whose contents show if they are read before they are written."""
    return torch.empty_strided(shape, strides, dtype=dtype).fill_(torch.nan if dtype.is_floating_point else 99)


class Kernel:
    """Takes the place of Inductor's launcher, and so chooses the block sizes."""

    def __init__(self, name, source, folder):
        if length := re.search(r"r0_numel = (\d+)", source):  # Triton 3.6's interpreter cannot loop up to a variable.
            source = source.replace("range(0, r0_numel", f"range(0, {length[1]}")
        source = source[source.index("@triton.jit") :].replace("tl.atomic_add(", "atomic_add(")
        path = folder / f"kernel_{abs(hash(source))}.py"  # Triton reads a kernel's source from its file.
        path.write_text("import triton\nimport triton.language as tl\n" + source)
        module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location(name, path))
        spec.loader.exec_module(module)
        vars(module).update(libdevice=MATHS, tl_math=MATHS, triton_helpers=HELPERS, atomic_add=atomic_add)
        self.function = getattr(module, name)

    def run(self, *arguments, stream):
        names = self.function.arg_names
        given = dict(zip(names, arguments, strict=False))
        blocks, room = {}, TILE
        for axis in "r0_", "x", "y", "z":
            size = min(room, triton.next_power_of_2(given.get(f"{axis}numel", 1)))
            # Inductor leaves out the mask where it knows that every block it may choose divides the length.
            while axis != "r0_" and given.get(f"{axis}numel", 1) % 1024 == 0 and given[f"{axis}numel"] % size:
                size //= 2
            blocks[axis], room = size, max(1, room // size)
        grid = tuple(triton.cdiv(given.get(f"{axis}numel", 1), blocks[axis]) for axis in "xyz")
        sizes = {f"{axis.upper()}BLOCK": size for axis, size in blocks.items() if f"{axis.upper()}BLOCK" in names}
        with np.errstate(all="ignore"):
            self.function[grid](*arguments, **sizes)


def atomic_add(pointers, values, mask, sem):
    """The interpreter's own reads past the end of a value or a mask that was broadcast."""
    everywhere = tl.full(pointers.shape, True, tl.int1)
    mask = everywhere if mask is None else everywhere & mask
    tl.atomic_add(pointers, values + tl.full(pointers.shape, 0, values.dtype), mask, sem)


def elementwise(function):
    def apply(*values):
        result = function(*(value.handle.data if isinstance(value, tl.tensor) else value for value in values))
        like = max(
            (value for value in values if isinstance(value, tl.tensor)), key=lambda value: value.handle.data.size
        )
        dtype = tl.int1 if result.dtype == bool else like.dtype
        data = result if result.dtype == bool else result.astype(like.handle.data.dtype)
        return tl.tensor(TensorHandle(data, dtype), tl.block_type(dtype, list(data.shape)) if like.shape else dtype)

    return apply


# The interpreter has no libdevice, and reduces with a custom function one element at a time.
NAMES = "abs", "exp", "floor", "hypot", "isinf", "isnan", "log", "log1p", "log2", "signbit", "sqrt", "tanh"
UFUNCS = {name: getattr(np, name) for name in NAMES}
UFUNCS |= {"pow": np.power, "rsqrt": lambda x: 1 / np.sqrt(x), "erf": scipy.special.erf}
MATHS = SimpleNamespace(**{name: elementwise(function) for name, function in UFUNCS.items()})


def with_index(reduce):
    def both(values, index, axis):
        best = reduce(values, axis, keep_dims=True)
        return reduce(values, axis), tl.min(tl.where(values == best, index, 2**31 - 1), axis)

    return both


QUICKER = {"max2": lambda *given: tl.max(*given), "min2": lambda *given: tl.min(*given)}
QUICKER |= {"any": lambda values, axis: tl.max(values.to(tl.int32), axis) > 0}
QUICKER |= {"max_with_index": with_index(tl.max), "min_with_index": with_index(tl.min)}
HELPERS = SimpleNamespace(**vars(triton_helpers) | QUICKER)
