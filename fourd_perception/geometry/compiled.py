"""How this package's numba loops are compiled. Each is cached on disk across runs."""

from collections.abc import Callable
from typing import Any

from numba import njit, types

compiled = njit(cache=True, nogil=True, error_model="numpy")
fast = njit(cache=True, nogil=True, error_model="numpy", fastmath=True)  # for loops that never meet a NaN


def for_any_layout(function: Callable[..., Any], *others: Any) -> Callable[..., Any]:
    """Compile once for points of every stride, alignment and write flag: a new layout must not stall a stream."""
    points = types.Array(types.float32, 2, "A", readonly=True, aligned=False)
    return njit((points, *others), cache=True, nogil=True)(function)
