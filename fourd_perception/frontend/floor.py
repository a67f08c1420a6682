"""Which way is up, from the floor or the ground: the large plane that bounds a scene and that things stand on."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..ops.jit import fast

MIN_POINTS, PLANES = 128, 7
CLOSE_UP = 1.5  # metres, within which a view's planes need not be those of a room
TRIALS, JURORS = 1024, 128  # of RANSAC, and the points that score each trial
MIN_SHARE = 0.04  # of the scene's area, for a plane to count as large
MAX_BEYOND = 0.1  # the share of the scene that may lie beyond a floor, as down a slope or in a reflection
ALIGNED = np.cos(np.radians(40))
FIGURE_HEIGHTS, FIGURE_WIDTHS = (1.2, 2.1), (0.07, 0.3)  # metres; a width is a standard deviation


class Floor(NamedTuple):
    """What the search for a floor found."""

    up: np.ndarray | None  # (3,) a unit vector, if a floor was found
    askew: bool  # If none was: the large planes are neither level nor upright by any expected direction.


class _Plane(NamedTuple):
    normal: np.ndarray  # towards the sensor
    distance: float
    share: float  # of the scene's area
    breadth: float  # metres: the standard deviation of its points, the narrower way
    bounding: bool


def find_floor(points: np.ndarray, expected: Sequence[np.ndarray], sight: np.ndarray | None = None) -> Floor:
    """For a few thousand finite (N, 3) points about their sensor. `expected` are the likely directions of up.

    A wall or a ceiling is a large, bounding plane too, so one that faces an unexpected way needs proof. For a camera,
    whose line of `sight` is given, that is a figure standing on it and on no likelier plane. For a LiDAR, whose sample
    is too sparse to show figures, it is being open ground.
    """
    if len(points) < MIN_POINTS:
        return Floor(None, False)
    usual_range = float(np.median(np.linalg.norm(points, axis=1)))
    voxel = max(0.03, 0.03 * usual_range)
    points = _one_in_each_voxel(points, voxel)  # Counts are then areas.
    planes, rest = _large_planes(points, voxel)
    floors = [plane for plane in planes if plane.bounding]
    likely = [_more_floor_than_wall(plane, expected) for plane in floors]
    if sight is None:
        proven = [_is_ground(plane, floors, points, expected[0]) for plane in floors]
    else:
        things = _connected_things(rest, voxel)
        proven = [
            (is_likely or abs(plane.normal @ sight) < ALIGNED)  # What faces a camera is most often a wall.
            and any(_stands_on(thing, plane, floors, points) for thing in things)
            for plane, is_likely in zip(floors, likely, strict=True)
        ]
    merits = {
        index: plane.share + 2 * proven[index] + likely[index]
        for index, plane in enumerate(floors)
        if likely[index] or proven[index]
    }
    if merits:
        return Floor(floors[max(merits, key=merits.__getitem__)].normal, False)
    if (up := _from_walls(floors, expected[0])) is not None:
        return Floor(up, False)
    oblique = min(_oblique_share(floors, direction, 25) for direction in expected)
    mostly_oblique = oblique > max(0.3, sum(plane.share for plane in floors) / 2)
    return Floor(None, bool(mostly_oblique and usual_range > CLOSE_UP))


def _more_floor_than_wall(plane: _Plane, expected: Sequence[np.ndarray]) -> bool:
    """Whether it takes less of a tilt, from some expected direction, to make the plane a floor than a wall."""
    angles = np.degrees(np.arccos(np.clip([plane.normal @ direction for direction in expected], -1, 1)))
    return bool(angles.min() < min(55, np.abs(90 - angles).min() + 8))


def _is_ground(plane: _Plane, floors: list[_Plane], points: np.ndarray, expected: np.ndarray) -> bool:
    """Whether it is the broadest plane, near the sensor, with much of the scene close over it.

    A wall is not that broad, and the scene thins out under a ceiling.
    """
    overhead = plane.normal @ expected < -ALIGNED
    if plane.breadth < max(2.0 if overhead else 4.0, *(other.breadth for other in floors)) and not (
        overhead and plane.breadth > 1 > plane.distance  # No ceiling is so near.
    ):
        return False
    opposite = [other.distance for other in floors if other.normal @ plane.normal < -0.9]
    if plane.distance > min([3.2, *opposite]):
        return False
    if overhead and plane.distance < 1:
        return True
    heights = points @ plane.normal + plane.distance
    for other in floors:
        heights = np.where(np.abs(points @ other.normal + other.distance) < 0.3, 0, heights)
    low, high = (np.count_nonzero((heights > least) & (heights < least + 0.8)) for least in (0.4, 1.5))
    return bool(low > max(1.2 * high, 0.04 * len(points)))


def _from_walls(floors: list[_Plane], expected: np.ndarray) -> np.ndarray | None:
    """With no floor in view: the direction near `expected` along which a corner runs, or that a ceiling faces."""
    corners = [(a, b) for a, b in itertools.combinations(floors, 2) if abs(a.normal @ b.normal) < 0.1]
    corners = [(a, b) for a, b in corners if a.share + b.share > 0.3]
    for first, second in sorted(corners, key=lambda pair: -pair[0].share * pair[1].share):
        for direction in (first.normal, second.normal, np.cross(first.normal, second.normal)):
            if abs(cosine := direction @ expected) > ALIGNED:
                up = np.sign(cosine) * direction / np.linalg.norm(direction)
                return up if _oblique_share(floors, up, 8) <= _oblique_share(floors, expected, 8) else None
    return None


def _oblique_share(floors: list[_Plane], up: np.ndarray, degrees: float) -> float:
    """The share of the scene on planes that are more than so many degrees from level, and from upright."""
    least, most = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    return sum(plane.share for plane in floors if least < abs(plane.normal @ up) < most)


def _one_in_each_voxel(points: np.ndarray, voxel: float) -> np.ndarray:
    keys = np.floor(points / voxel).astype(np.int64) @ np.array([1 << 40, 1 << 20, 1])
    return points[np.unique(keys, return_index=True)[1]].astype(float)


def _large_planes(points: np.ndarray, voxel: float) -> tuple[list[_Plane], np.ndarray]:
    """By sequential RANSAC. Also returns the points that lie on none."""
    planes, rest, rng = list[_Plane](), points, np.random.default_rng(0)
    while len(planes) < PLANES and len(rest) > max(32, MIN_SHARE * len(points)):
        picks = rng.integers(len(rest), size=3 * TRIALS + JURORS)
        normal, distance = _best_trial(rest[picks[JURORS:]], rest[picks[:JURORS]], voxel / 2)
        for _ in range(3):
            members = np.abs(rest @ normal + distance) < voxel / 2
            if members.sum() < max(16, MIN_SHARE * len(points)):
                return planes, rest
            centre = rest[members].mean(0)
            variances, axes = np.linalg.eigh(np.cov(rest[members].T))
            normal = axes[:, 0] * (-1 if axes[:, 0] @ centre > 0 else 1)
            distance = float(-normal @ centre)
        heights, breadth = points @ normal + distance, float(np.sqrt(variances[1]))
        beyond = heights < -(voxel + 0.04 * np.linalg.norm(points, axis=1))
        # A slice through walls and bushes, as at the edge of a LiDAR's view, is as full as the next one.
        thin = members.sum() > 1.5 * np.count_nonzero(np.abs(np.abs(heights) - 1.5 * voxel) < voxel / 2)
        bounding = thin and breadth > 3 * voxel and beyond.mean() < MAX_BEYOND
        planes.append(_Plane(normal, distance, members.sum() / len(points), breadth, bool(bounding)))
        rest = rest[np.abs(rest @ normal + distance) > voxel * 0.75]
    return planes, rest


@fast
def _best_trial(triples: np.ndarray, jurors: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
    best, best_votes, best_distance = np.array([0.0, 0.0, 1.0]), -1, 1e6
    xs, ys, zs = jurors[:, 0].copy(), jurors[:, 1].copy(), jurors[:, 2].copy()
    for i in range(0, len(triples), 3):
        ax, ay, az = triples[i + 1] - triples[i]
        bx, by, bz = triples[i + 2] - triples[i]
        x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
        length = np.sqrt(x * x + y * y + z * z) + 1e-12
        x, y, z = x / length, y / length, z / length
        distance = -(x * triples[i, 0] + y * triples[i, 1] + z * triples[i, 2])
        if abs(distance) < tolerance:  # A LiDAR's level beam draws a plane through the sensor that is no surface.
            continue
        votes = 0
        for j in range(len(xs)):
            votes += abs(x * xs[j] + y * ys[j] + z * zs[j] + distance) < tolerance
        if votes > best_votes:
            best, best_votes, best_distance = np.array([x, y, z]), votes, distance
    return best, best_distance


def _connected_things(points: np.ndarray, voxel: float) -> list[np.ndarray]:
    """The groups of points that hang together, but for the smallest."""
    pairs = KDTree(points).query_pairs(2.2 * voxel, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(points),) * 2)
    group = connected_components(links, directed=False)[1]
    return [points[group == number] for number in np.flatnonzero(np.bincount(group) >= 15)]


def _stands_on(thing: np.ndarray, plane: _Plane, floors: list[_Plane], scene: np.ndarray) -> bool:
    """Whether the thing is a figure of about a person's build that stands free on the plane."""
    heights = thing @ plane.normal + plane.distance
    if heights.min() > 0.3 or not FIGURE_HEIGHTS[0] < heights.max() < FIGURE_HEIGHTS[1]:
        return False
    width = np.sqrt(np.linalg.eigvalsh(np.cov((thing - np.outer(heights, plane.normal)).T))[-1])
    sides = [other for other in floors if abs(other.normal @ plane.normal) < 0.5]
    if not FIGURE_WIDTHS[0] < width < FIGURE_WIDTHS[1] or any(
        np.median(thing @ s.normal) + s.distance < 0.3 for s in sides
    ):
        return False
    # A pillar that hangs into view, or ends behind a cupboard, has no free top: the sensor must see past it.
    if np.percentile(scene @ plane.normal, 98) + plane.distance < heights.max() + 0.3:
        return False
    above = thing[heights.argmax()] + 0.25 * plane.normal
    ranges = np.linalg.norm(scene, axis=1)
    near_the_ray = scene @ above > np.cos(np.radians(2)) * ranges * np.linalg.norm(above)
    return bool(near_the_ray.any() and np.median(ranges[near_the_ray]) > np.linalg.norm(above) + 0.2)
