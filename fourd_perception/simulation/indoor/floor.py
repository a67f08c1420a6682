"""An occupancy grid of a floor, and shortest paths across it."""

import functools

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d, label
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ..humans.editing import arc_lengths
from .pieces import Patch

CELL = 0.1
PASSABLE = 0.19  # metres of clearance that somebody can squeeze through
COMFORTABLE = 0.55
_STEPS = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])


class Grid:
    """The height of what stands on each cell of a rectangle of floor. All beyond it is walled off."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        self.low = low
        self.heights = np.full(np.ceil((high - low) / CELL).astype(int) + 1, np.inf)
        self.heights[1:-1, 1:-1] = 0
        self.centres = low + CELL * np.moveaxis(np.indices(self.heights.shape), 0, -1)  # (X, Y, 2)

    def cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indices = np.rint((points - self.low) / CELL).astype(int)
        rows, columns = self.heights.shape
        return np.minimum(np.maximum(indices[..., 0], 0), rows - 1), np.minimum(
            np.maximum(indices[..., 1], 0), columns - 1
        )

    def mark(self, patch: Patch) -> None:
        cells = self.cells(patch.lattice(0.7 * CELL))
        self.heights[cells] = np.maximum(self.heights[cells], max(patch.height, 0.01))

    def is_vacant(self, patch: Patch) -> bool:
        return not self.heights[self.cells(patch.lattice(CELL))].any()


class Floor:
    """Where people can stand and walk."""

    def __init__(self, obstacles: Grid) -> None:
        self.grid = obstacles
        self.clearances = (distance_transform_edt(obstacles.heights == 0) - 0.3) * CELL
        self.regions = label(self.clearances > PASSABLE, np.ones((3, 3)))[0]

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) -> (...,) metres to the nearest obstacle."""
        return self.clearances[self.grid.cells(points)]

    def height(self, points: np.ndarray) -> np.ndarray:
        """Of the obstacle at each place; 0 on open floor."""
        return self.grid.heights[self.grid.cells(points)]

    def region(self, points: np.ndarray) -> np.ndarray:
        """Places with the same number, other than 0, are connected."""
        return self.regions[self.grid.cells(points)]

    def spots(self, clearance: float) -> np.ndarray:
        """(N, 2): every cell with so much room around it."""
        return self.grid.centres[self.clearances > clearance]

    def way_to(self, point: np.ndarray) -> np.ndarray | None:
        """The nearest passable cell, if it is within a step, as that of somebody who stands against a chair is."""
        around = point + _disc()[:49]
        passable = np.flatnonzero(self.clearance(around) > PASSABLE)
        return around[passable[0]] if len(passable) else None

    def route(self, start: np.ndarray, goal: np.ndarray, avoid: np.ndarray | None = None) -> np.ndarray | None:
        """A smooth (N, 2) path by Dijkstra's algorithm, which keeps away from obstacles and the (M, 2) places."""
        shape, graph = self.clearances.shape, self._graph
        ends = [self.way_to(end) for end in (start, goal)]
        if ends[0] is None or ends[1] is None or self.region(ends[0]) != self.region(ends[1]):
            return None
        first, last = (np.ravel_multi_index(self.grid.cells(end), shape) for end in (ends[0], ends[1]))
        if avoid is not None and len(avoid):
            toll = np.ones(shape)
            toll[self.grid.cells(avoid[:, None] + _disc())] = 30
            graph = csr_array((graph.data * toll.take(graph.indices), graph.indices, graph.indptr), graph.shape)
        limit = 3 * np.linalg.norm(goal - start) + 10
        previous = dijkstra(graph, indices=first, return_predecessors=True, limit=limit)[1]
        cells = [last]
        while previous[cells[-1]] >= 0:
            cells.append(previous[cells[-1]])
        if cells[-1] != first:
            return None
        path = np.vstack([start, self.grid.centres.reshape(-1, 2)[cells[::-1][1:-1]], goal])
        return self._smoothed(path)

    def _smoothed(self, path: np.ndarray) -> np.ndarray:
        """As smooth as it can be without cutting corners. Odd reflection keeps its ends in place."""
        padded = np.pad(path, ((24, 24), (0, 0)), "reflect", reflect_type="odd")
        for cells in (6, 3, 1.5):
            smooth = gaussian_filter1d(padded, cells, axis=0)[24:-24]
            if (self.clearance(smooth) >= np.minimum(self.clearance(path), 0.28) - 0.05).all():
                break
        return smooth

    @functools.cached_property
    def _graph(self) -> csr_array:
        """Steps between neighbouring passable cells, which cost more near obstacles."""
        width, clearances = self.clearances.shape[1], self.clearances.ravel()
        costs = 1 + 3 * (1 - clearances / COMFORTABLE).clip(0)
        open_ = clearances > PASSABLE
        sources = np.flatnonzero(open_)
        targets = sources[:, None] + _STEPS @ [width, 1]
        kept = open_[targets]
        counts = np.zeros(len(clearances) + 1, int)
        counts[sources + 1] = kept.sum(1)
        weights = (CELL * np.hypot(*_STEPS.T) * costs[targets])[kept]
        return csr_array(
            (weights, targets[kept].astype(np.int32), counts.cumsum(dtype=np.int32)), (len(clearances),) * 2
        )


@functools.cache
def _disc() -> np.ndarray:
    """Offsets to the cells within 0.6 m, nearest first. The first 49 are within 0.4 m."""
    offsets = CELL * (np.indices((13, 13)).reshape(2, -1).T - 6)
    return offsets[np.argsort(np.hypot(*offsets.T), kind="stable")[:113]]


def along(path: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(M, 2): the places at so many metres along a path."""
    lengths = arc_lengths(path)
    return np.stack([np.interp(distances, lengths, path[:, axis]) for axis in range(2)], -1)
