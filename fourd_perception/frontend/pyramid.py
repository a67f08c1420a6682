"""The neighbourhoods that the backbone `scan` reads: a pyramid of the sample's prefixes."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..config import NetworkSettings
from ..ops.neighbours import cell_means, nearest
from .history import Window
from .pyramid_features import change_features, height_features, shape_features


class Level(NamedTuple):
    """N points of each of F frames. Each level has a quarter of the last one's."""

    features: Tensor  # (F, N, C) shape, height and change
    points: Tensor  # (F, N, 3) in units of the level's usual spacing
    neighbours: Tensor  # (F, N, K)
    parent: Tensor  # (F, N) the nearest point of the next level, or the nearest anchor


class Pyramid(NamedTuple):
    """The top is the A anchors, which become tokens."""

    anchors: Tensor  # (F, A, 3) in token radii
    velocity: Tensor  # (F, A, 3) radii a second
    changes: Tensor  # (F, A, C) the mean of the change features below each anchor
    levels: tuple[Level, ...]


def build_pyramid(window: Window, neighbours: Tensor | None, settings: NetworkSettings) -> Pyramid:
    """The window is in metres. `neighbours` are the finest level's, if the sampler's are still at hand."""
    search, points = settings.input.neighbours, window.surfaces[:, 0, :, :3].contiguous()
    motion, heights = change_features(window.surfaces, window.ages), height_features(points, search.column_m)
    levels = []
    for spacing, coarser_size in zip(search.spacings_m, (*_sizes(settings), settings.anchors), strict=True):
        if neighbours is None or neighbours.shape[1:] != (points.shape[1], search.scan):
            neighbours = nearest(points, points, search.scan)
        features = shape_features(points, neighbours, spacing), heights[:, : points.shape[1]], motion[..., 3:]
        coarser = points[:, :coarser_size].contiguous()
        parent = nearest(points, coarser)[..., 0]
        levels.append(Level(torch.cat(features, -1), points / spacing, neighbours, parent))
        points, motion = coarser, cell_means(motion, parent, coarser_size)
    return Pyramid(points / settings.radius, motion[..., :3] / settings.radius, motion[..., 3:], tuple(levels))


def _sizes(settings: NetworkSettings) -> list[int]:
    """Of the levels after the first."""
    return [settings.samples // 4**level for level in range(1, len(settings.input.neighbours.spacings_m))]
