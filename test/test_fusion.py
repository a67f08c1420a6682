"""The fused step, as far as it can be checked without a GPU. FOURD_SLOW=1 adds the shipped models."""

import copy
import functools
import logging
import os
import threading
from typing import NamedTuple

import pytest
import torch
from helpers import SCAN, slow
from torch import nn

from fourd_perception.benchmark import kernel_count
from fourd_perception.benchmark.measures import Options
from fourd_perception.devices import CPU
from fourd_perception.frontend.front_end import FrontEnd, Sensing
from fourd_perception.model.checkpoint import load_model, shipped_names
from fourd_perception.ops.neighbours import nearest
from fourd_perception.ops.trees import leaves, map_tensors
from fourd_perception.runtime import fusion
from fourd_perception.runtime.cuda import Step
from fourd_perception.runtime.cuda_scan import DrawScan
from fourd_perception.runtime.engine import step_input
from fourd_perception.simulation import street

pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(torch.__version__ < fusion.OLDEST_TORCH, reason="PyTorch is too old to fuse")


@pytest.fixture
def fuse(tmp_path):
    """On a GPU the real thing. Otherwise the code for an H100, under Triton's interpreter."""
    if torch.cuda.is_available():

        def on_gpu(module, *example):
            fused = fusion.fuse(copy.deepcopy(module).cuda(), *map_tensors(torch.Tensor.cuda, example))
            return lambda *arguments: map_tensors(torch.Tensor.cpu, fused(*map_tensors(torch.Tensor.cuda, arguments)))

        return on_gpu
    from interpreted import interpreted

    return functools.partial(interpreted, tmp_path)


def assert_nearly_all_close(found, wanted):
    """Rounding may decide a near tie the other way."""
    for ours, theirs in zip(leaves(found), leaves(wanted), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert (~torch.isclose(ours, theirs, atol=2e-3, rtol=1e-3)).sum() <= 0.02 * ours.numel()


@torch.no_grad()
def assert_fused_step_is_the_step(fuse, description, network, frames):
    step, front_end = Step(network), FrontEnd(description.network, Sensing.of(description))
    given, state = step.example(CPU)
    fused = fuse(step, given, state)
    for frame in frames:
        given = step_input(front_end.observe(front_end.accept(frame)))
        given.time.add_(1e6 + 1e-3)  # Single precision would lose the frames' intervals.
        found = fused(given, state)
        assert_nearly_all_close(found, step(given, state))
        state = map_tensors(lambda old, new: old.copy_(new), state, found[-1])
        assert torch.equal(state.geometry.history.pose[:, -1:], given.pose)


def test_a_small_fused_step_is_the_step(fuse, untrained, frames):
    assert_fused_step_is_the_step(fuse, *untrained(kept_frames=4, traces=1, memory=["motion"]), frames[:3])


@slow
@pytest.mark.parametrize("model", shipped_names())
def test_each_shipped_fused_step_is_the_step(fuse, model, frames):
    description, network = load_model(model)
    scene = street.episode(5, 0.3, size=(1024, 32)).frames() if description.axes == "body" else frames[:3]
    assert_fused_step_is_the_step(fuse, description, network, scene)


def test_fused_voxel_sampling_draws_the_same_rows(fuse, untrained):
    draw = DrawScan(untrained(**SCAN, input={"voxels": {"max_points": 4000}})[0].network)
    points, rows, size = example = draw.example(CPU)
    fused, count = fuse(draw, *example), draw.settings.candidates
    scan = torch.from_numpy(next(iter(street.episode(3, 0.1, size=(128, 24)).frames())).points[:, :3])
    size.fill_(len(scan := scan[scan.isfinite().all(1)]))
    points[: len(scan)] = scan
    found, wanted = fused(points, rows, size), draw(points, rows, size)
    assert torch.equal(found[:count], wanted[:count])
    assert_nearly_all_close(found, wanted)


@slow
@pytest.mark.parametrize("model", shipped_names())
def test_a_step_has_few_kernels(model):
    (row,) = kernel_count.kernels_rows(model, Options([], "cpu", None, quick=True))
    assert row["fused"] <= (500 if model == "lidar" else 300) < row["unfused"]


def test_every_kind_of_launch_is_counted():
    code = """
        triton_unused.run(x)
    def call(args):
        buf0 = empty_strided_cuda((3,), (1,), torch.float32)
        triton_poi_fused_add_0.run(arg0_1, buf0, 3, stream=stream0)
        extern_kernels.addmm(arg1_1, reinterpret_tensor(buf0, (1, 3), (3, 1), 0), arg2_1, out=buf1)
        buf2 = torch.ops.fourd.first_of_each.default(buf1)
        buf3 = torch.ops.aten.sort.stable(buf2, stable=True)
        aten.scatter_reduce_.two(buf3, 0, buf4, buf5, reduce='amin', include_self=True)
        buf6.copy_(buf3, False)
    """
    wanted = {"triton": 1, "addmm": 1, "first_of_each": 3, "sort": 12, "scatter_reduce_": 1, "copy_": 1}
    assert kernel_count.fused_calls(code) == wanted


class Found(NamedTuple):
    nothing: None
    neighbours: torch.Tensor


class LibraryCalls(nn.Linear):
    """It needs no kernel of its own, and so no C++ compiler."""

    def forward(self, points):
        moved = super().forward(points)[None]
        return Found(None, nearest(moved, moved, 3))


def test_fusing_is_cached_and_leaves_the_process_as_it_was(monkeypatch, tmp_path, caplog):
    from torch._dynamo.utils import counters
    from torch._inductor import config

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(logging.getLogger(fusion.__name__), "propagate", True)

    def process():
        ours = {name: value for name, value in os.environ.items() if name.endswith("_CACHE_DIR")}
        return ours, config.get_config_copy(), threading.enumerate(), torch.backends.cuda.flash_sdp_enabled()

    before, hits = process(), counters["inductor"]["fxgraph_cache_hit"]
    for module in LibraryCalls(3, 3), LibraryCalls(3, 3):  # Their weights differ.
        points = torch.rand(50, 3, generator=torch.Generator().manual_seed(0))
        with torch.inference_mode():
            assert torch.equal(fusion.fuse(module, points)(points).neighbours, module(points).neighbours)
    assert process() == before
    assert counters["inductor"]["fxgraph_cache_hit"] == hits + 1
    assert caplog.text.count("Compiling the GPU's kernels") == 1
    assert list(tmp_path.glob("fourd_perception/inductor/fxgraph/*"))
