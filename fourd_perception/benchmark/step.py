"""The Python call, whole and stage by stage, and `fourd replay` beside it."""

import contextlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from ..evaluation.replay import replay
from ..frontend.front_end import FrontEnd
from ..frontend.samplers import SAMPLERS
from ..io.bag.input import BagInput
from ..io.bag.reader import Bag
from ..perceiver import Perceiver
from ..runtime import engine, step
from ..runtime.upsampling import HostUpsampling
from .baselines import baseline_rows
from .inputs import Input, inputs_for, write_bag
from .measures import Options, Row, peak_mb, there_and_back, timed


def step_rows(model: str, options: Options) -> Iterator[Row]:
    """Each input's step, beside KISS-ICP's scan in the same process, and then stage by stage on the CPU."""
    kiss_ms = next(baseline_rows(options)).get("median ms")
    perceiver = Perceiver.load(model, options.device)
    for source in inputs_for(perceiver.description, options):
        clouds = source.clouds()
        Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")  # The peak counts from here.
        row = {"model": model, "input": source.name, "points": len(clouds[0])}
        row |= time_steps(perceiver, source, clouds, options) | {"host MB": peak_mb()}
        if kiss_ms:
            row["times KISS-ICP"] = row["median ms"] / kiss_ms
        if perceiver.device.type == "cuda":
            yield row | {"GPU MB": torch.cuda.max_memory_reserved(perceiver.device) / 2**20}
            continue
        with _stages(perceiver) as stages:
            time_steps(perceiver, source, clouds, options._replace(quick=True))
        yield row | {name: float(np.median(times)) for name, times in stages.items()}


def replay_rows(model: str, options: Options) -> Iterator[Row]:
    """Reading, stepping, and writing the output bag and the report."""
    perceiver = Perceiver.load(model, options.device)
    for source in inputs_for(perceiver.description, options):
        clouds = source.clouds()
        step_ms = time_steps(perceiver, source, clouds, options)["median ms"]
        count = 10 if options.quick else int(np.clip(4000 / step_ms, 20, 500))
        with tempfile.TemporaryDirectory() as scratch:
            write_bag(Path(scratch, "in"), source, clouds, count)
            Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
            start = time.perf_counter()
            replay(perceiver, BagInput(Bag(Path(scratch, "in"))), Path(scratch, "out"))
            each_ms = 1e3 * (time.perf_counter() - start) / count
        row = {"model": model, "input": source.name, "points": len(clouds[0]), "ms a frame": each_ms}
        yield row | {"step ms": step_ms, "% of the step's rate": 100 * step_ms / each_ms, "host MB": peak_mb()}


def time_steps(perceiver: Perceiver, source: Input, clouds: list[np.ndarray], options: Options) -> Row:
    """The Python call, with a label for every point."""
    perceiver.reset()
    return timed(
        lambda index: perceiver.step(there_and_back(clouds, index), source.stamp_ns(index)).labels,
        0.3 if options.quick else 3,
    )


@contextlib.contextmanager
def _stages(perceiver: Perceiver) -> Iterator[dict[str, list[float]]]:
    times: dict[str, list[float]] = defaultdict(list)
    sampler = SAMPLERS[perceiver.network.settings.sampling]
    stages = {
        "validate": (FrontEnd, "accept"), "draw": (sampler, "draw"), "ICP": (FrontEnd, "_track"),
        "saliency": (sampler, "refine"), "sample": (sampler, "sample"), "neighbours": (step, "find_neighbourhoods"),
        "network": (perceiver._engine, "run_network"), "objects": (engine, "finish"),
        "upsample": (HostUpsampling, "finish"),
    }  # fmt: skip

    def watched(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start, result = time.perf_counter(), function(*arguments, **options)
            times[name].append(1e3 * (time.perf_counter() - start))
            return result

        return call

    with contextlib.ExitStack() as stack:
        for name, (owner, attribute) in stages.items():
            stack.enter_context(patch.object(owner, attribute, watched(name, getattr(owner, attribute))))
        yield times
