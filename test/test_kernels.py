"""Every implementation of sampling and search, against brute force in float64."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from fourd_perception.ops import neighbours
from fourd_perception.ops.kernels import OFF_PLANE_COST, plain

TIE = 4e-3  # the keys' precision


@pytest.fixture(params=["cpu", "plain", "gpu"])
def kernels(request):
    device = "cpu"
    if request.param == "gpu":
        if importlib.util.find_spec("triton") is None:
            pytest.skip("Triton is not installed")
        if torch.cuda.is_available():
            device = "cuda"
    module = importlib.import_module(f"fourd_perception.ops.kernels.{request.param}")

    def call(name, *arguments):
        if request.param == "cpu":
            return getattr(module, name)(*arguments)
        moved = (torch.from_numpy(a).to(device) if isinstance(a, np.ndarray) else a for a in arguments)
        return getattr(module, name)(*moved).cpu().numpy()

    return call


def cloud(seed, size):
    return np.random.default_rng(seed).normal(size=(2, size, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("queries", "size", "count"), [(1, 5, 5), (37, 100, 1), (130, 700, 1), (70, 512, 12), (3, 4096, 4), (40, 9000, 3)]
)
def test_nearest(kernels, queries, size, count):
    asked, points = cloud(0, queries), cloud(1, size)
    found = kernels("nearest", asked, points, count, None)
    for item in range(2):
        distances = cdist(asked[item], points[item], "sqeuclidean")
        assert all(len(set(row)) == count for row in found[item])
        np.testing.assert_allclose(np.take_along_axis(distances, found[item], 1), np.sort(distances)[:, :count], TIE)


@pytest.mark.parametrize("order", ["scan", "shuffled"])
def test_nearest_surface(kernels, order):
    asked, points, normals = cloud(0, 777), cloud(1, 90), cloud(2, 90)
    if order == "scan":  # Close neighbours in a row are what lets the CPU kernel skip points.
        asked = 1 + np.cumsum(asked / 100, 1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    offsets = asked[:, :, None].astype(float) - points[:, None]
    costs = (offsets**2).sum(-1) + OFF_PLANE_COST * (offsets * normals[:, None]).sum(-1) ** 2
    weights = np.random.default_rng(3).uniform(1, 30, (2, 90, 1)).astype(np.float32)
    costs *= weights[:, None, :, 0]
    found = kernels("nearest", asked, points, 1, np.concatenate([normals, weights], -1))
    np.testing.assert_allclose(np.take_along_axis(costs, found, 2)[..., 0], costs.min(2), TIE)


@pytest.mark.parametrize(("size", "count"), [(7, 7), (300, 40), (4096, 12)])
def test_farthest_points(kernels, size, count):
    points, weights = cloud(0, size), np.random.default_rng(1).uniform(0.1, 1, (2, size)).astype(np.float32)
    for item, chosen in enumerate(kernels("farthest_points", points, weights, count)):
        assert weights[item, chosen[0]] >= weights[item].max() * (1 - TIE)
        for step in range(1, count):
            scores = weights[item] * cdist(points[item], points[item, chosen[:step]], "sqeuclidean").min(1)
            assert scores[chosen[step]] >= scores.max() * (1 - TIE)


@pytest.fixture(params=["plain", "gpu"])
def on_device(request):
    """The kernels that take tensors, and their device."""
    if request.param == "gpu":
        pytest.importorskip("triton")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return importlib.import_module(f"fourd_perception.ops.kernels.{request.param}"), device


@pytest.mark.parametrize("size", [5, 100, 4200])
def test_searching_blocks_finds_the_nearest_surface(on_device, size):
    module, device = on_device
    asked, (points, normals) = torch.from_numpy(cloud(0, 41)[0]), torch.from_numpy(cloud(1, size))
    patches = torch.cat([torch.nn.functional.normalize(normals), 1 + 30 * points[:, :1].square()], 1)
    wanted = torch.full((82,), -1, dtype=torch.int32)
    found, rows = wanted.to(device, copy=True), torch.arange(0, 82, 2)
    wanted[rows] = neighbours.nearest_surface(asked[None], points[None], patches[None])[0].int()
    blocks = plain.Blocks.of(points.to(device), patches.to(device))
    module.nearest_in_blocks(asked.to(device), rows.to(device), blocks, found)
    assert found.tolist() == wanted.tolist()
    module.nearest_in_blocks(asked[:3].to(device) * torch.nan, rows[:3].to(device), blocks, found)
    assert 0 <= found[:6:2].min() <= found.max() < size


@pytest.mark.parametrize("kinds", [3, 300, 1 << 40])
def test_first_of_each(on_device, kinds):
    module, device = on_device
    keys = np.random.default_rng(0).integers(-kinds // 3, kinds, 1000) << 20
    wanted = [row for row in sorted(np.unique(keys, return_index=True)[1]) if keys[row] >= 0]
    assert module.first_of_each(torch.from_numpy(keys).to(device)).nonzero()[:, 0].tolist() == wanted


def test_planes_are_the_cpus(on_device):
    module, device = on_device
    points, towards = torch.from_numpy(cloud(0, 200) * np.float32([1, 1, 0.05]) + 30), torch.from_numpy(cloud(1, 150))
    around = neighbours.nearest(points[:, :150], points, 10)
    around[:, 0] = 0  # A neighbourhood may be one point, repeated.
    found = module.fit_planes(points.to(device), around.to(device), towards.to(device))
    torch.testing.assert_close(
        found, neighbours.fit_planes(points, around, towards), atol=1e-3, rtol=0, check_device=False
    )


def test_identical_points_give_indices_in_range(kernels):
    points = np.ones((1, 20, 3), np.float32)
    assert sorted(kernels("nearest", points, points, 20, None)[0, 0]) == list(range(20))
    assert set(kernels("farthest_points", points, points[..., 0], 5)[0]) <= set(range(20))


def test_too_many_points_are_refused():
    with pytest.raises(ValueError, match="at most 32768"):
        neighbours.nearest(torch.zeros(1, 1, 3), torch.zeros(1, 32769, 3))


@pytest.mark.parametrize("size", [50, 5000])
def test_nan_gives_indices_in_range(kernels, size):
    found = kernels("nearest", cloud(0, 9) * np.nan, -cloud(1, size) * np.nan, 3, None)
    assert 0 <= found.min() <= found.max() < size


def test_planes_agree_with_an_eigendecomposition():
    points = torch.from_numpy(cloud(0, 60) * np.float32([1, 1, 0.05]))
    around, up = neighbours.nearest(points, points, 10), torch.ones(2, 60, 3) * torch.tensor([0, 0, 1])
    patch = neighbours.gather(points, around)
    weakest = torch.linalg.eigh((patch - patch.mean(2, True)).mT @ (patch - patch.mean(2, True)))[1][..., 0]
    torch.testing.assert_close(
        neighbours.fit_planes(points, around, up), plain.fit_planes(points, around, up), atol=1e-4, rtol=0
    )
    assert (neighbours.fit_planes(points, around, up)[0] * weakest).sum(-1).abs().min() > 0.999


@pytest.mark.parametrize("module", [neighbours, plain])
def test_gather_max_and_its_gradient(module):
    values, around = torch.from_numpy(cloud(0, 30)).requires_grad_(), torch.randperm(30).view(1, 10, 3).repeat(2, 2, 1)
    ours, wanted = module.gather_max(values, around), neighbours.gather(values, around).amax(2)
    torch.testing.assert_close(ours, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(peaks.square().sum(), values) for peaks in (ours, wanted)))


@pytest.mark.parametrize("module", [neighbours, plain])
def test_connected_components(module):
    order = np.random.default_rng(0).permutation(60)
    links = np.arange(60)
    links[order[1:]] = np.where(np.arange(1, 60) % 20, order[:-1], order[1:])  # three chains, linked one way
    groups = module.connected_components(torch.from_numpy(links)[:, None]).numpy()[order].reshape(3, 20)
    np.testing.assert_array_equal(groups, order.reshape(3, 20).min(1, keepdims=True).repeat(20, 1))


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from fourd_perception.ops.kernels import gpu_programs as programs

search = dict(lanes=256, rows=16)
for kernel, warps, constants in [
    (programs.farthest_points, 8, dict(size=4096, count=512, block=4096)),
    (programs.nearest, 4, dict(size=12288, count=10, planar=False, mask=16383, depth=64, **search)),
    (programs.nearest, 4, dict(size=8, count=1, planar=True, mask=4095, depth=1, **search)),
    (programs.nearest, 4, dict(size=56, count=3, planar=False, mask=4095, depth=1, lanes=256, rows=4)),
    (programs.nearest_in_blocks, 1, dict(count=192, padded=256, size=64, mask=16383, at_once=4)),
    (programs.fit_planes, 4, dict(count=10, block=128)),
    (programs.drop_repeats, 4, dict(total=300000, slots=1 << 20, block=128)),
]:
    kinds = dict.fromkeys(["chosen", "found", "rows", "neighbours", "keys", "table"], "*i64")
    kinds |= dict(total="i32", size="i32", first="*u1") | dict.fromkeys(constants, "constexpr")
    source = ASTSource(kernel, {name: kinds.get(name, "*fp32") for name in kernel.arg_names}, constants)
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32), dict(num_warps=warps)).asm["cubin"]))
"""


@pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="Triton is not installed")
def test_the_triton_kernels_compile_for_an_h100():
    """The interpreter accepts code that the compiler would not. Compiling needs no GPU."""
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    sizes = subprocess.run([sys.executable, "-c", COMPILE], env=environment, stdout=subprocess.PIPE, check=True).stdout
    assert [int(size) > 1000 for size in sizes.split()] == [True] * 7
