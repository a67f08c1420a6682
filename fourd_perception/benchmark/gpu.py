"""Every check and timing of a GPU, beside the CPU's, on simulated data. Given the CPU, it tries that against itself."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.autograd import DeviceType
from torch.profiler import profile

from ..datasets import open_dataset
from ..devices import CPU, cause_of, release_gpu_memory, requested_device
from ..model.checkpoint import load_model, shipped_names
from ..ops.kernels.check import LEAST_AGREEMENT, Case, kernel_cases
from ..ops.neighbours import triton_fault
from ..perceiver import Perceiver
from ..result import Result
from ..runtime.device_trial import UNFUSED, differences, disagreement
from ..runtime.fusion import SWITCH
from ..simulation import street, tabletop
from ..training.recipe import Recipe
from ..training.run import make_accelerator, prepare
from ..training.trainer import Trainer
from .inputs import SEED, Input, inputs_for
from .measures import FAILED, PASSED, Options, Row, peak_mb, timed
from .step import time_steps

FRAMES = 8  # of each input
SIZES = slice(0, 3, 2)  # among the simulated inputs: the smallest, and a usual sensor's
TEACHER = {"kind": "x4d", "weights": None, "stages": 2, "image_size": 64, "streams": 1}


def kernels_rows(options: Options) -> Iterator[Row]:
    """Each kernel's answers and time. Without Triton the answers are right, but come slowly."""
    device = requested_device(options.device)
    if device != CPU:
        yield from _checked({"kernel": "Triton"}, _triton, device)
    for name, case in kernel_cases().items():
        yield from _checked({"kernel": name}, _kernel, case, device)


def loading_rows(options: Options) -> Iterator[Row]:
    """Each model's load and its kernels in a step. They load side by side, as a first load compiles those."""
    models = options.models or shipped_names()
    workers = min(len(models), len(os.sched_getaffinity(0)))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for model, loading in [(model, pool.submit(_first_load, model, options)) for model in models]:
            yield from _checked({"model": model}, _loaded, loading)


def steps_rows(options: Options) -> Iterator[Row]:
    """Each model's check at load, and then its agreement and times on a small input and a large one."""
    for model in options.models or shipped_names():
        yield from _checked({"model": model}, _steps, model, options)


def training_rows(options: Options) -> Iterator[Row]:
    """A few steps of training from each model, with a small teacher."""
    for model in options.models or shipped_names():
        yield from _checked({"model": model}, _training, model, options)


def _checked(title: Row, check: Callable[..., Iterator[Row]], *arguments: Any) -> Iterator[Row]:
    """A check that raises is a finding, and the others must still run."""
    try:
        for row in check(*arguments):
            yield title | row
    except Exception as error:
        yield title | _outcome(cause_of(error))


def _outcome(fault: str) -> Row:
    return {"result": f"{FAILED}: {fault}" if fault else PASSED}


def _triton(device: torch.device) -> Iterator[Row]:
    yield _outcome(triton_fault(device))


def _kernel(case: Case, device: torch.device) -> Iterator[Row]:
    share, moved = case.agreement(device), case.on(device)
    yield _outcome("its answers are not the CPU's" if share < LEAST_AGREEMENT else "") | {
        "% the same": 100 * share,
        "device ms": timed(lambda _: moved.run(), 0.1)["median ms"],
        "CPU ms": timed(lambda _: case.run(), 0.1)["median ms"],
    }


def _first_load(model: str, options: Options) -> Row:
    start = time.perf_counter()
    perceiver = Perceiver.load(model, str(requested_device(options.device)))
    row: Row = {"load s": time.perf_counter() - start}
    # Kernels are counted here, where no step is timed, as the profiler slows all later launches.
    source = next(inputs_for(perceiver.description, options))
    row |= {f"{name} kernels": _profiled(each, source) for name, each in _beside_unfused(perceiver, model).items()}
    return row | {"note": perceiver.device_note}


def _loaded(loading: Future[Row]) -> Iterator[Row]:
    yield _outcome("") | loading.result()


