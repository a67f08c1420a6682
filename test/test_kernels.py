"""Every implementation of sampling and search, against brute force in float64."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from fourd_perception.geometry import neighbours
from fourd_perception.geometry.kernels import OFF_PLANE_COST

TIE = 1e-3  # the keys' precision


@pytest.fixture(params=["cpu", "plain", "gpu"])
def kernels(request):
    device = "cpu"
    if request.param == "gpu":
        if importlib.util.find_spec("triton") is None:
            pytest.skip("Triton is not installed")
        if torch.cuda.is_available():
            device = "cuda"
        else:
            os.environ["TRITON_INTERPRET"] = "1"
    module = importlib.import_module(f"fourd_perception.geometry.kernels.{request.param}")

    def call(name, *arguments):
        moved = (torch.from_numpy(a).to(device) if isinstance(a, np.ndarray) else a for a in arguments)
        return getattr(module, name)(*moved).cpu().numpy()

    return call


def cloud(seed, size):
    return np.random.default_rng(seed).normal(size=(2, size, 3)).astype(np.float32)


@pytest.mark.parametrize(("queries", "size", "count"), [(1, 5, 5), (37, 100, 1), (70, 512, 12), (3, 4096, 4)])
def test_nearest(kernels, queries, size, count):
    asked, points = cloud(0, queries), cloud(1, size)
    found = kernels("nearest", asked, points, count, None)
    for item in range(2):
        distances = cdist(asked[item], points[item], "sqeuclidean")
        assert all(len(set(row)) == count for row in found[item])
        np.testing.assert_allclose(np.take_along_axis(distances, found[item], 1), np.sort(distances)[:, :count], TIE)


@pytest.mark.parametrize("order", ["scan", "shuffled"])
def test_nearest_surface(kernels, order):
    asked, points, normals = cloud(0, 333), cloud(1, 90), cloud(2, 90)
    if order == "scan":  # Close neighbours in a row are what lets the CPU kernel skip points.
        asked = np.cumsum(asked / 100, 1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    offsets = asked[:, :, None].astype(float) - points[:, None]
    costs = (offsets**2).sum(-1) + OFF_PLANE_COST * (offsets * normals[:, None]).sum(-1) ** 2
    found = kernels("nearest", asked, points, 1, normals)
    np.testing.assert_allclose(np.take_along_axis(costs, found, 2)[..., 0], costs.min(2), TIE)


@pytest.mark.parametrize(("size", "count"), [(7, 7), (300, 40), (4096, 12)])
def test_farthest_points(kernels, size, count):
    points, weights = cloud(0, size), np.random.default_rng(1).uniform(0.1, 1, (2, size)).astype(np.float32)
    for item, chosen in enumerate(kernels("farthest_points", points, weights, count)):
        assert weights[item, chosen[0]] >= weights[item].max() * (1 - TIE)
        for step in range(1, count):
            scores = weights[item] * cdist(points[item], points[item, chosen[:step]], "sqeuclidean").min(1)
            assert scores[chosen[step]] >= scores.max() * (1 - TIE)


def test_identical_points_give_indices_in_range(kernels):
    points = np.ones((1, 20, 3), np.float32)
    assert sorted(kernels("nearest", points, points, 20, None)[0, 0]) == list(range(20))
    assert set(kernels("farthest_points", points, points[..., 0], 5)[0]) <= set(range(20))


def test_too_many_points_are_refused():
    with pytest.raises(ValueError, match="at most 4096"):
        neighbours.nearest(torch.zeros(1, 1, 3), torch.zeros(1, 4097, 3))


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from fourd_perception.geometry.kernels import gpu

for kernel, constants in [
    (gpu._farthest, dict(size=4096, count=512, block=4096)),
    (gpu._nearest, dict(size=500, count=12, planar=False, rows=8, block=512)),
    (gpu._nearest, dict(size=512, count=1, planar=True, rows=8, block=512)),
]:
    kinds = dict(chosen="*i64", found="*i64", total="i32") | dict.fromkeys(constants, "constexpr")
    source = ASTSource(kernel, {name: kinds.get(name, "*fp32") for name in kernel.arg_names}, constants)
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]))
"""


@pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="Triton is not installed")
def test_the_triton_kernels_compile_for_an_h100():
    """The interpreter accepts code that the compiler would not. Compiling needs no GPU."""
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    sizes = subprocess.run([sys.executable, "-c", COMPILE], env=environment, stdout=subprocess.PIPE, check=True).stdout
    assert [int(size) > 1000 for size in sizes.split()] == [True] * 3
