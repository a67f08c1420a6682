"""What the step is compared with: our own versions of the papers' offline networks, and KISS-ICP."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ..config import NetworkSettings
from ..devices import choose_device
from ..frontend.history import Frames, look_back
from ..model.backbones.p4transformer import BACKBONES
from ..model.blocks import TransformerLayer
from ..simulation import street
from .inputs import SEED, Input, kitti_input
from .measures import Options, Row, timed

WINDOW = 150
# The width, and the layers within a frame and over the window, that give about the authors' numbers of weights.
PAPER_SIZED = {"p4transformer": (1264, 0, 5), "pptr": (1264, 3, 4)}


def baseline_rows(options: Options) -> Iterator[Row]:
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    for name in PAPER_SIZED:
        yield from _windowed(name, options)
    folder = options.real("semantickitti")
    source = (
        kitti_input(folder) if folder else Input("simulated street", street.episode(SEED, size=(2048, 64)).frames, 10)
    )
    if odometry := kiss_icp():
        clouds = [points[np.isfinite(points[:, 0])].astype(float) for points in source.clouds()]
        # Only forwards: it would take a turn back at full speed for a jump.
        yield {"baseline": f"KISS-ICP on {source.name}"} | timed(
            lambda index: odometry.register_frame(clouds[index], np.empty(0)), 60, most=len(clouds)
        )
    else:
        yield {"baseline": "KISS-ICP is not installed: pip install kiss-icp"}


def kiss_icp() -> Any:
    """With its defaults and all cores; None if it is not installed."""
    try:
        from kiss_icp.config import load_config
        from kiss_icp.kiss_icp import KissICP
    except ImportError:
        return None
    config = load_config(None)
    config.data.deskew = False
    return KissICP(config)


@torch.inference_mode()
def _windowed(name: str, options: Options) -> Iterator[Row]:
    """Untrained, in fp32, and given its sample for free. Offline code must run its whole window for each new frame."""
    device, (width, within, across) = choose_device(options.device), PAPER_SIZED[name]
    width = 64 if options.quick else width
    settings = NetworkSettings(anchors=64, samples=2048, width=width, lags=(0.07, 0.14), kept_frames=2)
    backbone = BACKBONES[name](settings.model_copy(update={"layers": within})).to(device)
    layers = nn.ModuleList(TransformerLayer(width) for _ in range(across)).to(device)
    size = sum(weight.numel() for module in (backbone, layers) for weight in module.parameters()) / 1e6

    def run(length: int) -> None:
        times = torch.arange(length, dtype=torch.float64, device=device)[None] / 15
        poses = torch.eye(4, dtype=torch.float64, device=device).expand(1, length, 4, 4)
        frames = Frames(
            torch.rand(1, length, settings.samples, 6, device=device), poses, times, torch.zeros_like(times).int()
        )
        lags = torch.tensor(settings.lags, device=device)
        tokens = backbone(look_back(Frames.empty(1, settings, device), frames, lags, settings)[0]).digest
        tokens = tokens.flatten(0, 1)[None]
        for layer in layers:
            tokens = layer(tokens, tokens.new_zeros(1, 1, 1, tokens.shape[1]))
        tokens.sum().item()

    run(1)
    for length in (1, 5 if options.quick else WINDOW):
        title = f"Our {name}, {size:.0f} M weights, over {length} frame{'s' * (length > 1)} of 2,048 points"
        yield {"baseline": title} | timed(lambda _, length=length: run(length), 0.2 if options.quick else 2, least=1)  # type: ignore[misc]
