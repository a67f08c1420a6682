"""What each point says of the object that it belongs to. Tracking pools these over each instance."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .blocks import mlp

FIELD_SIZES = 3, 3, 3, 4


class Votes(NamedTuple):
    """For (..., S) points. Vectors are in metres, in axes whose z is up."""

    to_centroid: Tensor  # (..., S, 3) to the mean of the object's visible points, by which the points are clustered
    to_centre: Tensor  # (..., S, 3) to the centre of its whole box, hidden parts included
    log_size: Tensor  # (..., S, 3) of the box: along its heading, across it, and up
    # (..., S, 4) the cosine and sine of its heading, and of twice that, which holds when front and back look alike.
    heading: Tensor
    posture: Tensor  # (..., S, postures) logits

    @staticmethod
    def unpack(packed: Tensor) -> "Votes":
        """From (..., S, C), as the head gives them."""
        return Votes(*packed.split([*FIELD_SIZES, packed.shape[-1] - sum(FIELD_SIZES)], -1))


class ObjectHead(nn.Module):
    """Reads a point's own features and its parent's, which see further."""

    def __init__(self, width: int, parent_width: int, postures: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width + parent_width)
        self.layers = mlp(width + parent_width, 2 * width, 3 + sum(FIELD_SIZES) + postures)

    def forward(self, features: Tensor, of_parents: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each point's velocity (F, S, 3) in m/s, and its packed `Votes`."""
        out = self.layers(self.norm(torch.cat([features, of_parents], -1))).float()
        return out[..., :3], out[..., 3:]
