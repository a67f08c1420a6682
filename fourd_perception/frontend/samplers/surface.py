"""The sampler for a camera that is close to its scene: dense on shaped things, and sparse on flat ones."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...ops.cloud import spread_rows, subsample
from ...ops.dispatch import with_cpu_kernel
from ...ops.jit import fast
from ...ops.neighbours import farthest_points, fit_planes, gather, nearest
from ..odometry.estimator import OdometrySettings
from ..odometry.icp import IcpSettings
from ..odometry.surfels import DEPTH_POINTS, Surfels, depth_surfels
from ..planes import large_planes, near_planes, plane_normals
from .base import Candidates, Sample, Sampler, density


class SurfaceSampler(Sampler):
    """Draws candidates evenly, and chooses among them by weighted farthest point sampling.

    A candidate's mark is the least weight that it may have.
    """

    # What moves is a large part of such a view, as a hand is, and only a strict fit keeps it from dragging the pose.
    odometry = OdometrySettings(
        IcpSettings(scales=(0.015, 0.008, 0.005, 0.003), least_range=0.1, floor=5e-4, noise_floor=2.0, view_cells=64),
        velocity_kept=0.6,
        max_speed=1.0,
        prefers_rest=True,
    )
    body_reach = 0.3

    def draw(self, points: np.ndarray) -> Candidates:
        return Candidates.at(points, spread_rows(len(points), self.settings.candidates), 0)

    def surfels(self, points: np.ndarray, candidates: Candidates, to_camera: np.ndarray) -> Surfels:
        return depth_surfels(subsample(points, DEPTH_POINTS) @ to_camera.T).turned(to_camera.T)

    def sample(self, candidates: Tensor) -> Sample:
        settings = self.settings.input.surface
        cloud, tolerance = candidates[..., :3].contiguous(), settings.plane_tolerance_m
        planes = large_planes(cloud[:, :: cloud.shape[1] // settings.ransac_points], settings)
        weights = _weights(candidates, near_planes(cloud, planes, tolerance), settings.plane_weight)
        indices = farthest_points(cloud, weights, self.settings.samples)

        points = gather(cloud, indices)
        own = fit_planes(cloud, nearest(points, cloud, settings.normal_neighbours), -points)[0]
        surface = _with_normals(points, own, plane_normals(points, own, planes, tolerance))
        neighbours = nearest(points, points, self.settings.input.neighbours.point)
        return Sample(indices, surface, neighbours, density(points, neighbours))


@fast
def _weights_on_cpu(candidates: np.ndarray, flat: np.ndarray, plane_weight: float) -> np.ndarray:
    weights = np.empty(flat.shape, np.float32)
    for b, i in np.ndindex(flat.shape):
        x, y, z, mark = candidates[b, i, 0], candidates[b, i, 1], candidates[b, i, 2], candidates[b, i, 3]
        weight = max(np.float32(plane_weight if flat[b, i] else 1), mark)
        weights[b, i] = weight / max(x * x + y * y + z * z, np.float32(0.01))
    return weights


@with_cpu_kernel(_weights_on_cpu)
def _weights(candidates: Tensor, flat: Tensor, plane_weight: float) -> Tensor:
    """Depth noise and the gaps between returns grow with range, so the nearer scene gets the finer sample."""
    weights = torch.where(flat, plane_weight, 1.0).maximum(candidates[..., 3])
    return weights / candidates[..., :3].square().sum(-1).clamp_min(0.01)


def _with_normals(points: Tensor, own: Tensor, of_planes: Tensor) -> Tensor:
    """The planes that a point lies on give it a far steadier normal than its few neighbours do."""
    return torch.cat([points, normalize(torch.add(of_planes, own, alpha=0.01), dim=-1)], -1)
