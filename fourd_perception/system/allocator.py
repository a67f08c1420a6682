"""Settings for glibc's allocator. A user's own, in the environment, are never overridden.

By default glibc gives each large block back to the kernel when it is freed. The next one then takes a page fault for
every 4 kB, which costs several times as much as copying a cloud into it.
"""

import ctypes
import os

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -3, -4, -8  # from malloc.h


def keep_freed_memory() -> None:
    """Reuse freed blocks of up to 32 MB, which is glibc's limit for this setting. That covers a step's own arrays."""
    _set({M_MMAP_THRESHOLD: 32 << 20, M_TRIM_THRESHOLD: 1 << 30})


def keep_freed_messages() -> None:
    """Reuse freed blocks of any size, for a process that handles whole messages. Call it before starting threads.

    A labelled cloud of two million points is 56 MB, and rclpy and the middleware each allocate their own copies.
    """
    keep_freed_memory()
    # Only the main arena can hold a block of over 64 MB, so new threads are made to share it. Any other arena that
    # exists already is made of 64 MB heaps, and unmaps each that falls empty unless it must keep that much in hand.
    _set({M_MMAP_MAX: 0, M_ARENA_MAX: 1, M_TOP_PAD: 64 << 20})


def _set(options: dict[int, int]) -> None:
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if not tuned and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in options.items():
            mallopt(option, value)
