"""Time `Perceiver.step` beside an offline-style baseline: python benchmarks/step.py [--device cuda]."""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch

from fourd_perception import Perceiver
from fourd_perception.devices import tune_for_streaming
from fourd_perception.model.history import Frames
from fourd_perception.model.network import Network
from fourd_perception.model.settings import NetworkSettings
from fourd_perception.simulation import tabletop

SIZES = [(64, 32), (160, 120), (640, 480)]
BASELINE_FRAMES = 24
BASELINE = NetworkSettings(anchors=64, width=1024, layers=2, window=BASELINE_FRAMES, memory=(), traces=0)


def report(name: str, count: int, run: Callable[[int], object]) -> None:
    times = []
    for index in range(count):
        start = time.perf_counter()
        run(index)
        times.append(1e3 * (time.perf_counter() - start))
    print(f"{name:60} median {np.median(times):7.2f} ms, 99th percentile {np.percentile(times[1:], 99):7.2f} ms")


def time_steps(perceiver: Perceiver, size: tuple[int, int]) -> None:
    clouds = [frame.points for frame in tabletop.episode(99, 2, size=size).frames()]
    clouds += clouds[::-1]
    name = f"{perceiver.description.name}, {len(clouds[0]):,} simulated points"
    perceiver.reset()
    report(name, 300, lambda index: perceiver.step(clouds[index % len(clouds)], index * 10**9 // 15).labels)


@torch.inference_mode()
def time_baseline(perceiver: Perceiver) -> None:
    """Untrained, and given its samples for free."""
    device = perceiver.device
    network = Network(perceiver.description.model_copy(update={"network": BASELINE})).to(device).eval()
    times = torch.arange(BASELINE_FRAMES, dtype=torch.float64, device=device)[None] / 15
    poses = torch.eye(4, dtype=torch.float64, device=device).expand(*times.shape, 4, 4)
    frames = Frames(torch.rand(*times.shape, BASELINE.samples, 6, device=device), poses, times)
    size = sum(weight.numel() for weight in network.parameters()) / 1e6
    name = f"P4Transformer, {size:.0f} M weights, run again over {BASELINE_FRAMES} frames"
    report(name, 6, lambda _: network(frames, network.initial_state(1), slice(-1, None))[0].action.cpu())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    tune_for_streaming()
    for model in ("people", "tabletop"):
        loaded = Perceiver.load(model, parser.parse_args().device)
        for cloud_size in SIZES:
            time_steps(loaded, cloud_size)
    time_baseline(loaded)
