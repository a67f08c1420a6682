"""What the point network is asked to get right."""

from torch import Tensor
from torch.nn import functional

from .records import IGNORE


def action_loss(logits: Tensor, actions: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """(B, T, classes), (B, T)."""
    losses = functional.cross_entropy(logits.mT, actions.long().clamp_min(0), label_smoothing=0.05, reduction="none")
    return _mean(losses, weights * (actions != IGNORE))


def onset_loss(logits: Tensor, onsets: Tensor, actions: Tensor) -> Tensor:
    return _mean(
        functional.binary_cross_entropy_with_logits(logits, onsets.float(), reduction="none"), actions != IGNORE
    )


def point_loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """(F, S, classes - 1), (F, S). Class 0, unlabelled, has no logit and no weight."""
    labels = labels.flatten().long()
    losses = functional.cross_entropy(logits.flatten(0, 1), (labels - 1).clamp_min(0), reduction="none")
    return _mean(losses, class_weights[labels])


def motion_loss(moving: Tensor, velocity: Tensor, true_velocity: Tensor, moving_speed: float) -> Tensor:
    """(F, S), (F, S, 3), and the truth, which is NaN where unknown."""
    tracked, true_velocity = true_velocity[..., 0].isfinite(), true_velocity.float().nan_to_num()
    is_moving = (true_velocity.norm(dim=-1) > moving_speed).float()
    flagged = functional.binary_cross_entropy_with_logits(moving, is_moving, reduction="none")
    error = ((velocity - true_velocity).norm(dim=-1) / moving_speed).log1p()
    return (_mean(flagged, tracked) + _mean(error, tracked * (0.1 + is_moving))) / 2


def balancing_weights(counts: Tensor) -> Tensor:
    """Weights that lift rare point classes part of the way to parity."""
    weights = (counts / counts.sum() + 0.01).rsqrt()
    weights[0] = 0
    return weights


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp_min(1e-6)
