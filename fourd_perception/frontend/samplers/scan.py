"""The sampler for a LiDAR."""

import numpy as np
import torch
from torch import Tensor

from ...ops.neighbours import fit_planes, nearest
from ..odometry.estimator import OdometrySettings
from ..odometry.icp import IcpSettings
from ..odometry.surfels import Surfels
from .base import Candidates, Sample, Sampler, density
from .voxels import sample_scan

SURFEL_NEIGHBOURS = 10
LEVEL = 0.95  # the least z of a normal that is the ground's own
ROUGH = 0.02  # the roughness at which a surfel has half its weight
OBJECT_TRUST = 0.6  # that a surfel off the ground stands still


class ScanSampler(Sampler):
    """Takes one point for each voxel, and keeps them all in the sample. A candidate's mark is 1 on the ground."""

    odometry = OdometrySettings(
        IcpSettings(
            scales=(0.04, 0.02, 0.01, 0.005, 0.003, 0.002), least_range=1.0, floor=5e-4, noise_floor=0.5, view_cells=24
        ),
        velocity_kept=0.6,
        max_speed=36.0,
        prefers_rest=False,
    )
    body_reach = 2.0

    def draw(self, points: np.ndarray) -> Candidates:
        return Candidates.at(points, *sample_scan(points, self.settings.candidates, self.settings.input.voxels))

    def surfels(self, points: np.ndarray, candidates: Candidates, to_camera: np.ndarray) -> Surfels:
        # The coarser first quarter has steadier normals, as its neighbourhoods span several beams.
        coarse = torch.from_numpy(candidates.points[None, : min(self.settings.candidates // 4, len(points))])
        cloud, ground = coarse[..., :3].contiguous(), coarse[..., 3:] > 0
        normals, roughness = self.fit_surfels(coarse)
        weights = 1 / (1 + np.square(roughness[0].numpy() / ROUGH, dtype=float))
        return Surfels(cloud[0].numpy(), normals[0].numpy(), weights, np.where(ground[0, :, 0], 1.0, OBJECT_TRUST))

    def fit_surfels(self, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """The normals (1, N, 3) and roughness (1, N) of the first N candidates, on any device."""
        cloud = coarse[..., :3].contiguous()
        return _normals(cloud, coarse[..., 3:] > 0, nearest(cloud, cloud, SURFEL_NEIGHBOURS))

    def sample(self, candidates: Tensor) -> Sample:
        cloud = candidates[..., :3].contiguous()
        neighbours = nearest(cloud, cloud, self.settings.input.neighbours.scan)
        normals, _ = _normals(cloud, candidates[..., 3:] > 0, neighbours)
        indices = torch.arange(cloud.shape[1], device=cloud.device)[None]
        return Sample(indices, torch.cat([cloud, normals], -1), neighbours, density(cloud, neighbours))


def _normals(cloud: Tensor, ground: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's normal and roughness. Ground at the foot of an object gets an upward normal, of no weight."""
    up = torch.eye(3, device=cloud.device)[2]
    normals, roughness = fit_planes(cloud, neighbours, torch.where(ground, up, -cloud))
    tilted = ground & (normals[..., 2:] < LEVEL)
    return torch.where(tilted, up, normals), torch.where(tilted[..., 0], torch.inf, roughness)
