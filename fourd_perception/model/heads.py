"""From tokens to answers: the action of each frame, and the class and motion of each sampled point."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import ModelConfig
from ..frontend.patches import Patches
from ..ops.neighbours import gather
from .blocks import Linear, channels_last, coordinates_first, max_pool, mlp, squash

POINT_WIDTH = 48
TYPICAL_SPEED = 4.0  # token radii a second


class PointOutputs(NamedTuple):
    """For the S sampled points of F frames."""

    point_class: Tensor  # (F, S, classes - 1) logits; `unlabelled` is never predicted
    moving: Tensor  # (F, S) logit
    velocity: Tensor  # (F, S, 3) m/s
    features: Tensor  # (F, S, C) for the teacher
    votes: Tensor | None = None  # (F, S, C) packed `Votes`, from a model that tracks


def encode_velocity(velocity: Tensor) -> Tensor:
    """(3, ...) -> (4, ...) network input: the velocity, squashed, and its length."""
    squashed = squash(velocity / TYPICAL_SPEED, 3, dim=0)
    return torch.cat([squashed, (squashed * squashed).sum(0, keepdim=True).sqrt()])


class ActionHead(nn.Module):
    """Names the action of each frame."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.15), nn.Linear(width, classes + 1))

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the logits of each action (B, T, classes) and of "it has just begun" (B, T)."""
        logits = self.layers(frames).float()
        return logits[..., :-1], logits[..., -1]


class PointHead(nn.Module):
    """Each point reads its nearest tokens and its nearest points, and where they lie from it."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        settings, classes = config.network, len(config.point_classes) - 1
        self.radius, self.width = settings.radius, POINT_WIDTH
        self.token = nn.Sequential(nn.LayerNorm(settings.width), nn.Linear(settings.width, POINT_WIDTH))
        self.token_offset = nn.Linear(10, POINT_WIDTH)
        self.token_out = nn.Sequential(nn.ReLU(), Linear(POINT_WIDTH, POINT_WIDTH))
        self.point = Linear(POINT_WIDTH, POINT_WIDTH)
        self.point_offset = Linear(7, POINT_WIDTH)
        self.out = mlp(2 * POINT_WIDTH, 2 * POINT_WIDTH, classes + 4)

    def forward(self, tokens: Tensor, patches: Patches, _: tuple[Tensor, ...]) -> PointOutputs:
        surface = patches.surfaces[:, 0]
        own = coordinates_first(surface)[:, :, None]  # (6, F, 1, S)

        near = patches.nearest_anchors.transpose(1, 2)  # (F, K, S)
        offsets = squash(coordinates_first(gather(patches.anchors, near)) - own[:3], 4, dim=0)
        itself = torch.cat([own[3:], encode_velocity(coordinates_first(patches.flow))[:, :, None]])
        edges = channels_last(torch.cat([offsets, itself.expand(-1, -1, near.shape[1], -1)]))
        features = self._pool(self.token_out(gather(self.token(tokens), near) + self.token_offset(edges)))

        near = patches.neighbours.transpose(1, 2)
        patch = coordinates_first(gather(surface, near))
        offsets = squash(3 * (patch[:3] - own[:3]), 4, dim=0)
        height = (offsets * patch[3:]).sum(0, keepdim=True)
        edges = channels_last(torch.cat([offsets, 3 * height, patch[3:] - own[3:]]))
        local = self._pool(gather(self.point(features), near) + self.point_offset(edges))

        out = self.out(torch.cat([features, local], -1)).float()
        return PointOutputs(out[..., :-4], out[..., -4], TYPICAL_SPEED * self.radius * out[..., -3:], local)

    @staticmethod
    def _pool(edges: Tensor) -> Tensor:
        """(F, K, S, C) -> (F, S, C)."""
        return max_pool(edges.flatten(2)).view(-1, *edges.shape[2:])
