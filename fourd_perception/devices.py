"""Choosing a device, and the process-wide settings that our own commands and nodes run best with."""

import contextlib
from collections.abc import Iterator

import torch

from .allocator import keep_freed_memory


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
    if name == "cpu":
        return torch.device("cpu")
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise ValueError(f"the device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"there is no device {name!r}: PyTorch {torch.__version__} sees {torch.cuda.device_count()} GPUs"
        )
    return torch.device("cuda", int(index or 0))


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """A step's tensors are small. More threads gain it little, and stall it badly when another process is busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def tune_for_streaming() -> None:
    """Keep all of this process's PyTorch to one thread, and not only the step."""
    keep_freed_memory()
    torch.set_num_threads(1)
