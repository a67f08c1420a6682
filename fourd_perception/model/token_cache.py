"""The baselines' way of looking back, which the scene memory replaces: attention over the last frames' tokens."""

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.history import LONG_AGO
from .backbones import Tokens
from .blocks import TransformerLayer
from .timeline import recency_bias


class TokenCache(nn.Module):
    """Keeps D tokens of each of the last `window` frames."""

    def __init__(self, settings: NetworkSettings, cached_tokens: int) -> None:
        super().__init__()
        self.shape = settings.window, cached_tokens, settings.width
        self.layers = nn.ModuleList(
            TransformerLayer(settings.width) for _ in range(settings.layers if settings.window else 0)
        )

    def empty(self, batch: int, device: torch.device) -> Tensor | None:
        """(B, window, D, width), or None if there is no window."""
        return torch.zeros(batch, *self.shape, device=device) if self.layers else None

    def forward(self, tokens: Tokens, cache: Tensor, elapsed: Tensor) -> tuple[Tokens, Tensor]:
        """`elapsed` is (B, T, window + T). Returns the tokens, with what the cache told them, and the new cache."""
        (window, cached_tokens, _), (batch, length, _) = self.shape, elapsed.shape
        known = torch.cat([cache, tokens.to_cache.reshape(batch, length, cached_tokens, -1).float()], 1)
        bias = recency_bias(elapsed, span_s=LONG_AGO / 2)[:, :, :, None, :, None]
        bias = bias.expand(-1, -1, -1, tokens.geometry.shape[1], -1, cached_tokens).flatten(4).flatten(2, 3)
        features = tokens.geometry.reshape(batch, -1, tokens.geometry.shape[2])
        for layer in self.layers:
            features = layer(features, bias, known.flatten(1, 2))
        return tokens._replace(geometry=features.view_as(tokens.geometry)), known[:, -window:]
