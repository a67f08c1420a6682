"""How this package's numba loops are compiled."""

from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy")
fast = njit(cache=True, nogil=True, error_model="numpy", fastmath=True)  # for loops that never meet a NaN
