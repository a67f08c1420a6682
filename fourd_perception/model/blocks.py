"""Small layers that several parts of the network share."""

import platform
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ops.dispatch import on_host
from ..ops.transforms import distances

HEADS = 4
CPU_PART = 48  # frames whose edges fit a CPU's cache
MANY_VALUES = 30_000
EMPTY = -3e4  # below any feature, and within half precision
ONEDNN = platform.machine() == "x86_64" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class Linear(nn.Linear):
    """On many rows, oneDNN is twice as quick as the BLAS that PyTorch would choose, at least on AMD's CPUs."""

    def forward(self, rows: Tensor) -> Tensor:
        live = ONEDNN and on_host(rows) and torch.is_inference_mode_enabled()
        if live and rows.numel() > MANY_VALUES and rows.dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return functional.linear(rows, self.weight, self.bias)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two layers, with a ReLU between them."""
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(inplace=True), Linear(hidden, outputs))


def full_precision(like: Tensor) -> torch.autocast:
    """Leave mixed precision: coordinates need more than its three digits."""
    return torch.autocast(like.device.type, enabled=False)


def squash(vectors: Tensor, limit: float, dim: int = -1) -> Tensor:
    """Keep short vectors as they are and long ones within `limit`, so that no outlier swamps a layer."""
    return vectors * torch.rsqrt(1 + (vectors * vectors).sum(dim, keepdim=True) / limit**2)


def coordinates_first(values: Tensor) -> Tensor:
    """(..., C) -> (C, ...). On a CPU, arithmetic on a few channels is much quicker along long rows."""
    return values.flatten(0, -2).t().contiguous().view(-1, *values.shape[:-1])


def channels_last(values: Tensor) -> Tensor:
    """The inverse of `coordinates_first`."""
    return values.flatten(1).t().reshape(*values.shape[1:], -1)


def max_pool(features: Tensor) -> Tensor:
    """(..., K, C) -> (..., C). As channels-last pooling, which trains several times faster than `amax` on a CPU."""
    *batch, count, channels = features.shape
    if not features.requires_grad:
        return features.amax(-2)
    image = features.reshape(1, -1, count, channels).permute(0, 3, 1, 2)
    return functional.max_pool2d(image, (1, count)).permute(0, 2, 3, 1).reshape(*batch, channels)


def pool_cells(features: Tensor, cell: Tensor, cells: int) -> Tensor:
    """(F, N, C), (F, N) -> (F, cells, C): the maximum over each cell's members, or zero if it has none."""
    if torch.jit.is_tracing():  # `scatter_reduce` exports as a branch, whose shape ONNX cannot infer.
        members = cell[:, None] == torch.arange(cells)[:, None]
        pooled = torch.where(members[..., None], features[:, None], EMPTY).amax(2)
    else:
        pooled = features.new_full((features.shape[0], cells, features.shape[-1]), EMPTY)
        pooled = pooled.scatter_reduce(1, cell[..., None].expand_as(features), features, "amax")
    return torch.where(pooled > EMPTY / 2, pooled, 0.0)


def in_cache_sized_parts(function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`function(*batches)`. A CPU does the per-neighbour work twice as fast on parts that fit its cache."""
    if not on_host(batches[0]) or len(batches[0]) <= CPU_PART:
        return function(*batches)
    return torch.cat([function(*part) for part in zip(*(batch.split(CPU_PART) for batch in batches), strict=True)])


def head_slopes(ratio: float, like: Tensor) -> Tensor:
    """(HEADS, 1, 1) a geometric series from 1, by which each head's attention falls off, as in ALiBi."""
    return (ratio ** torch.arange(HEADS, dtype=torch.float32, device=like.device))[:, None, None]


def distance_bias(first: Tensor, second: Tensor) -> Tensor:
    """(B, HEADS, N, M) attention bias: the first head looks nearby, and each further one more widely."""
    return distances(first, second)[:, None] * -head_slopes(0.25, first)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """Scaled dot-product attention with an additive bias."""
    if query.is_cpu and query.requires_grad:  # On so few tokens the fused kernel's backward pass is ten times slower.
        return (query * query.shape[-1] ** -0.5 @ key.mT + bias.to(query.dtype)).softmax(-1) @ value
    return functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))


class Attention(nn.Module):
    """Multi-head attention from targets to sources."""

    def __init__(self, width: int, source_width: int, inner: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, inner)
        self.key_value = nn.Linear(source_width, 2 * inner)
        self.out = nn.Linear(inner, width)

    def forward(self, targets: Tensor, sources: Tensor, bias: Tensor) -> Tensor:
        query = self.query(targets).view(*targets.shape[:2], HEADS, -1).transpose(1, 2)
        key, value = self.key_value(sources).view(*sources.shape[:2], 2 * HEADS, -1).transpose(1, 2).split(HEADS, 1)
        return self.out(attend(query, key, value, bias).transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    """A transformer's residual MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class TransformerLayer(nn.Module):
    """A pre-norm transformer layer."""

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
