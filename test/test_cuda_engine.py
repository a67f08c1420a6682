"""The GPU's engine beside the CPU's. Without a GPU it runs on CPU tensors, with stand-ins for streams and capture."""

import contextlib
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from helpers import SCAN, slow

from fourd_perception import Perceiver
from fourd_perception.devices import DeviceError
from fourd_perception.frontend.samplers.voxels import sample_scan
from fourd_perception.frontend.samplers.voxels_in_torch import sample_padded_scan
from fourd_perception.input_config import VoxelSampling
from fourd_perception.runtime import cuda_graph
from fourd_perception.runtime.cuda import CudaEngine
from fourd_perception.runtime.device_trial import differences
from fourd_perception.simulation import street

fused_or_not = pytest.mark.parametrize("fused", [False, pytest.param(True, marks=slow)], ids=["unfused", "fused"])


@pytest.fixture
def device(monkeypatch, tmp_path):
    if torch.cuda.is_available():
        return torch.device("cuda", 0)

    @torch.no_grad()
    def capture(run):
        results = run()
        return lambda: cuda_graph.overwrite(results, run()), results

    def fuse(*arguments):
        from interpreted import interpreted

        return interpreted(tmp_path, *arguments)

    monkeypatch.setattr(cuda_graph, "capture", capture)
    monkeypatch.setattr(cuda_graph, "fuse", fuse)
    for name in "device", "stream":
        monkeypatch.setattr(torch.cuda, name, contextlib.nullcontext)
    for name in "Stream", "current_stream":
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    return torch.device("cpu")


def play(perceiver, frames):
    perceiver.reset()
    return [perceiver.step(frame.points, frame.stamp_ns) for frame in frames]


def scan_model(untrained):
    config, network = untrained(**SCAN, input={"voxels": {"max_points": 5000}})
    return Perceiver(config.model_copy(update={"axes": "body", "range_m": (1, 80)}), network, "cpu")


@fused_or_not
def test_a_camera_gets_the_cpus_answers(device, fused, frames, expected):
    perceiver = Perceiver.load("tabletop", "cpu")
    perceiver._engine = CudaEngine(perceiver.network, device, fused)
    for _ in range(2):  # The second time shows that a reset clears the state.
        results = play(perceiver, frames[:4])
        assert max(differences(results, expected[0][:4]).values()) < 0.02
        np.testing.assert_array_equal(results[-1].valid, expected[0][3].valid)


@pytest.mark.parametrize("size", [(16, 8), (128, 24), (512, 32)], ids=["under a quarter", "whole", "subsampled"])
@fused_or_not
def test_a_scan_gets_the_cpus_answers(device, fused, untrained, size):
    perceiver, scans = scan_model(untrained), list(street.episode(5, 0.3, size=size).frames())
    wanted = play(perceiver, scans)
    perceiver._engine = CudaEngine(perceiver.network, device, fused)
    results = play(perceiver, scans)
    assert max(differences(results, wanted).values()) < 0.02
    np.testing.assert_allclose(results[-1].pose, wanted[-1].pose, atol=0.01)


def test_a_fault_in_sampling_a_scan_is_the_devices(device, untrained):
    perceiver, scans = scan_model(untrained), list(street.episode(5, 0.1, size=(128, 24)).frames())
    perceiver._engine = CudaEngine(perceiver.network, device, fused=False)
    perceiver._engine._scan._graph.replay = MagicMock(side_effect=RuntimeError("an illegal memory access"))
    with pytest.raises(DeviceError, match="failed: an illegal memory access"):
        play(perceiver, scans)


@pytest.mark.parametrize(("size", "count"), [((64, 16), 2048), ((1024, 32), 4096)])
def test_voxel_sampling_gives_the_same_rows_in_pytorch(size, count):
    points, settings = next(iter(street.episode(3, 0.1, size=size).frames())).points, VoxelSampling()
    points = np.ascontiguousarray(points[np.isfinite(points).all(1), :3])
    padded = torch.cat([torch.from_numpy(points), torch.full((100, 3), -5.0)])
    rows, ground = sample_padded_scan(padded, torch.arange(len(padded)), torch.tensor([len(points)]), count, settings)
    ours, wanted = (
        zip(rows.tolist(), ground.tolist(), strict=True),
        zip(*sample_scan(points, count, settings), strict=True),
    )
    # A processor that has no fused multiply-add may round a point or two into the next voxel.
    differing = set(ours) ^ set(wanted)
    assert len(differing) <= 4
    assert differing or rows.tolist() == sample_scan(points, count, settings)[0].tolist()
