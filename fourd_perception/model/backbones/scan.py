"""A backbone for whole LiDAR scans: edge convolutions down a pyramid of the sample's prefixes, and back up.

It reads neither intensity nor height above the sensor, so it is tied to no make of LiDAR and no mounting.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ...config import NetworkSettings
from ...frontend.flow import group_nearby, rigid_velocity
from ...frontend.history import Window
from ...frontend.scan_features import CHANGE_FEATURES, HEIGHT_FEATURES, SHAPE_FEATURES, change, heights, shape
from ...ops.neighbours import gather, gather_max, group_sums, known_count, nearest
from ..blocks import Linear, TransformerLayer, distance_bias, exact, mlp
from .convolution import MOTION_WIDTH, Tokens

NEIGHBOURS = 10
SPACINGS = (0.3, 0.8, 2.0)  # metres between a level's points, roughly; each level has a quarter of the last one's
DOUBTFUL = -2.0  # the logit from which a point may be moving
STILL_SPEED, STILL_PENALTY = 0.4, 4.0
MOVING_SHARE = 8  # At most one sampled point in so many is grouped.


def _widths(settings: NetworkSettings) -> tuple[int, ...]:
    return tuple(settings.width * thirds // 3 for thirds in (1, 2, 3, 3))


class EdgeConvolution(nn.Module):
    """Its first layer is linear in both ends of an edge, so the work is done once a point, and not once an edge."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.theirs, self.own = Linear(width, width, bias=False), Linear(width, width)
        self.offset, self.out = Linear(3, width, bias=False), mlp(width, width, width)

    def forward(self, features: Tensor, points: Tensor, around: Tensor) -> Tensor:
        normed = self.norm(features)
        theirs = self.theirs(normed)
        with exact(points):
            placed = self.offset(points)
            edges = gather_max(placed + theirs, around) - placed
        return features + self.out((edges.to(theirs.dtype) + self.own(normed)).relu_())


class ScanHead(nn.Module):
    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        widths = _widths(settings)
        self.width = widths[0]
        self.narrow = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(coarse), Linear(coarse, fine)) for fine, coarse in pairwise(widths)
        )
        self.mix = nn.ModuleList(EdgeConvolution(width) for width in widths[:-1])
        self.out = nn.Sequential(nn.LayerNorm(widths[0]), Linear(widths[0], classes + 1))

    def forward(self, features: Tensor, surfaces: Tensor, ages: Tensor, *pyramid: Tensor) -> tuple[Tensor, ...]:
        """As `PointHead`. The network says what moves, and geometry how fast."""
        for level in reversed(range(len(SPACINGS))):
            skipped, points, around, parent = pyramid[4 * level : 4 * level + 4]
            features = self.mix[level](skipped + gather(self.narrow[level](features), parent), points, around)
        out = self.out(features).float()
        moving = torch.where(ages[:, 1:2] > 0, out[..., -1], -10)  # A stream's first scan shows no motion.
        if self.training:
            return out[..., :-1], moving, torch.zeros_like(surfaces[:, 0, :, :3]), features
        frames = [_move_as_wholes(*frame) for frame in zip(moving, surfaces, ages, strict=True)]
        return out[..., :-1], *(torch.stack(field) for field in zip(*frames, strict=True)), features


