"""Local features by a causal point 4D convolution, and the tokens made of them (NSM4D, section 4.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...config import NetworkSettings
from ...frontend.patches import Patches
from ...ops.neighbours import gather
from ..blocks import channels_last, coordinates_first, in_cache_sized_parts, max_pool, mlp, squash
from ..heads import PointHead, encode_velocity

EDGE_WIDTH = 32
MOTION_WIDTH = 32


class Tokens(NamedTuple):
    """One for each of the A anchors of F frames."""

    geometry: Tensor  # (F, A, width)
    motion: Tensor  # (F, A, MOTION_WIDTH)
    to_cache: Tensor  # (F, D, width): what a token cache keeps of this frame
    skips: tuple[Tensor, ...] = ()  # each (F, ...): finer features, for the point head


class Backbone(nn.Module):
    """The papers' backbones start from these local features, and say in `relate` how tokens inform each other."""

    Head = PointHead

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.edge = mlp(8, EDGE_WIDTH, EDGE_WIDTH)
        self.flow = mlp(4, MOTION_WIDTH, MOTION_WIDTH)
        self.across_time = nn.Linear((1 + len(settings.lags)) * EDGE_WIDTH + MOTION_WIDTH, settings.width)
        self.place = mlp(3, settings.width, settings.width)
        self.cached_tokens = settings.anchors

    def relate(self, features: Tensor, patches: Patches) -> tuple[Tensor, Tensor]:
        """The anchors' (F, A, width) local features -> the tokens' geometry features, and those to cache."""
        raise NotImplementedError

    def forward(self, patches: Patches, ages: Tensor) -> Tokens:
        # The same tube around each anchor, through the frame and each earlier one.
        centres = patches.anchors[:, None].expand(-1, ages.shape[1], -1, -1)
        slices = (field.flatten(0, 1) for field in (patches.surfaces, centres, patches.tubes, ages))
        convolved = in_cache_sized_parts(self._convolve, *slices)
        local = convolved.view(*ages.shape, -1, EDGE_WIDTH).transpose(1, 2).flatten(2)

        motion = max_pool(self.flow(channels_last(encode_velocity(coordinates_first(patches.tube_flow)))))
        geometry = self.across_time(torch.cat([local, motion], -1)) + self.place(squash(patches.anchors / 2, 8))
        geometry, to_cache = self.relate(geometry, patches)
        return Tokens(geometry, motion, to_cache)

    def _convolve(self, surfaces: Tensor, centres: Tensor, tubes: Tensor, ages: Tensor) -> Tensor:
        """An MLP over each neighbour's offset, distance, normal and age, then max-pooling: (F, A, EDGE_WIDTH)."""
        patch = coordinates_first(gather(surfaces, tubes))  # (6, F, A, K)
        offsets = squash(1.5 * (patch[:3] - coordinates_first(centres)[..., None]), 5, dim=0)
        distance = (offsets * offsets).sum(0, keepdim=True).sqrt()
        age = (3 * ages).clamp_max(2)[:, None, None].expand_as(distance)
        return max_pool(self.edge(channels_last(torch.cat([offsets, distance, patch[3:], age]))))
