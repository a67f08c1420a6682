"""Where the scene memory's tokens go (NSM4D, sections 4.3 and 4.4). It depends on geometry alone.

The paper pools every token anew at each frame, which drifts on streams longer than those seen in training. Here a
token keeps its identity until it expires or the scene outgrows it. Lengths are in token radii.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..config import NetworkSettings
from ..ops.dispatch import with_cpu_kernel
from ..ops.jit import fast
from ..ops.neighbours import farthest_points, gather
from ..ops.transforms import MIN_DISTANCE, apply, distances
from .history import Window

DEAD = 1e3  # added to the distance to an expired token
NEGLIGIBLE = 20.0  # The exponential of minus this is not worth computing.


class TokenPlaces(NamedTuple):
    """The M tokens of each of B streams."""

    position: Tensor  # (B, M, 3) in the sensor's frame
    age: Tensor  # (B, M) seconds since the token was last seen

    @staticmethod
    def empty(batch: int, settings: NetworkSettings, device: torch.device) -> "TokenPlaces":
        age = torch.full((batch, settings.tokens), settings.input.association.max_age_s, device=device)
        return TokenPlaces(torch.zeros(batch, settings.tokens, 3, device=device), age)


class Association(NamedTuple):
    """For each of F frames, where each token comes from once that frame's A anchors are merged in."""

    position: Tensor  # (F, M, 3) about the frame's centre
    age: Tensor  # (F, M)
    parent: Tensor  # (F, M) the old token whose features it carries on
    inherited: Tensor  # (F, M) the share of them that it keeps
    seen: Tensor  # (F, M) from 0, out of view, to 1
    sources: Tensor  # (F, M, A) weights over the anchors


def associate(
    tokens: TokenPlaces, anchors: Tensor, velocity: Tensor, window: Window, settings: NetworkSettings, range_m: float
) -> tuple[Association, TokenPlaces]:
    """Carry the tokens through the window's frames, whose (F, A, 3) anchors move at `velocity`."""
    rules, radius, shape = settings.input.association, settings.radius, window.interval.shape
    frames = anchors.unflatten(0, shape), velocity.unflatten(0, shape), window.centre / radius, window.ego
    steps = []
    for own, motion, centre, ego, interval in zip(*(field.unbind(1) for field in (*frames, window.interval))):  # noqa: B905
        limits = radius, range_m / radius + 1, rules.max_age_s, rules.newcomer_weight
        pool, weights, age = shift_tokens(*tokens, ego, centre, own, motion, interval, *limits)
        # Keep as many as there were: spread out, and recently seen.
        kept = farthest_points(pool, weights, settings.tokens)
        steps.append(Association(*merge_tokens(pool, age, kept, interval, rules.max_age_s, rules.fade_s)))
        tokens = TokenPlaces(steps[-1].position + centre[:, None], steps[-1].age)
    if len(steps) == 1:
        return steps[0], tokens
    return Association(*(torch.stack(field, 1).flatten(0, 1) for field in zip(*steps, strict=True))), tokens


