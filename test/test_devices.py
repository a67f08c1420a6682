"""The choice between GPU and CPU, with each way in which a GPU fails injected. None of it runs on a real one."""

import logging
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from stand_in_gpu import StandInGpu

from fourd_perception import Perceiver, devices
from fourd_perception.ops import neighbours
from fourd_perception.ops.kernels import check, plain
from fourd_perception.runtime import fusion
from fourd_perception.runtime.engine import CpuEngine
from fourd_perception.runtime.warm_up import warm_up_frames
from fourd_perception.tracking import moving_objects
from fourd_perception.training.run import training_device

NO_CODE = "CUDA error: no kernel image is available for execution on the device"
NO_COMPILER = "Failed to find C compiler"


def spoiling(field, change):
    return {"spoil": lambda answers: answers._replace(**{field: change(getattr(answers, field))})}


FAULTS = {
    "no kernel image": {"load_error": partial(RuntimeError, NO_CODE)},
    "out of memory": {"load_error": partial(torch.cuda.OutOfMemoryError, "CUDA out of memory")},
    "during capture": {"load_error": partial(RuntimeError, "operation failed due to a previous error during capture")},
    "illegal memory access": {"fails_after": 2},
    "differ from the CPU's: labels": spoiling("label", lambda label: label + 1),
    "differ from the CPU's: moving": spoiling("moving", torch.neg),
    "differ from the CPU's: velocity": spoiling("velocity", lambda velocity: velocity + 5),
    "differ from the CPU's: action_scores": spoiling("onset_and_actions", lambda scores: scores.roll(1)),
    "no longer finite": spoiling("onset_and_actions", lambda scores: scores * torch.nan),
    "state was no longer finite": spoiling("confidence", lambda confidence: confidence * torch.nan),
}


@pytest.fixture
def gpu(monkeypatch, caplog):
    caplog.set_level(logging.WARNING)
    for module in ("devices", "perceiver"):  # ROS's launch, which pytest loads, makes loggers that do not propagate.
        monkeypatch.setattr(logging.getLogger(f"fourd_perception.{module}"), "propagate", True)
    devices.choose_device.cache_clear()
    yield StandInGpu(monkeypatch)
    devices.choose_device.cache_clear()


def assert_as_if_fresh(perceiver, frames, expected):
    for frame, wanted in zip(frames[:3], expected[0], strict=False):
        result = perceiver.step(frame.points, frame.stamp_ns)
        np.testing.assert_array_equal(result.labels, wanted.labels)
        np.testing.assert_array_equal(result.action_scores, wanted.action_scores)
        assert result.stream_id == 0


def test_with_no_gpu_the_warm_up_frames_are_played_once(monkeypatch, caplog):
    runs, run = [], CpuEngine.run
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(CpuEngine, "run", lambda *arguments: runs.append(None) or run(*arguments))
    perceiver = Perceiver.load("tabletop")
    assert len(runs) == len(list(warm_up_frames(perceiver._front_end)))
    assert (perceiver.device.type, perceiver.device_note, caplog.text) == ("cpu", "", "")


def test_a_gpu_that_agrees_and_is_quicker_is_taken(gpu, frames, expected, caplog):
    perceiver = Perceiver.load("tabletop")
    assert (str(perceiver.device), perceiver.gpu_broken, caplog.text) == ("cuda:0", False, "")
    assert "2.0 ms on cuda:0 and 5.0 ms on the CPU" in perceiver.device_note
    assert_as_if_fresh(perceiver, frames, expected)


@pytest.mark.parametrize("cause", FAULTS)
def test_a_broken_gpu_is_passed_over_under_auto_and_refused_by_name(gpu, cause, frames, expected, caplog):
    vars(gpu).update(FAULTS[cause])
    perceiver = Perceiver.load("tabletop")
    assert (perceiver.device.type, perceiver.gpu_broken, gpu.alive_at_release) == ("cpu", True, [0])
    assert cause in perceiver.device_note
    assert caplog.messages == [perceiver.device_note]
    assert_as_if_fresh(perceiver, frames, expected)
    gpu.dead = False
    with pytest.raises(ValueError, match=f"cuda:1 cannot be used: .*{cause}"):
        Perceiver.load("tabletop", "cuda:1")
    assert gpu.alive_at_release == [0, 0]


