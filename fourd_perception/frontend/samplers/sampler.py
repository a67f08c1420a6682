"""How each kind of sensor's cloud becomes the fixed number of points that a network sees."""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from torch import Tensor

from ...ops.cloud import candidate_rows, subsample
from ..odometry.estimator import OdometrySettings
from ..odometry.icp import IcpSettings
from ..odometry.surfels import DEPTH_POINTS, Surfels, depth_surfels, scan_surfels
from .saliency import Focus
from .surface import Sample, sample_surface, scan_surface
from .voxels import sample_scan

Sampling = Literal["shape", "change", "voxels"]


class Picks(NamedTuple):
    rows: np.ndarray  # (C,) among the valid points
    candidates: np.ndarray  # (C, 4) their coordinates, and a mark that `Sampler.sample` reads


class Sampler:
    """For a camera close to its scene: candidates drawn evenly, and a sample that favours shaped things among them.

    One sampler follows one stream. Points are levelled and in the model's axes, and `to_camera` is the rotation that
    undoes the levelling. All but `sample` runs on the host, as a cloud's size varies.
    """

    # What moves is a large part of such a view, as a hand is, and only a strict fit keeps it from dragging the pose.
    odometry: ClassVar = OdometrySettings(IcpSettings((0.015, 0.008, 0.005, 0.003), 0.1, 5e-4, 2.0, 64), 0.6, 1.0, True)
    body_reach: ClassVar = 0.3  # metres within which the robot's own body is looked for

    def __init__(self, candidates: int, samples: int) -> None:
        self.candidates, self.samples = candidates, samples

    def draw(self, points: np.ndarray) -> Picks:
        """The candidates that can be chosen before the sensor's motion is known."""
        return _picks(points, candidate_rows(len(points), self.candidates), np.zeros(self.candidates, np.float32))

    def surfels(self, points: np.ndarray, picks: Picks, to_camera: np.ndarray) -> Surfels:
        """What odometry registers."""
        return depth_surfels(subsample(points, DEPTH_POINTS) @ to_camera.T).turned(to_camera.T)

    def focus(self, points: np.ndarray, picks: Picks, to_camera: np.ndarray, pose: np.ndarray, time: float) -> Picks:
        """The final candidates, now that the pose of the points' frame is known."""
        return picks

    def in_focus(self, placed: np.ndarray) -> np.ndarray:
        """Which of some points in the stream's frame may belong to a person, and so should not steer odometry."""
        return np.zeros(len(placed), bool)

    def sample(self, candidates: Tensor) -> Sample:
        """Of fixed shape, on any device."""
        return sample_surface(candidates, self.samples)


class RoomSampler(Sampler):
    """For a person in a room: most of the sample goes to what has lately moved."""

    odometry = OdometrySettings(IcpSettings((0.04, 0.015, 0.008, 0.005), 0.1, 2e-3, 2.0, 64), 0.6, 1.5, True)
    body_reach = 1.2

    def __init__(self, candidates: int, samples: int) -> None:
        super().__init__(candidates, samples)
        self._focus = Focus()

    def focus(self, points: np.ndarray, picks: Picks, to_camera: np.ndarray, pose: np.ndarray, time: float) -> Picks:
        return _picks(points, *self._focus.pick(points, self.candidates, to_camera, pose, time))

    def in_focus(self, placed: np.ndarray) -> np.ndarray:
        return self._focus.covers(placed)


class ScanSampler(Sampler):
    """For a LiDAR: one point for each voxel, in an order in which every prefix is a coarser sample."""

    odometry = OdometrySettings(
        IcpSettings((0.04, 0.02, 0.01, 0.005, 0.003, 0.002), 1.0, 5e-4, 0.5, 24), 0.6, 36.0, False
    )
    body_reach = 2.0

    def draw(self, points: np.ndarray) -> Picks:
        return _picks(points, *sample_scan(points, self.candidates))

    def surfels(self, points: np.ndarray, picks: Picks, to_camera: np.ndarray) -> Surfels:
        # The coarser first quarter has steadier normals, as its neighbourhoods span several beams.
        coarse = picks.candidates[: min(self.candidates // 4, len(points))]
        return scan_surfels(coarse[:, :3], coarse[:, 3] > 0)

    def sample(self, candidates: Tensor) -> Sample:
        return scan_surface(candidates)


SAMPLERS: dict[str, type[Sampler]] = {"shape": Sampler, "change": RoomSampler, "voxels": ScanSampler}


def _picks(points: np.ndarray, rows: np.ndarray, marks: np.ndarray) -> Picks:
    return Picks(rows, np.column_stack([points.take(rows, 0), marks]))
