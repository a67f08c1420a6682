"""What one step tells of one cloud."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .engine import Outputs
from .geometry.cloud import ValidPoints
from .geometry.neighbours import nearest_surface
from .model.decoder import Segment
from .names import IDLE


class PerPoint(NamedTuple):
    labels: Tensor
    confidence: Tensor
    moving: Tensor
    velocity: Tensor


@torch.inference_mode()
def carry_back(outputs: Outputs, valid: ValidPoints, count: int, rotation: np.ndarray) -> PerPoint:
    """Give each of the `count` input points the answers of the sampled point whose surface it lies on."""
    points, rows, turn = (torch.from_numpy(array).to(outputs.surface.device) for array in (*valid, rotation))
    owners = nearest_surface(points[None], *outputs.surface[None].split((3, 4), -1))[0]
    if len(rows) < count:
        owners = owners.new_full((count,), len(outputs.surface)).index_copy_(0, rows, owners)
    answers = outputs.labels.int(), outputs.confidence, outputs.moving, outputs.velocity @ turn
    return PerPoint(*(values.index_select(0, owners) for values in answers))


@dataclass(frozen=True)
class Result:
    """Per-point arrays have a row for each input row, in order. On a GPU each is copied over when first read."""

    pose: np.ndarray  # (4, 4) the sensor in the frame of the stream's first cloud
    action: str | None  # the best guess now, with no delay
    action_scores: np.ndarray | None  # probabilities, in the order of `action_classes`
    segments: list[Segment]  # those that this frame finished
    stream_id: int  # rises whenever the memory is cleared
    _per_point: PerPoint = field(repr=False)
    mismatch: str = ""  # if not empty, why the model does not suit this cloud, which it has left unlabelled

    @cached_property
    def labels(self) -> np.ndarray:
        """Index into `point_classes`; 0 for invalid points."""
        return self._per_point.labels.cpu().numpy()

    @cached_property
    def confidence(self) -> np.ndarray:
        return self._per_point.confidence.cpu().numpy()

    @cached_property
    def valid(self) -> np.ndarray:
        """Which points are finite and within the model's range."""
        return self.confidence > 0

    @cached_property
    def moving(self) -> np.ndarray:
        return self._per_point.moving.cpu().numpy()

    @cached_property
    def velocity(self) -> np.ndarray:
        """(N, 3) m/s in the sensor's axes, without the sensor's own motion; zero where not `moving`."""
        return self._per_point.velocity.cpu().numpy()


def unlabelled(count: int, actions: list[str], segments: list[Segment], stream_id: int, mismatch: str) -> Result:
    nothing = torch.zeros(count)
    per_point = PerPoint(nothing.int(), nothing, nothing.bool(), torch.zeros(count, 3))
    scores = np.full(len(actions), 1 / len(actions), np.float32) if actions else None
    return Result(np.eye(4), IDLE if IDLE in actions else None, scores, segments, stream_id, per_point, mismatch)
