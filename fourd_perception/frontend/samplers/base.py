"""The interface behind which each kind of sensor's cloud becomes the fixed number of points that a network sees."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from ...config import NetworkSettings
from ...ops.dispatch import with_cpu_kernel
from ...ops.jit import fast
from ...ops.neighbours import gather
from ..odometry.estimator import OdometrySettings
from ..odometry.surfels import Surfels


class Candidates(NamedTuple):
    """The C points of a cloud among which the sample is chosen."""

    rows: np.ndarray  # (C,) among the valid points
    points: np.ndarray  # (C, 4) their coordinates, and a mark whose meaning is the sampler's own

    @staticmethod
    def at(points: np.ndarray, rows: np.ndarray, marks: np.ndarray | float) -> "Candidates":
        """These rows of the (N, 3) points, with their marks."""
        marked = np.empty((len(rows), 4), np.float32)
        marked[:, :3], marked[:, 3] = points.take(rows, 0), marks
        return Candidates(rows, marked)


class Sample(NamedTuple):
    """The S points that the network sees, as a batch of one. Every prefix of a sample is a coarser sample."""

    indices: Tensor  # (1, S) into the candidates
    surface: Tensor  # (1, S, 6) points and normals
    neighbours: Tensor  # (1, S, K) each point's nearest in the sample, itself first
    density: Tensor  # (1, S) high where the sample is fine


class Sampler(ABC):
    """One sampler follows one stream.

    Points are levelled and in the model's axes, and `to_camera` is the rotation back to the sensor's optical axes.
    All but `sample` runs on the host, as a cloud's size varies.
    """

    odometry: ClassVar[OdometrySettings]
    body_reach: ClassVar[float]  # metres within which the robot's own body is looked for
    refines: ClassVar = False  # whether `refine` changes the candidates
    centres_on_mode: ClassVar = False  # whether the network's origin is the sample's densest place, and not its mean

    def __init__(self, settings: NetworkSettings) -> None:
        self.settings = settings

    @abstractmethod
    def draw(self, points: np.ndarray) -> Candidates:
        """The candidates that can be chosen before the sensor's motion is known."""

    @abstractmethod
    def surfels(self, points: np.ndarray, candidates: Candidates, to_camera: np.ndarray) -> Surfels:
        """What odometry registers."""

    def refine(
        self, points: np.ndarray, candidates: Candidates, to_camera: np.ndarray, pose: np.ndarray, time: float
    ) -> Candidates:
        """The final candidates, now that the pose of the points' frame is known."""
        return candidates

    def may_be_people(self, placed: np.ndarray) -> np.ndarray:
        """Which of some (N, 3) points in the stream's frame should not steer odometry."""
        return np.zeros(len(placed), bool)

    @abstractmethod
    def sample(self, candidates: Tensor) -> Sample:
        """Choose among (1, C, 4) candidates, with fixed shapes, on any device."""


@fast
def _density_on_cpu(points: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    densities = np.empty(points.shape[:2], np.float32)
    for b in range(len(points)):
        for i in range(points.shape[1]):
            spacing = np.float32(1e-3)
            for k in range(1, 5):
                j, square = neighbours[b, i, k], np.float32(0)
                for axis in range(3):
                    square += (points[b, j, axis] - points[b, i, axis]) ** 2
                spacing += np.sqrt(square) / np.float32(4)
            densities[b, i] = np.float32(1) / (spacing * np.sqrt(spacing))
    return densities


@with_cpu_kernel(_density_on_cpu)
def density(points: Tensor, neighbours: Tensor) -> Tensor:
    """(B, S) the mean distance to each point's four nearest neighbours, to the power of -1.5."""
    spacing = (gather(points, neighbours[..., 1:5]) - points[:, :, None]).norm(dim=-1).mean(-1)
    return (spacing + 1e-3).pow(-1.5)
