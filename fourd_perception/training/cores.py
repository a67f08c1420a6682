"""Sharing the machine's cores with other programs. This module must not import PyTorch."""

import os
from pathlib import Path


def sleep_while_waiting() -> None:
    """Make PyTorch's threads sleep between operations. It must come before PyTorch is imported.

    By default they spin. When another program takes one thread's core, the rest then use up their own turns in
    waiting for it, at every one of a step's thousands of operations. A user's own setting stands.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def seconds_kept_waiting() -> float:
    """How long this thread has been ready to run with no core free for it, or 0 if the kernel does not say."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0
