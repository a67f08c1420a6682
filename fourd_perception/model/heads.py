"""From tokens to answers: the action of each frame, and the class and motion of each sampled point."""

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..ops.neighbours import gather, nearest
from .blocks import Linear, max_pool, mlp, squash

POINT_WIDTH = 48
TYPICAL_SPEED = 4.0  # token radii a second


def describe_velocity(velocity: Tensor) -> Tensor:
    """(..., 3) -> (..., 4) network input: the velocity, tamed, and its length."""
    tamed = squash(velocity / TYPICAL_SPEED, 3)
    return torch.cat([tamed, tamed.norm(dim=-1, keepdim=True)], -1)


class ActionHead(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.15), nn.Linear(width, classes + 1))

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the logits of each action (B, T, classes) and of "it has just begun" (B, T)."""
        logits = self.layers(frames).float()
        return logits[..., :-1], logits[..., -1]


class PointHead(nn.Module):
    """Each point reads its nearest tokens and its nearest points, and where they lie from it."""

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.radius, self.width = settings.radius, POINT_WIDTH
        self.token = nn.Sequential(nn.LayerNorm(settings.width), nn.Linear(settings.width, POINT_WIDTH))
        self.token_offset = nn.Linear(10, POINT_WIDTH)
        self.token_out = nn.Sequential(nn.ReLU(), Linear(POINT_WIDTH, POINT_WIDTH))
        self.point = Linear(POINT_WIDTH, POINT_WIDTH)
        self.point_offset = Linear(7, POINT_WIDTH)
        self.out = mlp(2 * POINT_WIDTH, 2 * POINT_WIDTH, classes + 4)

    def forward(self, tokens: Tensor, surface: Tensor, flow: Tensor) -> tuple[Tensor, ...]:
        """Returns class logits (F, S, classes), the logit of moving (F, S), m/s (F, S, 3), and the last features."""
        points, normals = surface[..., :3].contiguous(), surface[..., 3:]
        near = nearest(points, points[:, : tokens.shape[1]], 3)
        own = torch.cat([normals, describe_velocity(flow)], -1)[:, :, None].expand(-1, -1, 3, -1)
        offsets = squash(gather(points, near) - points[:, :, None], 4)
        read = gather(self.token(tokens), near) + self.token_offset(torch.cat([offsets, own], -1))
        features = max_pool(self.token_out(read))

        near = nearest(points, points, 8)
        patch = gather(surface, near)
        offsets = squash(3 * (patch[..., :3] - points[:, :, None]), 4)
        height = (offsets * patch[..., 3:]).sum(-1, keepdim=True)
        edges = torch.cat([offsets, 3 * height, patch[..., 3:] - normals[:, :, None]], -1)
        local = max_pool(gather(self.point(features), near) + self.point_offset(edges))

        out = self.out(torch.cat([features, local], -1)).float()
        return out[..., :-4], out[..., -4], TYPICAL_SPEED * self.radius * out[..., -3:], local
