"""The baselines' way of looking back, which the scene memory replaces: attention over the last frames' tokens."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.history import NEVER, elapsed_within
from .backbones.convolution import Tokens
from .blocks import TransformerLayer
from .timeline import recency_bias


class Digests(NamedTuple):
    features: Tensor  # (B, window, D, width)
    time: Tensor  # (B, window) float64


class TokenWindow(nn.Module):
    def __init__(self, settings: NetworkSettings, digest_size: int) -> None:
        super().__init__()
        self.shape = settings.window, digest_size, settings.width
        self.layers = nn.ModuleList(
            TransformerLayer(settings.width) for _ in range(settings.layers if settings.window else 0)
        )

    def empty(self, batch: int, device: torch.device) -> Digests:
        time = torch.full((batch, self.shape[0]), NEVER, dtype=torch.float64, device=device)
        return Digests(torch.zeros(batch, *self.shape, device=device), time)

    def forward(self, tokens: Tokens, kept: Digests, time: Tensor) -> tuple[Tokens, Digests]:
        window, digest_size, _ = self.shape
        if not window:
            return tokens, kept
        (batch, length), anchors = time.shape, tokens.geometry.shape[1]
        known = Digests(
            torch.cat([kept.features, tokens.digest.unflatten(0, time.shape).float()], 1),
            torch.cat([kept.time, time], 1),
        )
        bias = recency_bias(elapsed_within(known.time, length), span_s=-NEVER / 2)
        bias = bias[:, :, :, None, :, None].expand(-1, -1, -1, anchors, -1, digest_size).flatten(4).flatten(2, 3)
        features = tokens.geometry.reshape(batch, length * anchors, -1)
        for layer in self.layers:
            features = layer(features, bias, known.features.flatten(1, 2))
        return tokens._replace(geometry=features.view_as(tokens.geometry)), Digests(
            *(field[:, -window:] for field in known)
        )
