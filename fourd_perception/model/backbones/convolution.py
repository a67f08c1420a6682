"""Local features by a causal point 4D convolution, and the tokens made of them (NSM4D, section 4.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...config import NetworkSettings
from ...frontend.flow import residual_flow
from ...frontend.history import Window
from ...ops.neighbours import gather, nearest
from ..blocks import in_cache_sized_parts, max_pool, mlp, squash
from ..heads import PointHead, describe_velocity

NEIGHBOURS = 12
FLOW_NEIGHBOURS = 4
EDGE_WIDTH = 32
MOTION_WIDTH = 32


class Tokens(NamedTuple):
    position: Tensor  # (F, A, 3)
    velocity: Tensor  # (F, A, 3)
    geometry: Tensor  # (F, A, width)
    motion: Tensor  # (F, A, MOTION_WIDTH)
    digest: Tensor  # (F, D, width): what later frames' windows read of this one
    detail: tuple[Tensor, ...]  # each (F, ...): what the point head needs besides the tokens


class Backbone(nn.Module):
    """The papers' backbones start from these local features, and say in `relate` how tokens inform each other."""

    Head = PointHead

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.anchors = settings.anchors
        self.edge = mlp(8, EDGE_WIDTH, EDGE_WIDTH)
        self.flow = mlp(4, MOTION_WIDTH, MOTION_WIDTH)
        self.across_time = nn.Linear((1 + len(settings.lags)) * EDGE_WIDTH + MOTION_WIDTH, settings.width)
        self.place = mlp(3, settings.width, settings.width)
        self.digest_size = settings.anchors

    def relate(self, features: Tensor, surface: Tensor) -> tuple[Tensor, Tensor]:
        """(F, A, width) at the first A points of (F, S, 6) -> the tokens' geometry features, and the digest."""
        raise NotImplementedError

    def forward(self, window: Window) -> Tokens:
        frames, depth = window.ages.shape
        anchors = window.points[:, : self.anchors].contiguous()

        # The same tube around each anchor, through the frame and each earlier one.
        centres = anchors.repeat_interleave(depth, 0)
        surfaces = window.surfaces.flatten(0, 1)
        around = nearest(centres, surfaces[..., :3], NEIGHBOURS)
        parts = in_cache_sized_parts(self._convolve, surfaces, centres, around, window.ages.flatten())
        local = parts.unflatten(0, (frames, depth)).transpose(1, 2).flatten(2)

        flow = residual_flow(window.points, window.surfaces[:, 1]) / window.ages[:, 1, None, None].clamp_min(0.01)
        velocity = gather(flow, around[::depth, :, :FLOW_NEIGHBOURS])
        motion = max_pool(self.flow(describe_velocity(velocity)))

        geometry = self.across_time(torch.cat([local, motion], -1)) + self.place(squash(anchors / 2, 8))
        geometry, digest = self.relate(geometry, window.surfaces[:, 0])
        return Tokens(anchors, velocity.mean(2), geometry, motion, digest, (window.surfaces[:, 0], flow))

    def _convolve(self, surfaces: Tensor, centres: Tensor, around: Tensor, ages: Tensor) -> Tensor:
        patch = gather(surfaces, around).movedim(-1, 0).contiguous()  # (6, F, A, K): long rows vectorise
        offsets = 1.5 * (patch[:3] - centres.movedim(-1, 0)[..., None])
        length = offsets.square().sum(0, keepdim=True)
        taming = torch.rsqrt(1 + length / 25)
        age = (3 * ages).clamp_max(2)[:, None, None].expand_as(length)
        edges = torch.cat([offsets * taming, length.sqrt() * taming, patch[3:], age])
        return max_pool(self.edge(edges.flatten(1).T).unflatten(0, around.shape))
