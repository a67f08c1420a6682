"""What every part of the benchmark shares."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Row = dict[str, Any]
PASSED, FAILED = "passed", "FAILED"  # how the `result` of a row that checks something begins


class Options(NamedTuple):
    """The command's options, which every part is given."""

    models: list[str]
    device: str
    data: Path | None
    quick: bool

    def real(self, name: str) -> Path | None:
        """The folder of this data set, if `--data` has it."""
        return self.data / name if self.data and (self.data / name).is_dir() else None


def timed(work: Callable[[int], object], seconds: float, least: int = 5, most: int = 1000) -> Row:
    """The `spread` of the times of `work(0)`, `work(1)` and so on, for about `seconds` and `least` to `most` calls."""
    times, end = [], time.perf_counter() + seconds
    for index in itertools.count():
        start = time.perf_counter()
        if index >= most or (index >= least and start > end):
            break
        work(index)
        times.append(1e3 * (time.perf_counter() - start))
    return spread(times)


def spread(times_ms: list[float]) -> Row:
    """The median and the 99th percentile, as columns of a table."""
    return {"median ms": float(np.median(times_ms)), "99th ms": float(np.percentile(times_ms, 99))}


def peak_mb(pid: int | str = "self") -> float:
    """The most memory that a process has had resident."""
    return _status_mb(pid, "VmHWM")


def resident_mb(pid: int) -> float:
    """The memory that a process has resident now."""
    return _status_mb(pid, "VmRSS")


def _status_mb(pid: int | str, key: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
    return int(status.split(f"{key}:")[1].split()[0]) / 1024


def there_and_back(items: list, index: int) -> Any:
    """The item at this place of an endless sequence that runs forwards and backwards, and so never jumps."""
    cycle = items + items[-2:0:-1]
    return cycle[index % len(cycle)]
