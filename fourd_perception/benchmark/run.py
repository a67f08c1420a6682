"""Runs the benchmark's parts, each in a fresh process so that peak memory is its own, and tabulates them."""

import importlib
import importlib.util
import json
import multiprocessing
import os
import platform
import re
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ..system.files import require_empty
from .measures import FAILED, Options, Row


class Part(NamedTuple):
    """One table of the benchmark. Its module has a function `<part>_rows` that yields the rows."""

    module: str  # within this package
    each_model: bool = False  # whether that function is called for each model
    by_default: bool = True  # whether it runs when --only is not given

    @property
    def needs_ros(self) -> bool:
        """Whether it runs real nodes."""
        return self.module.startswith("live.")


PARTS = {
    "step": Part("step", each_model=True),
    "baseline": Part("baselines"),
    "replay": Part("step", each_model=True),
    "node": Part("live.node", each_model=True),
    "recorder": Part("live.recorder"),
    "workflow": Part("workflow"),
    "motion": Part("motion"),
    "kernels": Part("kernel_count", each_model=True),
    "gpu": Part("gpu"),
    "soak": Part("live.soak", by_default=False),  # It takes a quarter of an hour.
}
GPU_TABLES = "kernels", "loading", "steps", "training"  # The part `gpu` has a `<table>_rows` for each.


def run(options: Options, only: list[str], out: Path | None) -> None:
    """Print a table for each part, and write them all to `out`. Raises ValueError at the end if a check failed."""
    if unknown := set(only) - set(PARTS):
        raise ValueError(f"there is no part {min(unknown)!r}; they are {', '.join(PARTS)}")
    if out:
        require_empty(out)
    machine = _describe_machine(options.device)
    results: dict[str, object] = {"machine": machine}
    sections, failures = [f"{machine}\n"], []
    print(sections[0])
    with _new_process() as shared:  # It starts only if it is given work.
        for part in only or [name for name, entry in PARTS.items() if entry.by_default]:
            if reason := _reason_to_skip(part, options):
                tables = {}
            elif part == "gpu":
                results[part] = by_name = gpu_tables(options)
                tables = {f"{part}: {name}": rows for name, rows in by_name.items()}
            else:
                # A quick run only shows that the parts work, so it saves starting a process for each.
                results[part] = rows = _part_rows(part, options, shared if options.quick else None)
                tables = {part: rows} if rows else {}
            section = "\n".join(f"## {title}\n\n{_table(rows)}\n" for title, rows in tables.items())
            sections.append(section or f"## {part}\n\nNot run: {reason or 'it needs --data'}.\n")
            print(sections[-1], flush=True)
            if failed := sum(row.get("result", "").startswith(FAILED) for rows in tables.values() for row in rows):
                failures.append(f"{failed} of the {'GPU' if part == 'gpu' else part}'s checks failed")
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "bench.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
        (out / "bench.md").write_text("\n".join(sections), encoding="utf-8")
    if failures:
        raise ValueError("; ".join(failures))


# PyTorch is imported only inside functions. Each part's process imports this module, and the processes that
# `workflow` starts would count its memory as theirs.


def _describe_machine(device_name: str) -> str:
    import torch

    from ..devices import requested_device

    device = requested_device(device_name)
    cpu = re.search("model name.*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    gpu = torch.cuda.get_device_name(device) if device.type == "cuda" else "no GPU used"
    cores = len(os.sched_getaffinity(0))
    return f"{cpu[1] if cpu else platform.machine()}, {cores} cores, PyTorch {torch.__version__}, {gpu}"


def _reason_to_skip(part: str, options: Options) -> str:
    import torch

    from ..devices import requested_device

    if PARTS[part].needs_ros and not importlib.util.find_spec("rclpy"):
        return "it needs ROS 2"
    if part == "gpu" and requested_device(options.device).type != "cuda":
        return "--device is cpu" if options.device == "cpu" else f"PyTorch {torch.__version__} sees no GPU"
    return ""


def _part_rows(part: str, options: Options, shared: ProcessPoolExecutor | None) -> list[Row]:
    from ..model.checkpoint import shipped_names

    module, each_model, _ = PARTS[part]
    calls = [(model, options) for model in options.models or shipped_names()] if each_model else [(options,)]
    if shared:
        return [row for arguments in calls for row in shared.submit(_rows, module, part, arguments).result()]
    return [row for arguments in calls for row in _in_new_process(module, part, arguments)]


def gpu_tables(options: Options) -> dict[str, list[Row]]:
    """Each table has a process of its own, as a lasting CUDA error spoils all that follows it."""
    tables = {}
    for name in GPU_TABLES:
        try:
            tables[name] = _in_new_process(PARTS["gpu"].module, name, (options,))
        except BrokenExecutor:
            tables[name] = [{"result": f"{FAILED}: its process crashed"}]
    return tables


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _in_new_process(module: str, part: str, arguments: tuple) -> list[Row]:
    with _new_process() as process:
        return process.submit(_rows, module, part, arguments).result()


def _rows(module: str, part: str, arguments: tuple) -> list[Row]:
    return list(getattr(importlib.import_module(f".{module}", __package__), f"{part}_rows")(*arguments))


def _table(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(key, "")) for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
