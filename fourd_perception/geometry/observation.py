"""One cloud's sample and the sensor's pose: the part of the step that has no weights, so training can cache it."""

from torch import Tensor

from .odometry import Odometry, key_frame, track
from .sampling import Sample, probes_of, sample_surface


def observe(candidates: Tensor, samples: int, odometry: Odometry, pose: Tensor | None) -> tuple[Sample, Odometry]:
    sample = sample_surface(candidates, samples)
    if pose is not None:
        return sample, Odometry(pose, pose, key_frame(sample))
    return sample, track(odometry, sample, probes_of(candidates))
