"""What one step tells of one cloud."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .types import IDLE, Segment, Track


class PerSample(NamedTuple):
    """The answers for the S points that the network saw. Each has one more row, of zeros, for invalid points."""

    labels: np.ndarray  # (S + 1,) int32
    confidence: np.ndarray  # (S + 1,) float32
    moving: np.ndarray  # (S + 1,) bool
    velocity: np.ndarray  # (S + 1, 3) float32
    track_ids: np.ndarray  # (S + 1,) int32

    @staticmethod
    def zeros(samples: int) -> "PerSample":
        """With no answers yet."""
        rows = samples + 1
        labels, confidence = np.zeros(rows, np.int32), np.zeros(rows, np.float32)
        return PerSample(labels, confidence, np.zeros(rows, bool), np.zeros((rows, 3), np.float32), labels.copy())


@dataclass(frozen=True)
class Result:
    """Per-point arrays have a row for each input row, in order. Each is made when it is first read."""

    pose: np.ndarray  # (4, 4) the sensor in the frame of the stream's first cloud
    action: str | None  # the best guess now, with no delay
    action_scores: np.ndarray | None  # probabilities, in the order of `action_classes`
    segments: list[Segment]  # those that this frame finished
    stream_id: int  # rises whenever the memory is cleared
    per_sample: PerSample = field(repr=False)
    _nearest_sample: Tensor = field(repr=False)  # on the step's device
    mismatch: str = ""  # if not empty, why the model does not suit this cloud, which it has left unlabelled
    warnings: tuple[str, ...] = ()  # what else is amiss with this cloud
    lost: bool = False  # Odometry could not tell the sensor's motion, so nothing is called moving.
    # (6, 6) of `pose`, in its frame's axes: metres, then radians. Zero for a pose that was given.
    pose_covariance: np.ndarray = field(default_factory=lambda: np.zeros((6, 6)))
    tracks: list[Track] = field(default_factory=list)  # in the order of their ids

    @cached_property
    def nearest_sample(self) -> np.ndarray:
        """(N,) int32: the row of `per_sample` whose answers each point takes."""
        return self._nearest_sample.cpu().numpy()

    @cached_property
    def labels(self) -> np.ndarray:
        """Index into `point_classes`; 0 for invalid points."""
        return self._per_point(self.per_sample.labels)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of each point's label; 0 for invalid points."""
        return self._per_point(self.per_sample.confidence)

    @cached_property
    def valid(self) -> np.ndarray:
        """Which points are finite, within the model's range, and not the robot's own body."""
        return self.nearest_sample < len(self.per_sample.labels) - 1

    @cached_property
    def moving(self) -> np.ndarray:
        """Which points move, apart from the sensor's own motion."""
        return self._per_point(self.per_sample.moving)

    @cached_property
    def velocity(self) -> np.ndarray:
        """(N, 3) m/s in the sensor's axes, without the sensor's own motion; zero where not `moving`."""
        return self._per_point(self.per_sample.velocity)

    @cached_property
    def track_ids(self) -> np.ndarray:
        """The id of the track that each point belongs to, or 0."""
        return self._per_point(self.per_sample.track_ids)

    def _per_point(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.nearest_sample, 0)


def unlabelled(count: int, actions: list[str], segments: list[Segment], stream_id: int, mismatch: str) -> Result:
    """The result for a cloud that the model does not suit."""
    scores = np.full(len(actions), 1 / len(actions), np.float32) if actions else None
    action, nearest_sample = IDLE if IDLE in actions else None, torch.zeros(count, dtype=torch.int32)
    return Result(np.eye(4), action, scores, segments, stream_id, PerSample.zeros(0), nearest_sample, mismatch)
