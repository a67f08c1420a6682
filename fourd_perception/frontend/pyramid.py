"""The neighbourhoods that the backbone `scan` reads: a pyramid of the sample's prefixes."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..config import NetworkSettings
from ..ops.neighbours import cell_means, nearest
from ..ops.parallel import side_by_side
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
    motion, still_levels = side_by_side(
        lambda: change_features(window.surfaces, window.ages),
        lambda: _levels_of(window.surfaces[:, 0, :, :3].contiguous(), neighbours, settings),
    )
    levels = []
    for level, coarser_size in zip(still_levels, _coarser_sizes(settings), strict=True):
        levels.append(level._replace(features=torch.cat([level.features, motion[..., 3:]], -1)))
        motion = cell_means(motion, level.parent, coarser_size)
    anchors = window.surfaces[:, 0, : settings.anchors, :3]
    return Pyramid(anchors / settings.radius, motion[..., :3] / settings.radius, motion[..., 3:], tuple(levels))


def _levels_of(points: Tensor, neighbours: Tensor | None, settings: NetworkSettings) -> list[Level]:
    """With only the features that one scan shows: shape and height."""
    search, levels = settings.input.neighbours, []
    heights = height_features(points, search.column_m)
    for spacing, coarser_size in zip(search.spacings_m, _coarser_sizes(settings), strict=True):
        if neighbours is None or neighbours.shape[1:] != (points.shape[1], search.scan):
            neighbours = nearest(points, points, search.scan)
        features = torch.cat([shape_features(points, neighbours, spacing), heights[:, : points.shape[1]]], -1)
        coarser = points[:, :coarser_size].contiguous()
        levels.append(Level(features, points / spacing, neighbours, nearest(points, coarser)[..., 0]))
        points = coarser
    return levels


def _coarser_sizes(settings: NetworkSettings) -> list[int]:
    """For each level, the size of the next."""
    return [settings.samples // 4, settings.samples // 16, settings.anchors]
