"""The primitives that procedural things are made of."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from .mesh import Finish, Mesh

Vector = Sequence[float] | np.ndarray
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)), np.float32)
_QUADS = np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]], np.int32)
_BOX_FACES = np.concatenate([_QUADS[:, :3], _QUADS[:, [0, 2, 3]]])


def box(size: Vector, centre: Vector, finish: Finish) -> Mesh:
    return Mesh.painted(_CORNERS * size + centre, _BOX_FACES, finish)


def block(size: Vector, base: Vector, finish: Finish) -> Mesh:
    """A box that stands on the point `base`."""
    return box(size, (base[0], base[1], base[2] + size[2] / 2), finish)


def sheet(points: np.ndarray, finish: Finish) -> Mesh:
    """The surface through a (rows, columns, 3) grid of points."""
    return Mesh.painted(points.reshape(-1, 3), grid_faces(*points.shape[:2]), finish)


def lathe(radii: Vector, heights: Vector, base: Vector, finish: Finish, sides: int = 10) -> Mesh:
    """A surface of revolution about the upright through `base`."""
    points = np.asarray(radii)[:, None, None] * _circle(sides) + base
    points[..., 2] += np.asarray(heights)[:, None]
    return sheet(points, finish)


def cylinder(radius: float, height: float, base: Vector, finish: Finish, sides: int = 10) -> Mesh:
    return lathe((0, radius, radius, 0), (0, 0, height, height), base, finish, sides)


def tube(path: Sequence[Vector] | np.ndarray, radii: Vector | float, finish: Finish, sides: int = 5) -> Mesh:
    """An open tube along a polyline that bends only a little."""
    path = np.asarray(path, float)
    x, y, z = (path[-1] - path[0]) / (np.linalg.norm(path[-1] - path[0]) + 1e-9)
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)  # The orthonormal basis of Duff et al. (2017).
    across = np.array([[1 + sign * x * x * a, sign * x * y * a, -sign * x], [x * y * a, sign + y * y * a, -y]])
    ring = _circle(sides)[:, :2] @ across
    return sheet(path[:, None] + np.reshape(radii, (-1, 1, 1)) * ring, finish)


def blob(size: Vector, centre: Vector, finish: Finish, roundness: float = 1.0, sides: int = 12) -> Mesh:
    """A superellipsoid: an ellipsoid at a roundness of 1, a cushion at 0.5 and nearly a box at 0.2."""
    sphere = _sphere(sides)
    return sheet(np.sign(sphere) * np.abs(sphere) ** roundness * size / 2 + centre, finish)


def crumpled(mesh: Mesh, depth: float, wavelength: float, rng: np.random.Generator) -> Mesh:
    """The mesh with smooth random bumps and folds, as soft things have."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (3, 6))
    shifts = np.sin(mesh.vertices @ waves + rng.uniform(0, 2 * np.pi, 6)) @ rng.normal(0, depth / np.sqrt(3), (6, 3))
    return Mesh((mesh.vertices + shifts).astype(np.float32), mesh.faces, mesh.colours, mesh.materials, mesh.labels)


@functools.lru_cache(256)
def grid_faces(rows: int, columns: int) -> np.ndarray:
    """(F, 3): two triangles for each cell of a grid whose points are numbered row by row."""
    first = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    corners = np.array([0, 1, columns + 1, 0, columns + 1, columns], np.int32)
    return (first + corners).reshape(-1, 3)


@functools.cache
def _circle(sides: int) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(sides + 1) % sides) / sides
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(sides + 1)])


@functools.cache
def _sphere(sides: int) -> np.ndarray:
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, sides * 2 // 3 + 1)[:, None, None]
    return (np.cos(latitudes) * _circle(sides) + np.sin(latitudes) * [0, 0, 1]).round(9)
