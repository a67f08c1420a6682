"""The front end's second half: from sampled frames to the network's input, with fixed shapes, on any device.

Live it takes one frame of one stream. Training gives it many frames of many streams, after augmenting them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..config import ModelConfig, NetworkSettings
from .association import Association, TokenPlaces, associate
from .history import LONG_AGO, Frames, Window, elapsed_within, look_back
from .patches import Patches, find_patches
from .pyramid import Pyramid, build_pyramid
from .samplers import SAMPLERS


class GeometryState(NamedTuple):
    """What is carried from frame to frame, for B streams."""

    history: Frames
    tokens: TokenPlaces
    cache_times: Tensor  # (B, window) float64, of the frames in the network's token cache

    @staticmethod
    def empty(batch: int, settings: NetworkSettings, device: torch.device) -> "GeometryState":
        cache_times = torch.full((batch, settings.window), -LONG_AGO, dtype=torch.float64, device=device)
        return GeometryState(
            Frames.empty(batch, settings, device), TokenPlaces.empty(batch, settings, device), cache_times
        )


class NetworkInput(NamedTuple):
    """All that the network reads of T frames of B streams. It needs no search of its own."""

    window: Window
    local: Patches | Pyramid
    association: Association | None  # None for a network with no scene memory
    cache_elapsed: Tensor | None  # (B, T, window + T) as `Window.elapsed`, for a network with a token cache


def find_neighbourhoods(
    config: ModelConfig, frames: Frames, state: GeometryState, neighbours: Tensor | None = None
) -> tuple[NetworkInput, GeometryState]:
    """Align the earlier frames, estimate scene flow, search for neighbours, and move the scene memory's tokens.

    `neighbours` (F, S, K) are those that the sampler found, which saves searching for them again.
    """
    settings = config.network
    unit, find_local = (1.0, build_pyramid) if settings.has_pyramid else (settings.radius, find_patches)
    on_mode = SAMPLERS[settings.sampling].centres_on_mode
    window, history = look_back(state.history, frames, settings.lags, unit, on_mode)
    local = find_local(window, neighbours, settings)

    association, tokens = None, state.tokens
    if settings.memory:
        association, tokens = associate(tokens, local.anchors, local.velocity, window, settings, config.range_m[1])
    cache_elapsed, cache_times = None, state.cache_times
    if settings.window:
        known = torch.cat([cache_times, frames.time], 1)
        cache_elapsed, cache_times = elapsed_within(known, frames.time.shape[1]), known[:, -settings.window :]
    return NetworkInput(window, local, association, cache_elapsed), GeometryState(history, tokens, cache_times)
