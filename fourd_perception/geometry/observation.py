"""One cloud's sample and the sensor's pose: the part of the step that has no weights, so training can cache it."""

import torch
from torch import Tensor

from .odometry import Odometry, track
from .sampling import sample_surface

VIEW_POINTS = 256


def observe(
    candidates: Tensor, samples: int, odometry: Odometry, pose: Tensor | None
) -> tuple[Tensor, Tensor, Odometry]:
    """(C, 3) -> the chosen candidates' indices (S,), their points and normals (S, 6), and the new odometry."""
    indices, points, normals = (batch[0] for batch in sample_surface(candidates[None], samples))
    surface = torch.cat([points, normals], 1)
    if pose is not None:
        return indices, surface, Odometry(pose, pose, surface)
    return indices, surface, track(odometry, points, normals, candidates[:: len(candidates) // VIEW_POINTS])
