"""Finds the seats, mattresses and table tops of a mesh from its height map."""

from dataclasses import replace

import numpy as np

from ..renderer import placed
from .mesh import Mesh
from .pieces import Patch, seats_along
from .rasteriser import Pinhole, ZBuffer

CELL = 0.03
ALTITUDE = 200.0  # From so far above, a pinhole camera is as good as orthographic.


def height_map(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The x (X,) and y (Y,) of a grid over the mesh, and the (X, Y) heights of its top; 0 where it is absent."""
    low, high = mesh.bounds()
    (centre_x, centre_y, _), (rows, columns, _) = (low + high) / 2, np.ceil((high - low) / CELL).astype(int) + 1
    downwards = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
    image = ZBuffer(Pinhole(columns, rows, ALTITUDE / CELL), placed((centre_x, centre_y, ALTITUDE)) @ downwards)
    image.draw(mesh.vertices, mesh.faces)
    heights = (ALTITUDE - 1 / image.inverse_depth.clip(1 / ALTITUDE)).reshape(rows, columns)
    xs = centre_x + CELL * (np.arange(rows) - (rows - 1) / 2)
    return xs, centre_y + CELL * (np.arange(columns) - (columns - 1) / 2), heights


def find_seats(mesh: Mesh) -> tuple[Patch, ...]:
    """The level stretch at sitting height, whose front must be open towards +x."""
    level = _level_patch(mesh, 0.3, 0.62, 0.06)
    if level is None or level.depth < 0.24 or level.width < 0.27:
        return ()
    xs, ys, heights = height_map(mesh)
    seats = (seat._replace(y=seat.y + level.y) for seat in seats_along(level.width, level.x, level.height, level.depth))
    front = heights[xs > level.x]
    return tuple(seat for seat in seats if front[:, np.abs(ys - seat.y) < 0.1].max() < level.height + 0.1)


def find_mattress(mesh: Mesh, highest: float) -> tuple[Patch, ...]:
    level = _level_patch(mesh, 0.1, highest, 0.12)
    if level is None or max(level.depth, level.width) < 1.5 or min(level.depth, level.width) < 0.5:
        return ()
    if level.width > level.depth:
        return (level._replace(depth=level.width, width=level.depth, heading=np.pi / 2),)
    return (level,)


def with_pillows_pressed(mesh: Mesh, mattress: Patch) -> Mesh:
    """A bed whose bedding is low enough not to swallow a sleeper's head. Its headboard and its sides stay."""
    vertices, (low, high) = mesh.vertices.copy(), mesh.bounds()
    within = ((vertices[:, :2] > low[:2] + 0.13) & (vertices[:, :2] < high[:2] - 0.13)).all(1)
    vertices[within, 2] -= 0.75 * (vertices[within, 2] - mattress.height).clip(0)
    return replace(mesh, vertices=vertices)


def find_top(mesh: Mesh) -> tuple[Patch, ...]:
    level = _level_patch(mesh, 0.25, 2.3, 0.015)
    return () if level is None or min(level.depth, level.width) < 0.2 else (level,)


def _level_patch(mesh: Mesh, lowest: float, highest: float, tolerance: float) -> Patch | None:
    """The rectangle around the commonest height in a range, if that height mostly fills it."""
    xs, ys, heights = height_map(mesh)
    candidates = np.sort(heights[(heights > lowest) & (heights < highest)])
    if len(candidates) < 20:
        return None
    support = np.searchsorted(candidates, candidates + tolerance) - np.searchsorted(candidates, candidates - tolerance)
    level = np.abs(heights - candidates[support.argmax()]) <= tolerance
    rows, columns = (np.flatnonzero(counts >= 0.5 * counts.max()) for counts in (level.sum(1), level.sum(0)))
    if level[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].mean() < 0.7:
        return None
    (back, front), (right, left) = xs[rows[[0, -1]]], ys[columns[[0, -1]]]
    height = float(np.median(heights[level]))
    return Patch((back + front) / 2, (left + right) / 2, height, front - back + CELL, left - right + CELL)
