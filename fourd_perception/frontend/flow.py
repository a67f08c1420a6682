"""Scene flow from points alone: what is left between two frames once the sensor's motion is removed."""

import numpy as np
import torch
from torch import Tensor

from ..ops.dispatch import with_cpu_kernel
from ..ops.jit import fast
from ..ops.neighbours import gather, nearest

SAMPLING_SLACK = 0.8  # Two samples of one still surface differ along it by up to this share of their spacing.


def residual_flow(points: Tensor, neighbours: Tensor, earlier: Tensor, rounds: int) -> Tensor:
    """(B, S, 3) the displacement that brought each point here from `earlier`: (B, S, 6) aligned points and normals.

    Each round matches every point to the earlier surface, as non-rigid ICP does, and smooths over the `neighbours`.
    """
    earlier = earlier.contiguous()
    earlier_points, flow = earlier[..., :3].contiguous(), torch.zeros_like(points)
    for _ in range(rounds):
        flow = _refine(points, neighbours, flow, earlier, nearest(points - flow, earlier_points))
    return flow


@fast
def _refine_on_cpu(
    points: np.ndarray, neighbours: np.ndarray, flow: np.ndarray, earlier: np.ndarray, matches: np.ndarray
) -> np.ndarray:
    batch, size, count = neighbours.shape
    smoothed, rough = np.zeros_like(flow), np.empty((size, 3), np.float32)
    for b in range(batch):
        for i in range(size):
            match, second = matches[b, i, 0], neighbours[b, i, 2]
            across = spacing = along = np.float32(0)
            for axis in range(3):
                rough[i, axis] = points[b, i, axis] - flow[b, i, axis] - earlier[b, match, axis]
                across += rough[i, axis] * earlier[b, match, 3 + axis]
                spacing += (points[b, second, axis] - points[b, i, axis]) ** 2
            for axis in range(3):
                rough[i, axis] -= across * earlier[b, match, 3 + axis]
                along += rough[i, axis] ** 2
            share = max(1 - SAMPLING_SLACK * np.sqrt(spacing) / max(np.sqrt(along), 1e-6), 0)
            for axis in range(3):
                rough[i, axis] = flow[b, i, axis] + across * earlier[b, match, 3 + axis] + share * rough[i, axis]
        for i in range(size):
            for k in range(count):
                for axis in range(3):
                    smoothed[b, i, axis] += rough[neighbours[b, i, k], axis] / np.float32(count)
    return smoothed


@with_cpu_kernel(_refine_on_cpu)
def _refine(points: Tensor, neighbours: Tensor, flow: Tensor, earlier: Tensor, matches: Tensor) -> Tensor:
    spacing = (gather(points, neighbours[..., 2]) - points).norm(dim=-1, keepdim=True)
    match = gather(earlier, matches[..., 0])
    offsets, normals = points - flow - match[..., :3], match[..., 3:]
    across = (offsets * normals).sum(-1, keepdim=True) * normals
    along = offsets - across
    share = (1 - SAMPLING_SLACK * spacing / along.norm(dim=-1, keepdim=True).clamp_min(1e-6)).clamp_min(0)
    return gather(flow + across + share * along, neighbours).mean(2)
