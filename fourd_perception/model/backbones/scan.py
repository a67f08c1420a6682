"""A backbone for whole LiDAR scans: edge convolutions down a pyramid of the sample's prefixes, and back up.

It reads neither intensity nor height above the sensor, so it is tied to no make of LiDAR and no mounting.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ...config import ModelConfig, NetworkSettings
from ...frontend.pyramid import Level, Pyramid
from ...frontend.pyramid_features import CHANGE_FEATURES, HEIGHT_FEATURES, SHAPE_FEATURES
from ...ops.neighbours import cell_means, gather, gather_max
from ..blocks import Linear, TransformerLayer, distance_bias, full_precision, mlp
from ..heads import PointOutputs
from ..object_head import ObjectHead
from .convolution import MOTION_WIDTH, Tokens

DEPTHS = 1, 2, 2  # edge convolutions at each level, for each of `layers`


def _widths(settings: NetworkSettings) -> tuple[int, ...]:
    """Of each level, and of the tokens."""
    return tuple(settings.width * thirds // 3 for thirds in (1, 2, 3, 3))


class EdgeConvolution(nn.Module):
    """EdgeConv. Its first layer is linear in both ends of an edge, so it runs once a point, and not once an edge."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.theirs, self.own = Linear(width, width, bias=False), Linear(width, width)
        self.offset, self.out = Linear(3, width, bias=False), mlp(width, width, width)

    def forward(self, features: Tensor, level: Level) -> Tensor:
        normed = self.norm(features)
        theirs = self.theirs(normed)
        with full_precision(features):
            placed = self.offset(level.points)
            edges = gather_max(placed + theirs, level.neighbours) - placed
        return features + self.out((edges.to(theirs.dtype) + self.own(normed)).relu_())


class ScanHead(nn.Module):
    """The way back up the pyramid, with skip connections. Unless it tracks, it leaves velocities to geometry."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        widths, classes = _widths(config.network), len(config.point_classes) - 1
        self.width = widths[0]
        self.narrow = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(coarse), Linear(coarse, fine)) for fine, coarse in pairwise(widths)
        )
        self.mix = nn.ModuleList(EdgeConvolution(width) for width in widths[:-1])
        self.out = nn.Sequential(nn.LayerNorm(widths[0]), Linear(widths[0], classes + 1))
        self.objects = ObjectHead(widths[0], widths[1], len(config.tracks.postures)) if config.tracks else None

    def forward(self, features: Tensor, pyramid: Pyramid, skips: tuple[Tensor, ...]) -> PointOutputs:
        for index, level in reversed(list(enumerate(pyramid.levels))):
            coarser = features
            features = self.mix[index](skips[index] + gather(self.narrow[index](coarser), level.parent), level)
        out = self.out(features).float()
        if self.objects is None:
            return PointOutputs(out[..., :-1], out[..., -1], out.new_zeros(*out.shape[:2], 3), features)
        velocity, votes = self.objects(features, gather(coarser, pyramid.levels[0].parent))
        return PointOutputs(out[..., :-1], out[..., -1], velocity, features, votes)


class ScanBackbone(nn.Module):
    """The way down the pyramid, and attention among the tokens at its top."""

    Head = ScanHead

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.cached_tokens, widths = settings.anchors, _widths(settings)
        inputs = SHAPE_FEATURES + HEIGHT_FEATURES + CHANGE_FEATURES * len(settings.lags)
        later = (mlp(inputs + finer, width, width) for finer, width in pairwise(widths[:-1]))
        self.embed = nn.ModuleList([mlp(inputs, 2 * widths[0], widths[0]), *later])
        self.convolutions = nn.ModuleList(
            nn.ModuleList(EdgeConvolution(width) for _ in range(depth * settings.layers))
            for width, depth in zip(widths[:-1], DEPTHS, strict=True)
        )
        self.motion = mlp(CHANGE_FEATURES * len(settings.lags), MOTION_WIDTH, MOTION_WIDTH)
        self.relate = TransformerLayer(settings.width)

    def forward(self, pyramid: Pyramid, _: Tensor) -> Tokens:
        coarser = *(level.points for level in pyramid.levels[1:]), pyramid.anchors
        skips: list[Tensor] = []
        pooled = None
        for index, level in enumerate(pyramid.levels):
            features = self.embed[index](level.features if pooled is None else torch.cat([level.features, pooled], -1))
            for convolution in self.convolutions[index]:  # type: ignore[attr-defined]
                features = convolution(features, level)
            skips.append(features)
            pooled = cell_means(features, level.parent, coarser[index].shape[1])
        geometry = self.relate(pooled, distance_bias(pyramid.anchors, pyramid.anchors))
        return Tokens(geometry, self.motion(pyramid.changes), geometry, tuple(skips))
