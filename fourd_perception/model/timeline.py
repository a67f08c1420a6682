"""One feature for each frame, read together with those of the frames before it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.history import Window
from .blocks import HEADS, TransformerLayer, max_pool, mlp

FRAME_WIDTH = 160
ATTENTION_SPAN_S = 1.03


class Past(NamedTuple):
    traces: Tensor  # (B, layers, FRAME_WIDTH)
    frames: Tensor  # (B, kept, FRAME_WIDTH): the transformer's cache

    @staticmethod
    def empty(batch: int, settings: NetworkSettings, device: torch.device) -> "Past":
        counts = settings.traces, settings.kept_frames
        return Past(*(torch.zeros(batch, count, FRAME_WIDTH, device=device) for count in counts))


class FrameFeatures(NamedTuple):
    """Each is (B, T, FRAME_WIDTH)."""

    pooled: Tensor  # of the frame's own tokens
    traced: Tensor  # as it enters the transformer
    summary: Tensor  # as it leaves


class Trace(nn.Module):
    """Half its channels hold their recent peak and half their recent mean, for a time that each frame sets anew."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(FRAME_WIDTH)
        self.value_and_rate = nn.Linear(FRAME_WIDTH, 2 * FRAME_WIDTH)
        self.dropout = nn.Dropout(0.15)
        self.mix = mlp(2 * FRAME_WIDTH, FRAME_WIDTH, FRAME_WIDTH)
        self.rate_offset = nn.Parameter(torch.linspace(-6, -1, FRAME_WIDTH // 2).repeat(2))

    def forward(self, frames: Tensor, state: Tensor, interval: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.norm(frames)
        values, rates = self.value_and_rate(normed).float().chunk(2, -1)
        # Nothing is held for more than a few seconds, so a long stream looks just like a short one.
        keep = torch.exp(-interval[..., None] * (0.2 + 40 * torch.sigmoid(rates + self.rate_offset)))
        is_peak = torch.arange(FRAME_WIDTH, device=frames.device) < FRAME_WIDTH // 2
        floor = torch.where(is_peak, values, -1e4)
        added = torch.where(is_peak, 0, (1 - keep) * values)
        states = []
        for kept, add, least in zip(keep.unbind(1), added.unbind(1), floor.unbind(1), strict=True):
            state = torch.addcmul(add, kept, state).maximum(least)
            states.append(state)
        return frames + self.mix(self.dropout(torch.cat([normed, torch.stack(states, 1)], -1))), state


def recency_bias(elapsed: Tensor, span_s: float = ATTENTION_SPAN_S) -> Tensor:
    """(B, T, N) seconds -> (B, HEADS, T, N) attention bias. Each head looks further back than the one before."""
    slopes = -12 * torch.logspace(0, HEADS - 1, HEADS, 0.3, device=elapsed.device)
    # Not minus infinity, of which older PyTorch's attention makes NaN.
    return torch.where(elapsed[:, None] <= span_s, elapsed[:, None] * slopes[:, None, None], -3e4)


class Timeline(nn.Module):
    def __init__(self, width: int, traces: int) -> None:
        super().__init__()
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, FRAME_WIDTH))
        self.traces = nn.ModuleList(Trace() for _ in range(traces))
        self.transformer = TransformerLayer(FRAME_WIDTH)

    def forward(self, tokens: Tensor, past: Past, window: Window) -> tuple[FrameFeatures, Past]:
        """The transformer is the point side of X4D-SceneFormer's, which reads neither images nor the future."""
        frames = pooled = max_pool(self.widen(tokens)).unflatten(0, window.interval.shape).float()
        traces = []
        for index, trace in enumerate(self.traces):
            frames, held = trace(frames, past.traces[:, index], window.interval)
            traces.append(held)
        known = torch.cat([past.frames, frames], 1)
        summaries = self.transformer(frames, recency_bias(window.elapsed), known)
        return FrameFeatures(pooled, frames, summaries), Past(
            torch.stack(traces, 1) if traces else past.traces, known[:, frames.shape[1] :]
        )