@pytest.mark.parametrize("cause", ["during capture", "differ from the CPU's: labels", "no longer finite"])
def test_a_gpu_goes_unfused_before_it_is_passed_over(gpu, cause, frames, expected, caplog):
    vars(gpu).update(FAULTS[cause], only_when_fused=True)
    perceiver = Perceiver.load("tabletop")
    assert (str(perceiver.device), perceiver.gpu_broken, perceiver._engine.fused) == ("cuda:0", False, False)
    assert cause in perceiver.device_note.partition("not fused")[2]
    assert caplog.messages == [perceiver.device_note]
    assert_as_if_fresh(perceiver, frames, expected)


@pytest.mark.parametrize("only_when_fused", [True, False])
def test_a_slight_difference_costs_fusion_only_if_fusion_is_its_cause(gpu, only_when_fused):
    vars(gpu).update(spoiling("confidence", lambda confidence: confidence - 0.01), only_when_fused=only_when_fused)
    perceiver = Perceiver.load("tabletop")
    assert (str(perceiver.device), perceiver._engine.fused) == ("cuda:0", not only_when_fused)
    assert ("fusing changes its answers: confidence by 1.0%" in perceiver.device_note) == only_when_fused


def test_fusion_is_not_tried_where_it_cannot_work_or_is_turned_off(gpu, monkeypatch):
    assert fusion.fusion_fault(devices.CPU) == ""
    gpu.triton_fault = NO_COMPILER
    assert "Triton" in fusion.fusion_fault(devices.CPU)
    monkeypatch.setattr(torch, "__version__", "2.3.1+cu121")
    assert "PyTorch 2.8" in fusion.fusion_fault(devices.CPU)
    monkeypatch.undo()
    monkeypatch.setenv("FOURD_FUSE", "0")
    assert fusion.fusion_fault(devices.CPU) == "FOURD_FUSE is 0"


@pytest.mark.parametrize("triton_fault", ["", NO_COMPILER])
def test_a_slower_gpu_is_used_only_by_name(gpu, triton_fault, caplog):
    gpu.step_s, gpu.triton_fault = 0.05, triton_fault
    perceiver = Perceiver.load("tabletop")
    assert (perceiver.device.type, perceiver.gpu_broken, gpu.alive_at_release) == ("cpu", bool(triton_fault), [0])
    assert str(Perceiver.load("tabletop", "cuda").device) == "cuda:0"
    assert ["50.0 ms on cuda:0" in text and triton_fault in text for text in caplog.messages] == [True, True]


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_a_lasting_error_ends_the_stream_and_loses_no_segment(gpu, name, frames, expected, caplog):
    gpu.fails_after = len(frames)
    perceiver = Perceiver.load("tabletop", name)
    segments = [segment for frame in frames for segment in perceiver.step(frame.points, frame.stamp_ns).segments]
    step = partial(perceiver.step, frames[0].points, frames[-1].stamp_ns + 10**8)
    if name == "auto":
        result = step()
        segments += result.segments
        np.testing.assert_array_equal(result.labels, expected[0][0].labels)
        assert (result.stream_id, perceiver.device.type, gpu.alive_at_release) == (1, "cpu", [0])
        assert caplog.messages == [perceiver.device_note]
    else:
        for _ in range(2):
            with pytest.raises(devices.DeviceError, match="cuda:0 failed"):
                step()
        assert len(perceiver.scene_tokens()[0]) == 0
        segments += perceiver.flush()
    assert "illegal memory access was encountered" in perceiver.last_break
    assert segments == expected[1]


def test_training_turns_to_the_cpu_unless_the_gpu_is_named_or_one_of_many(gpu, monkeypatch, caplog):
    monkeypatch.setattr(check.Case, "on", MagicMock(side_effect=RuntimeError(NO_CODE)))
    assert training_device("auto").type == "cpu"
    assert NO_CODE in caplog.text
    with pytest.raises(ValueError, match=f"cuda:0 cannot be used: {NO_CODE}"):
        training_device("cuda")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(ValueError, match="cuda:1 cannot be used"):
        training_device("auto")


