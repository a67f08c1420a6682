"""A LiDAR's moving points, grouped into objects that each get one verdict and one velocity. Lengths are metres."""

import torch
from torch import Tensor

from ..ops.neighbours import connected_components, gather, group_sums, known_count, nearest

STILL = -10.0  # the logit of a point that is surely not moving
DOUBTFUL = -2.0  # the logit from which a point may be moving
STILL_SPEED, STILL_PENALTY = 0.4, 4.0
MOVING_SHARE = 8  # At most one sampled point in so many is grouped.
SPARE_ROWS = 24  # besides the doubtful points, so that every search has enough points
LINK_REACH = 1.1
# The Hough vote for a shift along the ground, in a grid that wraps around.
SHIFT_STEP, SHIFT_STEPS, SHIFT_CELLS = 0.3, 12, 384
LAYER_HEIGHT, LAYERS = 1.0, 3
STEEP = 0.85  # Surfaces whose normal points up more than this look the same after sliding.


def move_as_objects(moving: Tensor, surfaces: Tensor, ages: Tensor) -> tuple[Tensor, Tensor]:
    """(S,) logits of moving, and one frame of a `Window` -> (S,) new logits, and (S, 3) m/s."""
    doubtful, most = moving > DOUBTFUL, len(moving) // MOVING_SHARE
    if not (count := known_count(doubtful)):
        return torch.full_like(moving, STILL), moving.new_zeros(len(moving), 3)
    # If there are too many, as beside a passing lorry, the coarser ones stand for the rest.
    coarseness = torch.linspace(2, 1, len(moving), device=moving.device)
    # A GPU cannot know the count, and takes the most. With no ties, a CPU's rows are the first of those.
    rows = (2 * doubtful + coarseness).topk(min(most, count + SPARE_ROWS)).indices
    logits, surface = moving.index_select(0, rows), surfaces[0].index_select(0, rows)
    group = group_nearby(surface[:, :3].contiguous(), logits > DOUBTFUL)
    velocity = rigid_velocity(surface, group, surfaces[1:], ages[1:])
    total, size = group_sums(torch.stack([logits, torch.ones_like(logits)], 1), group).T
    # A group that fits the earlier scans where it stands is still, unless the network is very sure.
    verdict = (total - 2) / size - STILL_PENALTY * (velocity.norm(dim=-1) < STILL_SPEED)
    if count > most:
        stand_in = nearest(surfaces[:1, :, :3], surface[None, :, :3])[0, :, 0]
    else:
        stand_in = torch.zeros_like(moving, dtype=torch.int64)
    # A point that has a row stands for itself, even where another lies in the same place.
    stand_in = stand_in.index_copy(0, rows, torch.arange(len(rows), device=rows.device))
    return torch.where(doubtful, verdict[stand_in], STILL), velocity[stand_in] * doubtful[:, None]


def group_nearby(points: Tensor, active: Tensor) -> Tensor:
    """(N, 3), (N,) -> (N,) a number for each chain of active points. Every other point is a group of one."""
    # Seen from above, and linked to a few far neighbours too, a thing holds together across the gaps between beams.
    level = torch.cat([points[:, :2], points[:, 2:] * 0.2 + 500.0 * ~active[:, None]], 1)[None]
    neighbours = torch.cat([nearest(level, level, min(5, len(points))), 8 * nearest(level, level[:, ::8], 3)], -1)
    close = (gather(level, neighbours)[0] - level[0, :, None]).norm(dim=-1) < LINK_REACH
    itself = torch.arange(len(points), device=points.device)[:, None]
    return connected_components(torch.where(close & active[:, None], neighbours[0], itself))


def rigid_velocity(surface: Tensor, group: Tensor, earlier: Tensor, ages: Tensor) -> Tensor:
    """(N, 3) m/s along the ground for each group of (N, 6) points, from (L, S, 6) scans `ages` (L,) seconds old.

    A Hough vote finds each group's shift roughly, and ICP with the Geman-McClure kernel refines it.
    """
    points, ages = surface[:, :3], ages.clamp_min(0.01)
    steep = (surface[:, 5].abs() < STEEP).float()
    velocity = best_shift(surface, steep, group, earlier[0]) / ages[0]
    walls = earlier[..., :3] + 500.0 * (earlier[..., 5:].abs() >= STEEP)
    for lag in (0, 0, -1, -1, -1):  # The older scan shows slow things better, once the newer has told where to look.
        origins = points - velocity * ages[lag]
        match = earlier[lag].index_select(0, nearest(origins[None], walls[lag][None])[0, :, 0])
        offsets = origins - match[:, :3]
        weights = steep / (1 + offsets.square().sum(-1) / 0.3**2).square()
        # Least squares in x and y, in which a step along a surface counts for less than one across it.
        (nx, ny), (dx, dy) = match[:, 3:5].T, offsets[:, :2].T
        xx, xy, yy = nx * nx + 0.1, nx * ny, ny * ny + 0.1
        terms = torch.stack([xx, xy, yy, xx * dx + xy * dy, xy * dx + yy * dy], 1)
        xx, xy, yy, bx, by = group_sums(terms * weights[:, None], group).T
        step = torch.stack([yy * bx - xy * by, xx * by - xy * bx, torch.zeros_like(bx)], 1)
        velocity = velocity + step / ((xx * yy - xy * xy + 1e-3) * ages[lag])[:, None]
    return velocity


def best_shift(surface: Tensor, weights: Tensor, group: Tensor, other: Tensor) -> Tensor:
    """(N, 3) the step along the ground, from `other` to here, that most of each group's steep points agree on."""
    side = 2 * SHIFT_STEPS + 1
    filled = surface.new_zeros(LAYERS, SHIFT_CELLS + side, SHIFT_CELLS + side)
    layer, x, y = _cells(other)
    places = (layer * filled.shape[1] + x + SHIFT_STEPS) * filled.shape[2] + y + SHIFT_STEPS
    filled.view(-1).scatter_reduce_(0, places, (other[:, 5].abs() < STEEP).float(), "amax")
    votes = filled.unfold(1, side, 1).unfold(2, side, 1)[_cells(surface)].flatten(1)
    weights = weights * (surface[:, 5].abs() < STEEP)
    votes = group_sums(votes.mul_(weights[:, None]), group)
    steps = torch.arange(SHIFT_STEPS, -SHIFT_STEPS - 1, -1, device=surface.device) * SHIFT_STEP
    shifts = torch.cartesian_prod(steps, steps, steps[SHIFT_STEPS, None])
    # In doubt, as with few points, the shorter step.
    doubt = 1.3 * (votes.amax(1, keepdim=True) + 1).sqrt()
    return shifts[(votes - doubt * shifts.norm(dim=-1)).argmax(1)]


def _cells(surface: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x, y = ((surface[:, :2] / SHIFT_STEP).floor().long() + SHIFT_CELLS // 2).remainder(SHIFT_CELLS).T
    return (surface[:, 2] / LAYER_HEIGHT).floor().long().remainder(LAYERS), x, y