def _move_as_wholes(moving: Tensor, surfaces: Tensor, ages: Tensor) -> tuple[Tensor, Tensor]:
    """Group the points that may be moving, and give each group one verdict and one velocity."""
    doubtful, most = moving > DOUBTFUL, len(moving) // MOVING_SHARE
    # If there are too many, as beside a passing lorry, the coarser ones stand for the rest.
    count, coarseness = known_count(doubtful), torch.linspace(2, 1, len(moving), device=moving.device)
    # A GPU cannot know the count, and takes the most. With no ties, a CPU's rows are the first of those.
    rows = (2 * doubtful + coarseness).topk(min(most, count + 24)).indices
    logits, surface = moving.index_select(0, rows), surfaces[0].index_select(0, rows)
    group = group_nearby(surface[:, :3].contiguous(), logits > DOUBTFUL)
    velocity = rigid_velocity(surface, group, surfaces[1:], ages[1:])
    total, size = group_sums(torch.stack([logits, torch.ones_like(logits)], 1), group).T
    # A group that fits the earlier scans where it stands is still, unless the network is very sure.
    verdict = (total - 2) / size - STILL_PENALTY * (velocity.norm(dim=-1) < STILL_SPEED)
    if count > most:
        stand_in = nearest(surfaces[:1, :, :3], surface[None, :, :3])[0, :, 0]
    else:
        stand_in = torch.zeros_like(moving, dtype=torch.int64)
    # A point that has a row stands for itself, even where another lies in the same place.
    stand_in = stand_in.index_copy(0, rows, torch.arange(len(rows), device=rows.device))
    return torch.where(doubtful, verdict[stand_in], -10), velocity[stand_in] * doubtful[:, None]


class ScanBackbone(nn.Module):
    Head = ScanHead

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.radius, self.digest_size, widths = settings.radius, settings.anchors, _widths(settings)
        self.sizes = *(settings.samples // 4**level for level in range(len(SPACINGS))), settings.anchors
        inputs = SHAPE_FEATURES + HEIGHT_FEATURES + CHANGE_FEATURES * len(settings.lags)
        self.embed = nn.ModuleList(
            mlp(size, 2 * width if size == inputs else width, width)
            for size, width in zip((inputs, *(inputs + w for w in widths)), widths[:-1], strict=False)
        )
        self.convolutions = nn.ModuleList(
            nn.ModuleList(EdgeConvolution(width) for _ in range(depth * settings.layers))
            for width, depth in zip(widths, (1, 2, 2), strict=False)
        )
        self.motion = mlp(CHANGE_FEATURES * len(settings.lags), MOTION_WIDTH, MOTION_WIDTH)
        self.relate = TransformerLayer(settings.width)

    def forward(self, window: Window) -> Tokens:
        surfaces = torch.cat([window.surfaces[..., :3] * self.radius, window.surfaces[..., 3:]], -1)
        points = surfaces[:, 0, :, :3].contiguous()
        with exact(points):
            changes, flow = change(surfaces, window.ages)
            carried, height = torch.cat([flow, changes], -1), heights(points)

        pyramid, pooled = list[Tensor](), list[Tensor]()
        for level, spacing in enumerate(SPACINGS):
            with exact(points):
                around = nearest(points, points, NEIGHBOURS)
                inputs = [shape(points, around, spacing), height[:, : self.sizes[level]], carried[..., 3:], *pooled]
            features, scaled = self.embed[level](torch.cat(inputs, -1)), points / spacing
            for convolution in self.convolutions[level]:  # type: ignore[attr-defined]
                features = convolution(features, scaled, around)
            coarser = points[:, : self.sizes[level + 1]].contiguous()
            parent = nearest(points, coarser)[..., 0]
            pyramid += [features, scaled, around, parent]
            carried, mean = (_cell_means(values, parent, coarser.shape[1]) for values in (carried, features))
            points, pooled = coarser, [mean]

        anchors = points / self.radius
        geometry = self.relate(mean, distance_bias(anchors, anchors))
        velocity, motion = carried[..., :3] / self.radius, self.motion(carried[..., 3:])
        return Tokens(anchors, velocity, geometry, motion, geometry, (surfaces, window.ages, *pyramid))


def _cell_means(values: Tensor, cell: Tensor, cells: int) -> Tensor:
    """(F, N, C), (F, N) -> (F, cells, C)."""
    rows = (cell + cells * torch.arange(len(cell), device=cell.device)[:, None]).flatten()
    sums = values.new_zeros(len(cell) * cells, values.shape[-1]).index_add_(0, rows, values.flatten(0, 1))
    counts = torch.zeros_like(sums[:, 0]).index_add_(0, rows, torch.ones_like(rows, dtype=sums.dtype))
    return (sums / counts.clamp_min(1)[:, None]).unflatten(0, (-1, cells))
