"""What one step tells of one cloud."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .ops.cloud import ValidPoints
from .ops.neighbours import nearest_surface
from .runtime.engine import Outputs
from .types import IDLE, Segment

WORTH_A_THREAD = 10_000  # points


class PerPoint(NamedTuple):
    labels: Tensor
    confidence: Tensor
    moving: Tensor
    velocity: Tensor


class Carrier:
    """Gives each of `count` input points the answers of the sampled point whose surface it lies on."""

    def __init__(self, valid: ValidPoints, count: int) -> None:
        self._valid, self._count = valid, count
        self._owners: Tensor | None = None
        self._search: threading.Thread | None = None

    def begin(self, surface: Tensor) -> None:
        """The search needs only the sample, so a second core can do it while the first runs the network."""
        if self._count > WORTH_A_THREAD:
            self._search = threading.Thread(target=self._find_owners, args=(surface,))
            self._search.start()

    @torch.inference_mode()
    def finish(self, outputs: Outputs, rotation: np.ndarray) -> PerPoint:
        if self._search:
            self._search.join()
        owners = self._find_owners(outputs.surface) if self._owners is None else self._owners
        velocity = outputs.velocity @ torch.from_numpy(rotation).to(owners.device)
        answers = outputs.labels.int(), outputs.confidence, outputs.moving, velocity
        return PerPoint(*(values.index_select(0, owners) for values in answers))

    @torch.inference_mode()
    def _find_owners(self, surface: Tensor) -> Tensor:
        points, rows = (torch.from_numpy(array).to(surface.device) for array in self._valid)
        owners = nearest_surface(points[None], *surface[None].split((3, 4), -1))[0]
        if len(rows) < self._count:
            owners = owners.new_full((self._count,), len(surface)).index_copy_(0, rows, owners)
        self._owners = owners
        return owners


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
    warnings: tuple[str, ...] = ()  # what else is amiss with this cloud
    lost: bool = False  # Odometry could not tell the sensor's motion, so nothing is called moving.
    # (6, 6) of `pose`, in its frame's axes: metres, then radians. Zero for a pose that was given.
    pose_covariance: np.ndarray = field(default_factory=lambda: np.zeros((6, 6)))

    @cached_property
    def labels(self) -> np.ndarray:
        """Index into `point_classes`; 0 for invalid points."""
        return self._per_point.labels.cpu().numpy()

    @cached_property
    def confidence(self) -> np.ndarray:
        return self._per_point.confidence.cpu().numpy()

    @cached_property
    def valid(self) -> np.ndarray:
        """Which points are finite, within the model's range, and not the robot's own body."""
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
