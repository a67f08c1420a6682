"""Small layers that several parts of the network share."""

import platform
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
CPU_PART = 48
MANY_VALUES = 30_000
ONEDNN = platform.machine() == "x86_64" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class Linear(nn.Linear):
    """On many rows, oneDNN is twice as quick as the BLAS that PyTorch would choose, at least on AMD's CPUs."""

    def forward(self, rows: Tensor) -> Tensor:
        live = ONEDNN and type(rows) is Tensor and rows.is_cpu and torch.is_inference_mode_enabled()
        if live and rows.numel() > MANY_VALUES and rows.dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return functional.linear(rows, self.weight, self.bias)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(inplace=True), Linear(hidden, outputs))


def exact(like: Tensor) -> torch.autocast:
    """Leave mixed precision: coordinates need more than its three digits."""
    return torch.autocast(like.device.type, enabled=False)


def squash(vectors: Tensor, limit: float) -> Tensor:
    """Keep short vectors as they are and long ones within `limit`, so that no outlier swamps a layer."""
    return vectors * torch.rsqrt(1 + vectors.square().sum(-1, keepdim=True) / limit**2)


def distances(first: Tensor, second: Tensor) -> Tensor:
    """(B, N, 3), (B, M, 3) -> (B, N, M), for points near the origin."""
    with exact(first):
        lengths = first.square().sum(-1)[:, :, None] + second.square().sum(-1)[:, None]
        return torch.baddbmm(lengths, first, second.mT, alpha=-2).clamp_min(1e-2).sqrt()


def max_pool(features: Tensor) -> Tensor:
    """(..., K, C) -> (..., C). As channels-last pooling, which trains several times faster than `amax` on a CPU."""
    *batch, count, channels = features.shape
    if not features.requires_grad:
        return features.amax(-2)
    image = features.reshape(1, -1, count, channels).permute(0, 3, 1, 2)
    return functional.max_pool2d(image, (1, count)).permute(0, 2, 3, 1).reshape(*batch, channels)


def in_cache_sized_parts(function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`function(*batches)`. A CPU does the per-neighbour work twice as fast on parts that fit its cache."""
    if not batches[0].is_cpu or len(batches[0]) <= CPU_PART:
        return function(*batches)
    return torch.cat([function(*part) for part in zip(*(batch.split(CPU_PART) for batch in batches), strict=True)])


def distance_bias(first: Tensor, second: Tensor) -> Tensor:
    """(B, HEADS, N, M) attention bias: the first head looks nearby, and each further one more widely."""
    slopes = -torch.logspace(0, HEADS - 1, HEADS, 0.25, device=first.device)
    return distances(first, second)[:, None] * slopes[:, None, None]


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    if query.is_cpu and query.requires_grad:  # On so few tokens the fused kernel's backward pass is ten times slower.
        return (query * query.shape[-1] ** -0.5 @ key.mT + bias.to(query.dtype)).softmax(-1) @ value
    return functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))


class Attention(nn.Module):
    def __init__(self, width: int, source_width: int, inner: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, inner)
        self.key_value = nn.Linear(source_width, 2 * inner)
        self.out = nn.Linear(inner, width)

    def forward(self, targets: Tensor, sources: Tensor, bias: Tensor) -> Tensor:
        query = self.query(targets).unflatten(-1, (HEADS, -1)).transpose(1, 2)
        key, value = self.key_value(sources).unflatten(-1, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
        read = attend(query, key, value, bias)
        return self.out(read.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class TransformerLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, width, width)
        self.feed_forward = FeedForward(width)

    def forward(self, tokens: Tensor, bias: Tensor, context: Tensor | None = None) -> Tensor:
        """The tokens attend to `context`, or else to one another."""
        normed = self.norm(tokens)
        sources = normed if context is None else self.norm(context)
        return self.feed_forward(tokens + self.attention(normed, sources, bias))
