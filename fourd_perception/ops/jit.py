"""How this package's numba loops are compiled. Each is cached on disk across runs, if there is anywhere to write."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from ..system.folders import is_writable, private_folder


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a loop on its first call."""
    return _jit(function, error_model="numpy")


def fast(function: Callable[..., Any]) -> Any:
    """As `compiled`, with fast maths, for loops that never meet a NaN.

    Such a loop must call no large compiled function, or it rounds differently once it is loaded from the cache.
    """
    return _jit(function, error_model="numpy", fastmath=True)


def for_any_layout(function: Callable[..., Any], *others: Any) -> Callable[..., Any]:
    """Compile once for points of every stride, alignment and write flag: a new layout must not stall a stream."""
    points = numba.types.Array(numba.types.float32, 2, "A", readonly=True, aligned=False)
    return _jit(function, (points, *others))


@intrinsic(prefer_literal=True)
def on_stack(context: Any, size: Any, dtype: Any) -> Any:
    """Within a compiled loop, `numba.carray(on_stack(size, dtype), size)` is a scratch array of a constant size.

    LLVM knows that it overlaps no other array, and so vectorises freely and keeps it in registers.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(dtype.dtype), size=size.literal_value)

    return numba.types.CPointer(dtype.dtype)(size, dtype), generate


def _jit(function: Callable[..., Any], *signature: Any, **options: Any) -> Any:
    cache = _find_cache(Path(inspect.getfile(function)))
    return numba.njit(*signature, cache=cache, nogil=True, **options)(function)


def _find_cache(source: Path) -> bool:
    """Whether a source file's loops can be cached. numba raises if it is asked to cache and has nowhere to."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's raises)
    usual = [numba.config.CACHE_DIR, source.parent / "__pycache__", Path(user_cache) / "numba"]
    if any(folder and is_writable(Path(folder)) for folder in usual):
        return True
    if fallback := private_folder():
        numba.config.CACHE_DIR = str(fallback / "numba")
    return fallback is not None