@fast
def _shift_on_cpu(
    position: np.ndarray, age: np.ndarray, ego: np.ndarray, centre: np.ndarray, anchors: np.ndarray,
    velocity: np.ndarray, interval: np.ndarray, radius: float, reach: float, max_age: float, newcomer_weight: float,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    (batch, count), size = age.shape, anchors.shape[1]
    pool, age = np.empty((batch, count + size, 3), np.float32), age.copy()
    weights, pull = np.full((batch, count + size), newcomer_weight, np.float32), np.empty(3)
    for b in range(batch):
        for a in range(size):
            for axis in range(3):
                pool[b, count + a, axis] = anchors[b, a, axis]
        for m in range(count):
            square = 0.0
            for axis in range(3):
                moved = ego[b, axis, 3] / radius
                for k in range(3):
                    moved += ego[b, axis, k] * position[b, m, k]
                pool[b, m, axis], square, pull[axis] = moved - centre[b, axis], square + moved**2, 0
            age[b, m] = max_age if square > reach**2 else age[b, m]
            weights[b, m] = np.exp(-age[b, m]) if age[b, m] < np.float32(max_age) else 0
            total = 0.05
            for a in range(size):
                gap = np.float32(0)
                for axis in range(3):
                    gap += (pool[b, m, axis] - anchors[b, a, axis] + velocity[b, a, axis] * interval[b]) ** 2
                if 2 * gap < NEGLIGIBLE:
                    nearness = np.exp(np.float32(-2 * max(float(gap), MIN_DISTANCE**2)))
                    total += nearness
                    for axis in range(3):
                        pull[axis] += nearness * velocity[b, a, axis] * interval[b]
            for axis in range(3):
                pool[b, m, axis] += pull[axis] / total
    return pool, weights, age


@with_cpu_kernel(_shift_on_cpu)
def shift_tokens(
    position: Tensor, age: Tensor, ego: Tensor, centre: Tensor, anchors: Tensor, velocity: Tensor, interval: Tensor,
    radius: float, reach: float, max_age: float, newcomer_weight: float,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Move the tokens with the sensor, and by the mean flow that starts near them. Those beyond `reach` expire.

    Returns them followed by the anchors (B, M + A, 3), the weight of each of those as a token, and the tokens' ages.
    """
    position = apply(ego, position * radius) / radius
    age = torch.where(position.norm(dim=-1) > reach, max_age, age)
    position, flow = position - centre[:, None], velocity * interval[:, None, None]
    nearness = torch.exp(-2 * distances(position, anchors - flow).square())
    position = position + nearness @ flow / (nearness.sum(-1, keepdim=True) + 0.05)
    weights = (age < max_age) * torch.exp(-age), torch.full_like(anchors[..., 0], newcomer_weight)
    return torch.cat([position, anchors], 1), torch.cat(weights, 1), age


@fast
def _merge_on_cpu(
    pool: np.ndarray, age: np.ndarray, kept: np.ndarray, interval: np.ndarray, max_age: float, fade: float
) -> tuple[np.ndarray, ...]:
    (batch, count), size = age.shape, pool.shape[1]
    merged, parent = np.empty((batch, count, 3), np.float32), np.empty((batch, count), np.int64)
    ages, inherited, seen = np.empty_like(age), np.empty_like(age), np.empty_like(age)
    sources, squares = np.zeros((batch, count, size - count), np.float32), np.empty(size, np.float32)
    for b in range(batch):
        columns = np.ascontiguousarray(pool[b].T)
        for m in range(count):
            x, y, z = columns[0, kept[b, m]], columns[1, kept[b, m]], columns[2, kept[b, m]]
            merged[b, m, 0], merged[b, m, 1], merged[b, m, 2] = x, y, z
            for i in range(size):
                square = (columns[0, i] - x) ** 2 + (columns[1, i] - y) ** 2 + (columns[2, i] - z) ** 2
                squares[i] = max(square, np.float32(MIN_DISTANCE**2))
            gap, least, total = np.float32(1e30), np.float32(1e30), np.float32(0)
            for i in range(count):
                distance = np.sqrt(squares[i]) + np.float32(0 if age[b, i] < np.float32(max_age) else DEAD)
                if distance < gap or i == 0:
                    gap, parent[b, m] = distance, i
            for i in range(count, size):
                least = min(least, squares[i])
            for i in range(count, size):
                if 3 * (squares[i] - least) < NEGLIGIBLE:
                    sources[b, m, i - count] = np.exp(np.float32(-3) * (squares[i] - least))
                    total += sources[b, m, i - count]
            for i in range(size - count):
                sources[b, m, i] /= total
            seen[b, m] = 1 / (1 + np.exp(min(8 * (np.sqrt(least) - 1.1), 2 * NEGLIGIBLE)))
            unseen = age[b, kept[b, m]] + interval[b] if kept[b, m] < count else 0
            ages[b, m] = min(unseen * (1 - seen[b, m]), max_age)
            loss = (gap - MIN_DISTANCE) ** 2 / 8 + interval[b] / fade
            inherited[b, m] = np.exp(-loss) if loss < NEGLIGIBLE else 0
    return merged, ages, parent, inherited, seen, sources


@with_cpu_kernel(_merge_on_cpu)
def merge_tokens(
    pool: Tensor, age: Tensor, kept: Tensor, interval: Tensor, max_age: float, fade: float
) -> tuple[Tensor, ...]:
    """The fields of an `Association`, for the tokens that are `kept` of the pool that `shift_tokens` gave."""
    count, merged = age.shape[1], gather(pool, kept)
    to_old, to_anchors = distances(merged, pool).split([count, pool.shape[1] - count], -1)
    # A newcomer takes over the past of the nearest token, as that is most likely the same thing, moved.
    gap, parent = (to_old + DEAD * (age >= max_age)[:, None]).min(-1)
    seen = torch.sigmoid(8 * (1.1 - to_anchors.amin(-1)))
    unseen = torch.where(kept < count, age.gather(1, kept.clamp_max(count - 1)) + interval[:, None], 0)
    inherited = torch.exp(-(gap - MIN_DISTANCE).square() / 8 - interval[:, None] / fade)
    sources = torch.softmax(-3 * to_anchors.square(), -1)
    return merged, (unseen * (1 - seen)).clamp_max(max_age), parent, inherited, seen, sources
