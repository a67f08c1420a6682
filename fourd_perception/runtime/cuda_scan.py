"""A LiDAR's voxel sampling on a GPU. It is a graph of its own, as odometry runs on the host between it and the rest."""

import weakref

import numpy as np
import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..devices import DeviceError, cause_of
from ..frontend.samplers import Candidates
from ..frontend.samplers.scan import ScanSampler
from ..frontend.samplers.voxels_in_torch import sample_padded_scan
from ..ops.cloud import spread_rows
from .cuda_graph import CudaGraph


class DrawScan(nn.Module):
    """From a padded scan to one array for the host: the candidates' rows, their points, and the surfels' planes."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings

    def example(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """Sound arguments, for warming up and tracing."""
        most = self.settings.input.voxels.max_points
        points = 50 * torch.rand(most, 3, generator=torch.Generator().manual_seed(0))
        return points.to(device), torch.arange(most, device=device), torch.full((1,), most, device=device)

    def forward(self, points: Tensor, rows: Tensor, size: Tensor) -> Tensor:
        count = self.settings.candidates
        chosen, ground = sample_padded_scan(points, rows, size, count, self.settings.input.voxels)
        candidates = torch.cat([points[chosen], ground[:, None].float()], 1)
        normals, roughness = ScanSampler(self.settings).fit_surfels(candidates[None, : count // 4])
        return torch.cat([chosen.float(), candidates.flatten(), normals.flatten(), roughness.flatten()])


class ScanGraph:
    """Made while its device is the current one."""

    def __init__(self, settings: NetworkSettings, device: torch.device, fused: bool) -> None:
        self.device, module = device, DrawScan(settings)
        self._points, _, self._size = arguments = module.example(device)
        self._graph = CudaGraph(module, arguments, fused)

    @torch.inference_mode()
    def run(self, cloud: Tensor, pool: np.ndarray | None) -> Tensor:
        """`DrawScan`'s array, on the host, for an uploaded cloud or for these rows of it."""
        with torch.cuda.device(self.device):
            scan = cloud if pool is None else cloud[torch.from_numpy(pool).to(self.device)]
            self._points[: len(scan)].copy_(scan)
            self._size.fill_(len(scan))
            self._graph.replay()
            return self._graph.results.cpu()


class Uploads:
    """Remembers the last cloud that went to the device, as sampling and upsampling both read it."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._last = device, (np.empty(0), torch.empty(0))

    def of(self, points: np.ndarray) -> Tensor:
        """The points on the device."""
        if points is not self._last[0]:
            self._last = points, torch.from_numpy(points).to(self._device, non_blocking=True)
        return self._last[1]


class CudaScanSampler(ScanSampler):
    """Gives a `ScanSampler`'s answers."""

    def __init__(self, settings: NetworkSettings, graph: ScanGraph, uploads: Uploads) -> None:
        super().__init__(settings)
        # The front end may keep a sampler after its GPU has been given up, which must not keep the GPU's memory.
        self._graph, self._uploads = weakref.proxy(graph), weakref.proxy(uploads)
        self._planes = torch.empty(1, 0, 3), torch.empty(1, 0)

    def draw(self, points: np.ndarray) -> Candidates:
        count, most = self.settings.candidates, self.settings.input.voxels.max_points
        pool = spread_rows(len(points), most) if len(points) > most else None
        try:
            packed = self._graph.run(self._uploads.of(points), pool)
        except Exception as error:  # CUDA and Triton each have their own kinds.
            raise DeviceError(f"{self._graph.device} failed: {cause_of(error)}") from error
        chosen, candidates, normals, roughness = packed.split([count, 4 * count, 3 * (count // 4), count // 4])
        self._planes, rows = (normals.view(1, -1, 3), roughness[None]), chosen.long().numpy()
        return Candidates(rows if pool is None else pool[rows], candidates.view(-1, 4).numpy())

    def fit_surfels(self, coarse: Tensor) -> tuple[Tensor, Tensor]:
        # A scan that is too small to fill the quarter has repeats in it, which odometry leaves out.
        return self._planes if coarse.shape[1] == self._planes[0].shape[1] else super().fit_surfels(coarse)
