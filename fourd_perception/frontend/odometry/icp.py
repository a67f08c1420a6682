"""Point-to-plane ICP with the Geman-McClure kernel, which leaves alone the directions that a scene does not fix."""

from typing import NamedTuple

import numpy as np

from ...ops.jit import compiled
from ...ops.neighbours import nearest
from ...ops.range_image import direction_cell, farthest_ranges
from .surfels import Surfels

OUT_OF_VIEW, HIDDEN, VISIBLE = range(3)
MAX_ITERATIONS = 4  # at each of the kernel's scales
LEVER = 0.4
MAX_DISCORD = 0.1  # between two normals that match: the squared sine of half their angle


class IcpSettings(NamedTuple):
    """How strictly surfels must fit."""

    scales: tuple[float, ...]  # of the kernel, as shares of a point's range. They narrow as ICP closes in.
    least_range: float  # as a share of the mean range; nearer points are given this one
    # A direction is fixed only by more evidence than these shares of the points, and of their normals' noise.
    floor: float
    noise_floor: float
    view_cells: int  # along each side of the range image that tells which points the sensor could see


class Registration(NamedTuple):
    """What ICP found."""

    transform: np.ndarray  # (4, 4) from the source's frame to the target's
    fit: np.ndarray  # (K,) for each source surfel, from 0 for an outlier to 1
    visibility: np.ndarray  # (K,) OUT_OF_VIEW, HIDDEN or VISIBLE in the target
    information: np.ndarray  # (6, 6) that one surfel gives of the transform: translation, then rotation


def register(
    source: Surfels, target: Surfels, guess: np.ndarray, settings: IcpSettings, refine: bool = True
) -> Registration:
    """Find the rigid transform near `guess` that lays the source's surfels on the target's, or only judge `guess`."""
    ranges = np.linalg.norm(source.points, axis=1)
    ranges = np.maximum(ranges, settings.least_range * ranges.mean()) + 1e-3
    view = farthest_ranges(target.points, settings.view_cells)
    weights = source.weights * source.trust**2
    # A step turns about the sensor, so that a turn before a bare wall is not taken for an orbit around it. Its angles
    # are scaled by this length, to weigh them against its translation.
    size = float(np.linalg.norm(target.points, axis=1).mean()) * LEVER

    transform, unsearched = guess, np.inf
    for scale in settings.scales if refine else settings.scales[-1:]:
        for _ in range(MAX_ITERATIONS):
            points, normals, visibility = _moved(source.points, source.normals, transform, view, settings.view_cells)
            if unsearched > scale:  # Until the points have moved that far, their nearest neighbours hold.
                matches, unsearched = nearest(points[None], target.points[None])[0, :, 0], 0.0
            system, fit, discord = _normal_equations(
                points, normals, target.points, target.normals, matches, weights * (visibility == VISIBLE),
                scale * ranges, size,
            )  # fmt: skip
            inliers = fit @ (weights * (visibility == VISIBLE))
            floor = settings.floor * inliers + settings.noise_floor * discord + 1e-6
            if not refine:
                break
            step = _solve(system[:6] / floor)
            transform = _step_transform(step, size) @ transform
            stride = float(np.linalg.norm(step)) * LEVER / size
            unsearched += stride
            if stride < scale / 8:
                break
    return Registration(transform, fit, visibility, _information(system, inliers, discord, size))


@compiled
def _moved(
    points: np.ndarray, normals: np.ndarray, transform: np.ndarray, view: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The surfels in the target's frame, and whether the target's sensor could see each."""
    moved, turned, visibility = np.empty_like(points), np.empty_like(normals), np.empty(len(points), np.int8)
    for i in range(len(points)):
        for axis in range(3):
            a, b, c = transform[axis, 0], transform[axis, 1], transform[axis, 2]
            moved[i, axis] = a * points[i, 0] + b * points[i, 1] + c * points[i, 2] + transform[axis, 3]
            turned[i, axis] = a * normals[i, 0] + b * normals[i, 1] + c * normals[i, 2]
        x, y, z = moved[i, 0], moved[i, 1], moved[i, 2]
        farthest = view[direction_cell(x, y, z, side)]
        if farthest == 0:
            visibility[i] = OUT_OF_VIEW
        else:
            visibility[i] = HIDDEN if x * x + y * y + z * z > (1.3 * farthest) ** 2 else VISIBLE
    return moved, turned, visibility


@compiled
def _normal_equations(
    points: np.ndarray, normals: np.ndarray, target_points: np.ndarray, target_normals: np.ndarray,
    matches: np.ndarray, weights: np.ndarray, scales: np.ndarray, size: float,
) -> tuple[np.ndarray, np.ndarray, float]:  # fmt: skip
    """The (7, 7) weighted products of Jacobian and residual, each point's fit, and the normals' summed discord."""
    system, fit, row, total_discord = np.zeros((7, 7)), np.zeros(len(points)), np.empty(7), 0.0
    for i, j in enumerate(matches):
        # The mean of the two normals is exact on curved surfaces too.
        nx, ny, nz = (
            (normals[i, 0] + target_normals[j, 0]) / 2,
            (normals[i, 1] + target_normals[j, 1]) / 2,
            (normals[i, 2] + target_normals[j, 2]) / 2,
        )
        discord = 1 - (nx * nx + ny * ny + nz * nz)
        if discord >= MAX_DISCORD:
            continue
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        residual = (target_points[j, 0] - x) * nx + (target_points[j, 1] - y) * ny + (target_points[j, 2] - z) * nz
        fit[i] = 1 / (1 + (residual / scales[i]) ** 2) ** 2
        x, y, z = x / size, y / size, z / size
        row[0], row[1], row[2] = nx, ny, nz
        row[3], row[4], row[5], row[6] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, residual
        weight = fit[i] * weights[i]
        total_discord += weight * discord
        for a in range(7):
            for b in range(7):
                system[a, b] += weight * row[a] * row[b]
    return system, fit, total_discord


def _solve(system: np.ndarray) -> np.ndarray:
    """Solve (6, 7) normal equations, but for directions weaker than 1, as along a wall, where noise would steer."""
    hessian, gradient = system[:, :6], system[:, 6]
    return np.linalg.solve(hessian @ hessian + np.eye(6), hessian @ gradient)


@compiled
def _step_transform(step: np.ndarray, size: float) -> np.ndarray:
    """The rigid transform of a step, by Cayley's map, which is a true rotation at any angle."""
    x, y, z = step[3] / (2 * size), step[4] / (2 * size), step[5] / (2 * size)
    scale = 2 / (1 + x * x + y * y + z * z)
    transform = np.eye(4)
    transform[0, :3] = 1 - scale * (y * y + z * z), scale * (x * y - z), scale * (x * z + y)
    transform[1, :3] = scale * (x * y + z), 1 - scale * (x * x + z * z), scale * (y * z - x)
    transform[2, :3] = scale * (x * z - y), scale * (y * z + x), 1 - scale * (x * x + y * y)
    transform[:3, 3] = step[:3]
    return transform


def _information(system: np.ndarray, inliers: float, discord: float, size: float) -> np.ndarray:
    """Of one independent surfel, in metres and radians. What the normals' noise alone would give does not count."""
    strengths, directions = np.linalg.eigh(system[:6, :6])
    directions[3:] *= size
    return directions * (strengths - 0.7 * discord).clip(0) @ directions.T / (system[6, 6] + 1e-8 * inliers + 1e-12)
