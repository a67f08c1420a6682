"""What the point network is asked to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from ..datasets.records import IGNORE, MAX_BOXES, NO_BOX
from ..model.object_head import Votes
from ..ops.neighbours import cell_sums, gather


def action_loss(logits: Tensor, actions: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Cross-entropy with label smoothing, over the frames whose action is known. (B, T, classes), (B, T)."""
    losses = functional.cross_entropy(logits.mT, actions.long().clamp_min(0), label_smoothing=0.05, reduction="none")
    return _mean(losses, weights * (actions != IGNORE))


def onset_loss(logits: Tensor, onsets: Tensor, actions: Tensor) -> Tensor:
    """Binary cross-entropy of whether an action has just begun, over the frames whose action is known. (B, T) each."""
    return _mean(
        functional.binary_cross_entropy_with_logits(logits, onsets.float(), reduction="none"), actions != IGNORE
    )


def point_loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """Class-weighted cross-entropy. (F, S, classes - 1), (F, S): class 0, unlabelled, has no logit and no weight."""
    labels = labels.flatten().long()
    losses = functional.cross_entropy(logits.flatten(0, 1), (labels - 1).clamp_min(0), reduction="none")
    return _mean(losses, class_weights[labels])


def motion_loss(moving: Tensor, velocity: Tensor, true_moving: Tensor, true_velocity: Tensor, speed: float) -> Tensor:
    """Binary cross-entropy of the `moving` logits (F, S), and the logarithm of the `velocity`'s error (F, S, 3).

    Where the true velocity is known, a point moves if it is faster than `speed`. Where it is NaN, `true_moving` tells.
    """
    tracked, true_velocity = true_velocity[..., 0].isfinite(), true_velocity.float().nan_to_num()
    is_moving = torch.where(tracked, true_velocity.norm(dim=-1) > speed, true_moving > 0).float()
    known = tracked | (true_moving != IGNORE)
    flagged = functional.binary_cross_entropy_with_logits(moving, is_moving, reduction="none")
    error = ((velocity - true_velocity).norm(dim=-1) / speed).log1p()
    return (_mean(flagged, known) + _mean(error, tracked * (0.1 + is_moving))) / 2


def overlap_loss(shares: Tensor, truth: Tensor) -> Tensor:
    """The soft Jaccard loss, averaged over the classes present, so that rare ones count fully. (N, C) each."""
    common, sizes = (shares * truth).sum(0), truth.sum(0)
    return _mean(1 - common / (shares.sum(0) + sizes - common + 1), sizes / (sizes + 20))


def point_overlap_loss(logits: Tensor, moving: Tensor, labels: Tensor, true_moving: Tensor) -> Tensor:
    """The soft Jaccard loss of the classes plus that of motion, over the labelled points."""
    labels = labels.flatten().long()
    classes = (labels[:, None] - 1 == torch.arange(logits.shape[-1], device=labels.device)).float()
    shown = (true_moving.flatten() != IGNORE) & (moving.flatten() > -10)
    return overlap_loss(logits.flatten(0, 1).softmax(-1) * (labels > 0)[:, None], classes) + overlap_loss(
        (moving.flatten().sigmoid() * shown)[:, None], ((true_moving.flatten() > 0) & shown).float()[:, None]
    )


def foreground_loss(logits: Tensor, labels: Tensor, tracked: Tensor) -> Tensor:
    """Of the classes that are `tracked` (classes - 1,), taken as one: telling a person at all matters most."""
    labels = labels.flatten().long()
    share, truth = logits.flatten(0, 1).softmax(-1) @ tracked, tracked[(labels - 1).clamp_min(0)]
    surprise = -torch.where(truth > 0, share, 1 - share).clamp_min(1e-6).log()
    known = (labels > 0).float()
    return _mean(surprise, known * (1 + truth)) + overlap_loss((share * known)[:, None], (truth * known)[:, None])


def vote_losses(votes: Votes, points: Tensor, truth: dict[str, Tensor]) -> dict[str, Tensor]:
    """For (F, S, 3) points, and the records' fields about boxes. A far person counts nearly as much as a near one."""
    member = truth["box"] != NO_BOX
    box = truth["box"].long() * member
    sums = cell_sums(torch.cat([points, torch.ones_like(points[..., :1])], -1) * member[..., None], box, MAX_BOXES)
    total, size = gather(sums, box).split(3, -1)
    size = size.clamp_min(1)
    weights = member * size[..., 0] ** -0.5

    angle = torch.atan2(truth["box_heading"][..., 1], truth["box_heading"][..., 0])
    heading = torch.stack([angle.cos(), angle.sin(), (2 * angle).cos(), (2 * angle).sin()], -1)
    errors = (
        (votes.to_centre + points - gather(truth["box_centre"], box)).norm(dim=-1)
        + (votes.log_size - gather(truth["box_size"].log(), box)).abs().mean(-1)
        + 0.2 * (votes.heading - gather(heading, box)).square().mean(-1)
    )
    losses = {"vote": 2 * _mean((votes.to_centroid + points - total / size).norm(dim=-1), weights)}
    losses["box"] = _mean(errors, weights)
    if votes.posture.shape[-1]:
        posture = truth["posture"].long().gather(1, box)
        wrong = functional.cross_entropy(votes.posture.flatten(0, 1), posture.flatten().clamp_min(0), reduction="none")
        losses["posture"] = 0.5 * _mean(wrong, (weights * (posture != IGNORE)).flatten())
    return losses


def balancing_weights(counts: Tensor) -> Tensor:
    """Class weights from the classes' counts: about one over the root of each frequency. Class 0 gets none."""
    weights = (counts / counts.sum() + 0.01).rsqrt()
    weights[0] = 0
    return weights


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp_min(1e-6)
