"""X4D-SceneFormer's temporal losses (its equations 8 to 11)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from ...datasets.records import IGNORE


def temporal_contrast(features: Tensor, actions: Tensor, temperature: float) -> Tensor:
    """The supervised contrastive loss, of (N, C) features: frames of one action, in either view, are positives."""
    unit = normalize(features.float(), dim=-1)
    known = actions != IGNORE
    others = known[:, None] & known & ~torch.eye(len(actions), dtype=torch.bool, device=actions.device)
    log_shares = ((unit @ unit.T).float() / temperature).masked_fill(~others, -1e4).log_softmax(-1)
    alike = others & (actions[:, None] == actions)
    return -((log_shares * alike).sum(1) / alike.sum(1).clamp_min(1)).sum() / alike.any(1).sum().clamp_min(1)


def temporal_consistency(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """(B, T, C) each. A frame of `first` must pick out the next frame of `second` (advance), and the last (lag).

    As printed, the paper's denominators hold no negative pair. Here the stream's other frames are the negatives.
    """
    scores = (normalize(first.float(), dim=-1) @ normalize(second.float(), dim=-1).mT).float() / temperature
    frames = torch.arange(scores.shape[1] - 1, device=scores.device).expand(len(scores), -1)
    return (cross_entropy(scores[:, :-1, 1:].mT, frames) + cross_entropy(scores[:, 1:, :-1].mT, frames)) / 2
