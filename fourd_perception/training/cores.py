"""Sharing the machine's cores with other programs.

PyTorch's threads spin while they wait for one another, which is quickest when each has a core. When another program
takes one thread's core, the rest wait for it at each of a step's thousands of operations, and the step takes ten
times as long. So training uses only as many threads as there are free cores.
"""

import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from ..types import Frame, Recording

MEASURE_S = 0.3  # The kernel counts time in hundredths of a second, so a shorter look is mostly noise.
NEGLIGIBLE_LOAD = 0.3  # of a core


class Usage(NamedTuple):
    """Seconds, from any origin."""

    clock: float
    own: float  # of processor time that this process has used
    everyone: float  # that all processes have used, on the cores that this one may run on


def read_usage() -> Usage:
    """The counters as they stand now."""
    names = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    ticks = 0
    for line in Path("/proc/stat").read_text(encoding="ascii").splitlines():
        name, *counts = line.split()
        if name in names:
            user, nice, system = map(int, counts[:3])
            ticks += user + nice + system
    return Usage(time.monotonic(), time.process_time(), ticks / os.sysconf("SC_CLK_TCK"))


def free_cores(before: Usage, after: Usage, cores: int) -> int:
    """How many of `cores` other programs left free between two readings. One always counts as free."""
    others = (after.everyone - before.everyone - (after.own - before.own)) / (after.clock - before.clock)
    return max(1, math.floor(cores - others + NEGLIGIBLE_LOAD))


class CoreShare:
    """A context in which `adjust` sets PyTorch's threads to the number of free cores, at most what it had before."""

    def __enter__(self) -> "CoreShare":
        self._most = torch.get_num_threads()
        # Off Linux there is nothing to measure by, and the threads are left as they are.
        self._usage = read_usage() if self._most > 1 and Path("/proc/stat").exists() else None
        if self._usage:
            torch.set_num_threads(1)  # until the first measurement
        return self

    def __exit__(self, *error: object) -> None:
        torch.set_num_threads(self._most)

    def adjust(self) -> None:
        """Call it between pieces of work, as often as is convenient."""
        if self._usage is None or time.monotonic() - self._usage.clock < MEASURE_S:
            return
        usage = read_usage()
        threads = min(self._most, free_cores(self._usage, usage, len(os.sched_getaffinity(0))))
        self._usage = usage
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)

    def adjusting(self, recordings: list[Recording]) -> list[Recording]:
        """The recordings, made to call `adjust` at each frame that is read."""

        def adjusted(recording: Recording) -> Recording:
            def frames() -> Iterator[Frame]:
                for frame in recording.frames():
                    self.adjust()
                    yield frame

            return replace(recording, frames=frames)

        return [adjusted(recording) for recording in recordings]


def seconds_kept_waiting() -> float:
    """How long this thread has been ready to run with no core free for it, or 0 if the kernel does not say."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0
