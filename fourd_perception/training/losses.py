"""What the network is asked to get right."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..model.network import Prediction
from .cache import IGNORE


class Truth(NamedTuple):
    action: Tensor  # (B, T)
    onset: Tensor  # (B, T)
    label: Tensor  # (F, S); 0 where unknown
    velocity: Tensor  # (F, S, 3); NaN where unknown


def task_losses(prediction: Prediction, truth: Truth, class_weights: Tensor, moving_speed: float) -> dict[str, Tensor]:
    acted = truth.action != IGNORE
    action = functional.cross_entropy(
        prediction.action.flatten(0, 1), truth.action.flatten().clamp_min(0), label_smoothing=0.05, reduction="none"
    )
    onset = functional.binary_cross_entropy_with_logits(prediction.onset, truth.onset.float(), reduction="none")
    labels = truth.label.flatten()
    point = functional.cross_entropy(prediction.point_class.flatten(0, 1), (labels - 1).clamp_min(0), reduction="none")

    tracked = truth.velocity[..., 0].isfinite()
    velocity = truth.velocity.nan_to_num()
    is_moving = (velocity.norm(dim=-1) > moving_speed).float()
    moving = functional.binary_cross_entropy_with_logits(prediction.moving, is_moving, reduction="none")
    error = torch.log1p((prediction.velocity - velocity).norm(dim=-1) / moving_speed)
    return {
        "action": _mean(action, acted.flatten()),
        "onset": _mean(onset, acted),
        "point": _mean(point, class_weights[labels]),
        "moving": _mean(moving, tracked) / 2,
        "velocity": _mean(error, tracked * (0.1 + is_moving)) / 2,
    }


def balancing_weights(counts: Tensor) -> Tensor:
    """Weights that lift rare point classes part of the way to parity. Class 0, unlabelled, gets none."""
    weights = (counts / counts.sum() + 0.01).rsqrt()
    weights[0] = 0
    return weights


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp_min(1e-6)
