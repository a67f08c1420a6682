"""Upsampling: each input point takes the answers of the sampled point whose surface it lies on.

Distances are weighted by the sample's density. So where the sample is fine, as on a hand, a sampled point labels only
what is close to it, and its label does not spread over the coarsely sampled table beneath.
"""

import numpy as np
import torch
from torch import Tensor

from ..frontend.samplers import Sample
from ..ops.cloud import ValidPoints
from ..ops.jit import fast
from ..ops.kernels.cpu_search import SearchTree
from ..ops.neighbours import nearest_surface
from ..ops.parallel import SharedJobs


class HostUpsampling:
    """The search needs only the sample, so a second core starts on it while the first runs the network."""

    def __init__(self, valid: ValidPoints, count: int, sample: Sample) -> None:
        self._valid, self._count, self._samples = valid, count, sample.surface.shape[1]
        self._found = np.empty((len(valid.rows), 1), np.int64)
        points, patches = (np.ascontiguousarray(part[0].numpy()) for part in _patches(sample))
        self._jobs = SharedJobs(SearchTree(points, patches).jobs(valid.points, self._found))

    def finish(self) -> Tensor:
        """(N,) int32: for each input row its nearest sampled point, or the sample's size if the row is invalid."""
        self._jobs.finish()
        return torch.from_numpy(_to_input_rows(self._found, self._valid.rows, self._count, self._samples))


def upsample_on_device(valid: ValidPoints, count: int, sample: Sample) -> Tensor:
    """As `HostUpsampling.finish`, on the sample's device."""
    points, rows = (torch.from_numpy(array).to(sample.surface.device) for array in valid)
    found = nearest_surface(points[None], *_patches(sample))[0].int()
    return found.new_full((count,), sample.surface.shape[1]).index_copy_(0, rows, found)


def _patches(sample: Sample) -> tuple[Tensor, Tensor]:
    return sample.surface[..., :3], torch.cat([sample.surface[..., 3:], sample.density[..., None]], -1)


@fast
def _to_input_rows(found: np.ndarray, rows: np.ndarray, count: int, invalid: int) -> np.ndarray:
    nearest = np.full(count, invalid, np.int32)
    for i in range(len(rows)):
        nearest[np.uint64(rows[i])] = found[i, 0]
    return nearest
