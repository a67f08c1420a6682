"""One feature for each frame, read together with those of the frames before it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.history import Window
from .blocks import TransformerLayer, head_slopes, max_pool, mlp

FRAME_WIDTH = 160
ATTENTION_SPAN_S = 1.03


class TimelineState(NamedTuple):
    """What the timeline carries from frame to frame."""

    averages: tuple[Tensor, ...]  # (B, FRAME_WIDTH) for each layer
    frames: Tensor  # (B, kept, FRAME_WIDTH): the transformer's cache

    @staticmethod
    def empty(batch: int, settings: NetworkSettings, device: torch.device) -> "TimelineState":
        averages = tuple(torch.zeros(batch, FRAME_WIDTH, device=device) for _ in range(settings.traces))
        return TimelineState(averages, torch.zeros(batch, settings.kept_frames, FRAME_WIDTH, device=device))


class FrameFeatures(NamedTuple):
    """Each is (B, T, FRAME_WIDTH)."""

    pooled: Tensor  # of the frame's own tokens
    averaged: Tensor  # as it enters the transformer
    summary: Tensor  # as it leaves


class GatedMovingAverage(nn.Module):
    """Half its channels hold their recent peak and half their recent mean. Each frame sets their decay rates."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(FRAME_WIDTH)
        self.value_and_rate = nn.Linear(FRAME_WIDTH, 2 * FRAME_WIDTH)
        self.dropout = nn.Dropout(0.15)
        self.mix = mlp(2 * FRAME_WIDTH, FRAME_WIDTH, FRAME_WIDTH)
        self.rate_offset = nn.Parameter(torch.linspace(-6, -1, FRAME_WIDTH // 2).repeat(2))

    def forward(self, frames: Tensor, state: Tensor, interval: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.norm(frames)
        values, rates = self.value_and_rate(normed).float().split(FRAME_WIDTH, -1)
        # Nothing is held for more than a few seconds, so a long stream looks just like a short one.
        keep = torch.exp(-interval[..., None] * (0.2 + 40 * torch.sigmoid(rates + self.rate_offset)))
        is_peak = torch.arange(FRAME_WIDTH, device=frames.device) < FRAME_WIDTH // 2
        floor = torch.where(is_peak, values, -1e4)
        added = torch.where(is_peak, 0.0, (1 - keep) * values)
        states = []
        for kept, add, least in zip(keep.unbind(1), added.unbind(1), floor.unbind(1), strict=True):
            state = torch.addcmul(add, kept, state).maximum(least)
            states.append(state)
        return frames + self.mix(self.dropout(torch.cat([normed, torch.stack(states, 1)], -1))), state


def recency_bias(elapsed: Tensor, span_s: float = ATTENTION_SPAN_S) -> Tensor:
    """(B, T, N) seconds -> (B, HEADS, T, N) attention bias. Each head looks further back than the one before."""
    slopes = -12 * head_slopes(0.3, elapsed)
    # Not minus infinity, of which older PyTorch's attention makes NaN.
    return torch.where(elapsed[:, None] <= span_s, elapsed[:, None] * slopes, -3e4)


class Timeline(nn.Module):
    """Pools each frame's tokens, and mixes the result over time: by gated moving averages, and then by attention."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, FRAME_WIDTH))
        self.traces = nn.ModuleList(GatedMovingAverage() for _ in range(layers))
        self.transformer = TransformerLayer(FRAME_WIDTH)

    def forward(self, tokens: Tensor, state: TimelineState, window: Window) -> tuple[FrameFeatures, TimelineState]:
        """The transformer is the point side of X4D-SceneFormer's, which reads neither images nor the future."""
        frames = pooled = max_pool(self.widen(tokens)).view(*window.interval.shape, FRAME_WIDTH).float()
        averages = []
        for layer, before in zip(self.traces, state.averages, strict=True):
            frames, average = layer(frames, before, window.interval)
            averages.append(average)
        known = torch.cat([state.frames, frames], 1)
        summaries = self.transformer(frames, recency_bias(window.elapsed), known)
        state = TimelineState(tuple(averages), known[:, frames.shape[1] :])
        return FrameFeatures(pooled, frames, summaries), state
