"""Arrays that are slow to make, kept in a folder until the code that makes them changes."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np


def cached_arrays(
    folder: Path, name: str, code: Iterable[Path], make: Callable[[], dict[str, np.ndarray]], inputs: str = ""
) -> dict[str, np.ndarray]:
    """What `make` returns, read from the folder if these source files made it before from the same inputs."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in code) + inputs.encode()).hexdigest()
    path = folder / f"{name}-{digest[:12]}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.npz")  # Another process must never read half a file.
        arrays: dict[str, Any] = make()
        np.savez(partial, **arrays)
        partial.replace(path)
    with np.load(path) as stored:
        return dict(stored)
