"""Whole commands, each in a process of its own, on a recording and on one ten times as long."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .measures import Options, Row


def fourd(*arguments: object) -> Row:
    """Run one command, and return its time and peak memory. Raises ValueError if it fails."""
    start, command = time.perf_counter(), [sys.executable, "-m", "fourd_perception.cli", *map(str, arguments)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = 0
        if status:
            log.seek(0)
            raise ValueError(f"fourd {arguments[0]} failed: {log.read()[-500:].decode(errors='replace')}")
    return {"seconds": time.perf_counter() - start, "host MB": usage.ru_maxrss / 1024}


def workflow_rows(options: Options) -> Iterator[Row]:
    """A row for each command, on each length of simulated recording."""
    yield {"command": "--help", "seconds": min(fourd("--help")["seconds"] for _ in range(3))}
    model, steps = ("--model", "tabletop", "--device", options.device), 2 if options.quick else 20
    for seconds in (1,) if options.quick else (20, 200):
        with tempfile.TemporaryDirectory() as scratch:
            bag, out = Path(scratch, "bag"), Path(scratch, "out")
            fourd("simulate", "--seconds", seconds, "--out", bag)
            commands = {
                "inspect": ("inspect", bag),
                "label export": ("label", "export", bag, "--out", out / "1"),
                "evaluate, with its report": ("evaluate", "--data", bag, *model, "--out", out / "2"),
                f"train, {steps} steps": (
                    "train", "--data", bag, "--from", *model[1:], "--out", out / "3", "--set", f"steps={steps}",
                    *["teacher.kind=none"] * options.quick,
                ),
            }  # fmt: skip
            for title, arguments in commands.items():
                yield {"command": title, "clouds": 15 * seconds} | fourd(*arguments)