def test_training_takes_a_gpu_only_if_its_kernels_are_right(gpu, monkeypatch):
    monkeypatch.setattr(devices, "triton_fault", lambda device: "")
    monkeypatch.setattr(check.Case, "on", lambda case, device: case)
    assert str(training_device("cuda:1")) == "cuda:1"
    monkeypatch.setattr(check.Case, "on", lambda case, device: case._replace(kernel=lambda *_: case.run() + 1))
    assert training_device("auto").type == "cpu"


@pytest.fixture
def triton_kernels(monkeypatch):
    """The Triton module, with launches that are only recorded."""
    pytest.importorskip("triton")
    from fourd_perception.ops.kernels import gpu

    monkeypatch.setattr(gpu, "programs", MagicMock(EMPTY=0))
    neighbours.triton_fault.cache_clear()
    yield gpu
    neighbours.triton_fault.cache_clear()


def test_the_probe_gives_the_kernel_the_columns_that_it_reads(triton_kernels):
    assert neighbours._cuda_kernels(devices.CPU) is triton_kernels
    assert triton_kernels.programs.nearest.__getitem__.return_value.call_args.args[2].shape == (1, 32, 4)


@pytest.mark.parametrize("program", ["nearest", "farthest_points", "fit_planes", "drop_repeats", "nearest_in_blocks"])
def test_if_any_program_cannot_be_compiled_the_plain_kernels_run(triton_kernels, program):
    getattr(triton_kernels.programs, program).__getitem__.return_value.side_effect = RuntimeError(NO_COMPILER)
    assert neighbours._cuda_kernels(devices.CPU) is plain
    assert NO_COMPILER in neighbours.triton_fault(devices.CPU)


def test_triton_gets_a_cache_where_it_has_none(triton_kernels, monkeypatch, tmp_path):
    from triton.runtime.cache import FileCacheManager

    (tmp_path / "file").touch()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "file/cache"))
    monkeypatch.setattr(triton_kernels, "private_folder", lambda: tmp_path)
    assert neighbours.triton_fault(devices.CPU) == ""
    assert Path(FileCacheManager("key").put("code", "name")).is_relative_to(tmp_path / "triton")


def test_triton_launches_on_the_gpu_that_holds_the_tensors(triton_kernels, monkeypatch):
    current, launched_on = [0], []

    def exchange(index):
        current.append(index)
        return current[-2]

    monkeypatch.setattr(torch.cuda, "_exchange_device", exchange)
    monkeypatch.setattr(torch.cuda, "_maybe_exchange_device", exchange)
    for kernel in (triton_kernels.programs.nearest, triton_kernels.programs.farthest_points):
        kernel.__getitem__.return_value.side_effect = lambda *_, **__: launched_on.append(current[-1])
    cloud = MagicMock(shape=(1, 32, 3), is_cuda=True, get_device=lambda: 1)
    triton_kernels.nearest(cloud, cloud, 2, None)
    triton_kernels.farthest_points(cloud, cloud, 2)
    assert (launched_on, current[-1]) == ([1, 1], 0)


@pytest.mark.parametrize("doubtful", [0, 3, 40, 120, 400])
def test_grouping_is_the_same_whether_or_not_the_count_is_known(doubtful, monkeypatch):
    generator = torch.Generator().manual_seed(doubtful)
    things = 20 * torch.rand(16, 3, generator=generator) * torch.tensor([1, 1, 0])
    points = (things.repeat(32, 1) + torch.rand(512, 3, generator=generator)).repeat(2, 1)  # A small scan repeats.
    normals = torch.tensor([1.0, 0, 0]).expand(1024, 3)
    surfaces = torch.stack([torch.cat([points - 0.5 * lag * normals, normals], 1) for lag in range(3)])
    moving = torch.full((1024,), -5.0)
    moving[torch.randperm(1024, generator=generator)[:doubtful]] = 4 * torch.rand(doubtful, generator=generator)
    group = partial(moving_objects.move_as_objects, moving, surfaces, torch.tensor([0, 0.1, 0.2]))
    on_cpu = group()
    monkeypatch.setattr(moving_objects, "known_count", torch.numel)
    torch.testing.assert_close(group(), on_cpu)