def _steps(model: str, options: Options) -> Iterator[Row]:
    device, reference = requested_device(options.device), Perceiver.load(model, "cpu")
    _reset_peak(device)
    start = time.perf_counter()
    tried = Perceiver.load(model, str(device))  # By name, so that a fault raises.
    load_s = time.perf_counter() - start
    perceivers = _beside_unfused(tried, model) | {"CPU": reference}
    for source in list(inputs_for(reference.description, options._replace(data=None)))[SIZES]:
        clouds = source.clouds(FRAMES)
        found = differences(_play(tried, source, clouds), _play(reference, source, clouds))
        row = {"input": source.name, "points": len(clouds[0])} | _outcome(disagreement(found))
        row |= {f"{name} off, %": 100 * share for name, share in found.items()}
        for name, perceiver in perceivers.items():
            row[f"{name} ms"] = time_steps(perceiver, source, clouds, options._replace(quick=True))["median ms"]
        yield row | {"load s": load_s} | _memory(device)


def _beside_unfused(perceiver: Perceiver, model: str) -> dict[str, Perceiver]:
    if UNFUSED in perceiver.device_note:
        return {"unfused": perceiver}
    with patch.dict(os.environ, {SWITCH: "0"}):
        return {"fused": perceiver, "unfused": Perceiver.load(model, str(perceiver.device))}


def _profiled(perceiver: Perceiver, source: Input) -> int | str:
    """The kernels and copies that the GPU runs in a step, as PyTorch's profiler sees them."""
    clouds = source.clouds(2)
    perceiver.step(clouds[0], source.stamp_ns(0))
    with profile() as profiler:
        perceiver.step(clouds[1], source.stamp_ns(1))
    return sum(event.device_type == DeviceType.CUDA for event in profiler.events()) or "not seen"


def _play(perceiver: Perceiver, source: Input, clouds: list) -> list[Result]:
    perceiver.reset()
    return [perceiver.step(points, source.stamp_ns(index)) for index, points in enumerate(clouds)]


def _training(model: str, options: Options) -> Iterator[Row]:
    device, description = requested_device(options.device), load_model(model)[0]
    values: dict[str, Any] = {"name": model, "init": model, "network": description.network.model_dump()}
    if description.axes == "body":
        episode = street.episode(SEED, 0.8, size=(1024, 32))
        values |= {"data": {"name": "streets"}, "tasks": ["semantic_segmentation"], "streams": 3, "chunk": 2}
        values |= {"label_every": 1, "augment": {"resample": False}}
    else:
        episode = tabletop.episode(SEED, 3)
        values["data"] = {"name": "tabletop_simulator"}
    values["data"] |= {"episodes": 1, "range_m": description.range_m}
    values |= {"streams": 1, "chunk": 2} if options.quick else {"teacher": TEACHER}
    recipe = Recipe.parse(values, "the benchmark's recipe")
    dataset = replace(open_dataset(recipe.data, None), recordings=[episode])
    _reset_peak(device)
    with tempfile.TemporaryDirectory() as scratch:
        clips = prepare(dataset, recipe, Path(scratch))
        trainer = Trainer(recipe, dataset, clips, make_accelerator(recipe, device, Path(scratch)))
        trainer.advance()  # It compiles. Each step raises if its gradients are not finite.
        step_ms = timed(lambda _: trainer.advance(), 0 if options.quick else 3, least=2)["median ms"]
    frames = recipe.streams * recipe.chunk
    row = {"steps": trainer.step, "frames a step": frames, "frames a second": 1e3 * frames / step_ms}
    yield _outcome("") | row | {"precision": trainer.accelerator.mixed_precision} | _memory(device)


def _reset_peak(device: torch.device) -> None:
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
    if device != CPU:
        torch.cuda.init()
        release_gpu_memory()
        torch.cuda.reset_peak_memory_stats(device)


def _memory(device: torch.device) -> Row:
    on_gpu = {} if device == CPU else {"GPU MB": torch.cuda.max_memory_reserved(device) / 2**20}
    return on_gpu | {"host MB": peak_mb()}
