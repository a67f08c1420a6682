"""The sampler for a person in a room."""

import numpy as np

from ...config import NetworkSettings
from ..odometry.estimator import OdometrySettings
from ..odometry.icp import IcpSettings
from .base import Candidates
from .saliency import RegionOfInterest
from .surface import SurfaceSampler


class RoomSampler(SurfaceSampler):
    """As `SurfaceSampler`, but most of the sample goes to a region of interest: what has lately moved."""

    odometry = OdometrySettings(
        IcpSettings(scales=(0.04, 0.015, 0.008, 0.005), least_range=0.1, floor=2e-3, noise_floor=2.0, view_cells=64),
        velocity_kept=0.6,
        max_speed=1.5,
        prefers_rest=True,
    )
    body_reach = 1.2
    refines = centres_on_mode = True

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self._region = RegionOfInterest(settings.input)

    def refine(
        self, points: np.ndarray, candidates: Candidates, to_camera: np.ndarray, pose: np.ndarray, time: float
    ) -> Candidates:
        return Candidates.at(points, *self._region.draw(points, self.settings.candidates, to_camera, pose, time))

    def may_be_people(self, placed: np.ndarray) -> np.ndarray:
        return self._region.covers(placed)
