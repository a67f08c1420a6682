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
from ..ops.kernels.plain import Blocks
from ..ops.neighbours import kernels_for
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


def search_blocks(sample: Sample) -> Blocks:
    """The sample, sorted for `upsample_on_device`. This has fixed shapes, and so is part of the step's graph."""
    return Blocks.of(*(part[0] for part in _patches(sample)))


def upsample_on_device(points: Tensor, rows: Tensor, count: int, blocks: Blocks, samples: int) -> Tensor:
    """As `HostUpsampling.finish`, for `ValidPoints` that have been uploaded."""
    nearest = torch.full((count,), samples, dtype=torch.int32, device=points.device)
    kernels_for(points).nearest_in_blocks(points, rows, blocks, nearest)
    return nearest


def _patches(sample: Sample) -> tuple[Tensor, Tensor]:
    return sample.surface[..., :3], torch.cat([sample.surface[..., 3:], sample.density[..., None]], -1)


@fast
def _to_input_rows(found: np.ndarray, rows: np.ndarray, count: int, invalid: int) -> np.ndarray:
    nearest = np.full(count, invalid, np.int32)
    for i in range(len(rows)):
        nearest[np.uint64(rows[i])] = found[i, 0]
    return nearest
