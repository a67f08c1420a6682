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

from ..system.files import require_empty
from .measures import FAILED, Options, Row

# The module of each part's `<part>_rows`, and whether it runs once for each model.
PARTS = {
    "step": ("benchmark.step", True), "baseline": ("benchmark.baselines", False), "replay": ("benchmark.step", True),
    "node": ("benchmark.node", True), "recorder": ("benchmark.node", False), "workflow": ("benchmark.workflow", False),
    "motion": ("benchmark.motion", False), "gpu": ("benchmark.gpu", False),
}  # fmt: skip
GPU_TABLES = "kernels", "steps", "training"  # The part `gpu` has a `<table>_rows` for each.


def run(options: Options, only: list[str], out: Path | None) -> None:
    import torch

    from ..devices import requested_device
    from ..model.checkpoint import shipped_names

    if unknown := set(only) - set(PARTS):
        raise ValueError(f"there is no part {min(unknown)!r}; they are {', '.join(PARTS)}")
    if out:
        require_empty(out)
    device, cpu = (
        requested_device(options.device),
        re.search("model name.*: (.*)", Path("/proc/cpuinfo").read_text("utf-8")),
    )
    machine = (
        f"{cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} cores, PyTorch {torch.__version__}"
    )
    machine += f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ", no GPU used"
    failures = 0
    print(text := machine + "\n")
    results: dict[str, object] = {"machine": machine}
    for part in only or PARTS:
        module, each_model = PARTS[part]
        if module == "benchmark.node" and not importlib.util.find_spec("rclpy"):
            section = f"## {part}\n\nNot run: it needs ROS 2.\n"
        elif part == "gpu" and device.type != "cuda":
            cause = "--device is cpu" if options.device == "cpu" else f"PyTorch {torch.__version__} sees no GPU"
            section = f"## {part}\n\nNot run: {cause}.\n"
        elif part == "gpu":
            tables = results[part] = gpu_tables(options)
            failures = sum(row["result"].startswith(FAILED) for rows in tables.values() for row in rows)
            section = "\n".join(f"## {part}: {name}\n\n{_table(rows)}\n" for name, rows in tables.items())
        else:
            jobs = [(model, options) for model in options.models or shipped_names()] if each_model else [(options,)]
            rows = results[part] = [row for job in jobs for row in _apart(module, part, job)]
            section = f"## {part}\n\n{_table(rows) if rows else 'Not run: it needs --data.'}\n"
        print(section, flush=True)
        text += "\n" + section
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "bench.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
        (out / "bench.md").write_text(text, encoding="utf-8")
    if failures:
        raise ValueError(f"{failures} of the GPU's checks failed")


def gpu_tables(options: Options) -> dict[str, list[Row]]:
    """Each table has a process of its own, as a lasting CUDA error spoils all that follows it."""
    tables = {}
    for name in GPU_TABLES:
        try:
            tables[name] = _apart(PARTS["gpu"][0], name, (options,))
        except BrokenExecutor:
            tables[name] = [{"result": f"{FAILED}: its process crashed"}]
    return tables


def _apart(module: str, part: str, arguments: tuple) -> list[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_rows, module, part, arguments).result()


def _rows(module: str, part: str, arguments: tuple) -> list[Row]:
    if part != "workflow":  # whose children would count this process's memory as theirs
        from ..devices import tune_for_streaming

        tune_for_streaming()
    return list(getattr(importlib.import_module(f"fourd_perception.{module}"), f"{part}_rows")(*arguments))


def _table(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(key, "")) for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
