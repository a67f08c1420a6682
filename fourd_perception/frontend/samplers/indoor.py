"""The sampler for a depth camera in a room with any number of people. Its z is up."""

import numpy as np
import torch
from torch import Tensor

from ...ops.cloud import subsample
from ...ops.neighbours import fit_planes, nearest
from ..planes import REJECTED, large_planes, near_planes
from .base import Candidates, Sample, density
from .room import RoomSampler
from .surface import SurfaceSampler
from .voxels import sample_voxels

MAX_BEYOND = 0.03  # the share of the points that may lie behind a plane that bounds the room


class IndoorSampler(SurfaceSampler):
    """Takes one point for each voxel, with larger voxels on the floor, the walls and the ceiling.

    Nothing here looks for people, so a still or a lying one is sampled as well as any.
    """

    odometry, body_reach = RoomSampler.odometry, RoomSampler.body_reach

    def draw(self, points: np.ndarray) -> Candidates:
        rows, _ = sample_voxels(points, self.settings.candidates, self.settings.input.voxels, self._on_room_shell)
        return Candidates.at(points, rows, 0)

    def sample(self, candidates: Tensor) -> Sample:
        cloud = candidates[..., :3].contiguous()
        neighbours = nearest(cloud, cloud, self.settings.input.neighbours.scan)
        surface = torch.cat([cloud, fit_planes(cloud, neighbours, -cloud)[0]], -1)
        indices = torch.arange(cloud.shape[1], device=cloud.device)[None]
        return Sample(indices, surface, neighbours, density(cloud, neighbours))

    def _on_room_shell(self, points: np.ndarray, _: np.ndarray) -> np.ndarray:
        """Which points lie on a large plane with nothing behind it. A table's plane would cut through people."""
        settings = self.settings.input.surface
        if len(points) < settings.ransac_points:
            return np.zeros(len(points), bool)
        voters = subsample(points, settings.ransac_points)
        planes = large_planes(voters[None], settings)[0]
        planes = planes[planes[:, 3] != REJECTED]
        behind = voters @ planes[:, :3].T - planes[:, 3] < -2 * settings.plane_tolerance_m[2]
        bounding = planes[behind.mean(0) < MAX_BEYOND]
        return near_planes(points[None], bounding[None], settings.plane_tolerance_m)[0]  # type: ignore
