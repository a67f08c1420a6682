"""Scene flow from points alone: what is left between two frames once the sensor's motion is removed."""

import torch
from torch import Tensor

from ..ops.neighbours import connect, gather, gather_mean, group_sums, nearest

SMOOTHING_NEIGHBOURS = 6
ROUNDS = 2
# The search for a shift along the ground, in a grid that wraps around.
SHIFT_STEP, SHIFT_STEPS, SHIFT_CELLS = 0.3, 12, 384
LAYER_HEIGHT, LAYERS = 1.0, 3
STEEP = 0.85  # Surfaces whose normal points up more than this look the same after sliding.
LINK_REACH = 1.1


def residual_flow(points: Tensor, earlier: Tensor) -> Tensor:
    """(B, S, 3) displacement that brought each point here from `earlier`: (B, S, 6) aligned points and normals."""
    earlier_points = earlier[..., :3].contiguous()
    around = nearest(points, points, SMOOTHING_NEIGHBOURS)
    spacing = (gather(points, around[..., 2]) - points).norm(dim=-1, keepdim=True)
    flow = torch.zeros_like(points)
    for _ in range(ROUNDS):
        origins = points - flow
        match = gather(earlier, nearest(origins, earlier_points)[..., 0])
        offsets, normals = origins - match[..., :3], match[..., 3:]
        across = (offsets * normals).sum(-1, keepdim=True) * normals
        # Two samples of one still surface differ along it by up to their spacing. That is not motion.
        along = offsets - across
        along = along * (1 - 0.8 * spacing / along.norm(dim=-1, keepdim=True).clamp_min(1e-6)).clamp_min(0)
        flow = gather_mean(flow + across + along, around)
    return flow


def group_nearby(points: Tensor, active: Tensor) -> Tensor:
    """(N, 3), (N,) -> (N,) a number for each chain of active points. Every other point is a group of one."""
    # Seen from above, and linked to a few far neighbours too, a thing holds together across the gaps between beams.
    level = torch.cat([points[:, :2], points[:, 2:] * 0.2 + 500.0 * ~active[:, None]], 1)[None]
    around = torch.cat([nearest(level, level, min(5, len(points))), 8 * nearest(level, level[:, ::8], 3)], -1)
    close = (gather(level, around)[0] - level[0, :, None]).norm(dim=-1) < LINK_REACH
    itself = torch.arange(len(points), device=points.device)[:, None]
    return connect(torch.where(close & active[:, None], around[0], itself))


def rigid_velocity(surface: Tensor, group: Tensor, earlier: Tensor, ages: Tensor) -> Tensor:
    """(N, 3) m/s along the ground for each group of (N, 6) points, from (L, S, 6) scans `ages` (L,) seconds old."""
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
