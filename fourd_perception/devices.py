"""Choosing a device, and the process-wide settings that our own commands and nodes run best with."""

import contextlib
import functools
import gc
import logging
from collections.abc import Iterator

import torch

from .ops.kernels.check import check_kernels
from .ops.neighbours import triton_fault
from .system.allocator import keep_freed_memory

CPU = torch.device("cpu")
log = logging.getLogger(__name__)


class DeviceError(OSError):
    """A GPU that was asked for by name has failed during a step."""


@functools.cache
def choose_device(name: str) -> torch.device:
    """The device for training and other batched work. The choice holds for the whole process.

    If a GPU cannot run the kernels, `auto` gives the CPU and a named one raises ValueError.
    """
    device = requested_device(name)
    if device == CPU:
        return device
    try:
        check_kernels(device)
        if slow_kernels := triton_fault(device):
            log.warning(slow_kernels)
    except Exception as error:  # CUDA, cuBLAS and Triton each have their own kinds.
        fault = f"{device} cannot be used: {cause_of(error)}"
    else:
        return device
    release_gpu_memory()
    if name != "auto":
        raise ValueError(fault)
    log.warning("Running on the CPU, as %s", fault)
    return CPU


def requested_device(name: str) -> torch.device:
    """The device that a name stands for, untried. `auto` is the first GPU, if there is one."""
    if name == "auto":
        return torch.device("cuda", 0) if torch.cuda.is_available() else CPU
    if name == "cpu":
        return CPU
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise ValueError(f"the device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"there is no device {name!r}: PyTorch {torch.__version__} sees {torch.cuda.device_count()} GPUs"
        )
    return torch.device("cuda", int(index or 0))


def cause_of(error: BaseException) -> str:
    """An error's first line. CUDA's go on with advice for debugging PyTorch."""
    if isinstance(error, DeviceError) and error.__cause__:
        return cause_of(error.__cause__)
    return str(error).strip().partition("\n")[0] or type(error).__name__


def release_gpu_memory() -> None:
    """Give back what is no longer referred to. CUDA's own context stays until the process ends."""
    gc.collect()
    with contextlib.suppress(RuntimeError):  # After a lasting error, every CUDA call raises.
        torch.cuda.empty_cache()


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
