"""One cloud's sample and the sensor's pose: the part of the step that has no weights, so training can cache it."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .cloud import candidate_rows
from .focus import Focus
from .odometry import CLOSE_UP, LIDAR, ROOM, Odometry, follow, track
from .sampling import PROBES, Sample, is_lone_body, sample_surface, scan_surface
from .voxels import sample_scan

Sampling = Literal["shape", "change", "voxels"]


class Picks(NamedTuple):
    rows: np.ndarray  # (C,) among the valid points
    candidates: np.ndarray  # (C, 4) their coordinates, and a mark that the sampling reads
    lone: bool  # A lone body cannot tell the sensor's motion from its own.


class Observer:
    def __init__(self, sampling: Sampling, candidates: int, samples: int) -> None:
        self.sampling, self.candidates, self.samples = sampling, candidates, samples
        self.tuning = {"shape": CLOSE_UP, "change": ROOM, "voxels": LIDAR}[sampling]

    def initial(self, device: torch.device) -> Odometry:
        footing = {"shape": self.samples, "change": self.candidates // 2, "voxels": self.samples // 4}[self.sampling]
        return Odometry.initial(footing, self.tuning, device)

    def pick(self, points: np.ndarray, focus: Focus, pose: np.ndarray, time: float) -> Picks:
        """On the host, as a cloud's size varies."""
        probes = torch.from_numpy(points.take(candidate_rows(len(points), PROBES), 0))
        lone = is_lone_body(probes, up=2 if self.sampling == "voxels" else 1)
        if self.sampling == "voxels":
            rows, marks = sample_scan(points, self.candidates)
        elif self.sampling == "change" and not lone:
            rows, marks = focus.pick(points, self.candidates, pose, time)
        else:
            rows, marks = candidate_rows(len(points), self.candidates), np.zeros(self.candidates, np.float32)
        return Picks(rows, np.column_stack([points.take(rows, 0), marks]), lone)

    def observe(self, candidates: Tensor, odometry: Odometry, pose: Tensor, given: bool) -> tuple[Sample, Odometry]:
        """Of fixed shape. `pose` is the sensor's if it is `given`, and otherwise a guess."""
        if self.sampling == "voxels":
            sample = scan_surface(candidates)
        else:
            sample = sample_surface(candidates, self.samples, self.sampling == "change" and not given)
        return sample, follow(odometry, pose) if given else track(odometry, sample.footing, pose, self.tuning)
