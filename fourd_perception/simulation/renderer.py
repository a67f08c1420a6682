"""A ray caster for scenes of simple solids. It takes any rays from one origin, so it suits cameras and LiDARs."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..ops.jit import compiled

BOX, CYLINDER, ELLIPSOID, BOWL = range(4)  # A cylinder stands along z; a bowl is an ellipsoid's lower half.


@dataclass
class Solid:
    """A box, cylinder, ellipsoid or bowl, with the class of its points."""

    kind: int
    size: tuple[float, float, float] | np.ndarray  # half extents
    label: int
    colour: np.ndarray  # RGB from 0 to 1
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    gaps: float = 0.0  # the share of rays that pass through, as through leaves, mesh or glass
    relief: float = 0.0  # metres by which parts of its faces are set back, for a LiDAR


class Hits(NamedTuple):
    """Where each ray first meets a solid."""

    depth: np.ndarray  # (N,) in multiples of the ray; infinite for a miss
    solid: np.ndarray  # (N,) index
    local: np.ndarray  # (N, 3) the point in its solid's frame
    facing: np.ndarray  # (N,) cosine of the angle of incidence


def placed(position: np.ndarray | tuple[float, ...], yaw: float = 0, pitch: float = 0) -> np.ndarray:
    """A pose turned about z by `yaw`, after being turned about y by `pitch`."""
    cy, sy, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
    x, y, z = position
    return np.array([[cy * cp, -sy, cy * sp, x], [sy * cp, cy, sy * sp, y], [-sp, 0, cp, z], [0, 0, 0, 1]])


def cast(rays: np.ndarray, sensor_pose: np.ndarray, solids: list[Solid], poses: np.ndarray) -> Hits:
    """Find what each ray meets. `rays` (N, 3) are in the sensor's frame, and all poses in the world's.

    `poses` is (len(solids), 4, 4), and takes the place of the solids' own.
    """
    kinds, sizes = np.array([solid.kind for solid in solids]), np.array([solid.size for solid in solids], float)
    gaps = np.array([solid.gaps for solid in solids], float)
    return Hits(*_cast(rays, kinds, sizes, gaps, np.linalg.inv(poses) @ sensor_pose))


Vector = tuple[float, float, float]


@compiled
def _slab(origin: float, direction: float) -> tuple[float, float]:
    """The slab method: where a ray enters and leaves the interval from -1 to 1 along one axis."""
    first, second = (-1 - origin) / direction, (1 - origin) / direction
    return min(first, second), max(first, second)


@compiled
def _round(origin: Vector, ray: Vector, height: float) -> tuple[float, float]:
    """Entry and exit for the unit sphere, or with a `height` of 0 for the endless unit cylinder."""
    a = ray[0] ** 2 + ray[1] ** 2 + height * ray[2] ** 2
    b = origin[0] * ray[0] + origin[1] * ray[1] + height * origin[2] * ray[2]
    square = b * b - a * (origin[0] ** 2 + origin[1] ** 2 + height * origin[2] ** 2 - 1)
    if square <= 0:
        return np.inf, -np.inf
    return (-b - np.sqrt(square)) / a, (-b + np.sqrt(square)) / a


@compiled
def _meet(kind: int, origin: Vector, ray: Vector) -> tuple[float, Vector]:
    """Where a ray meets the unit solid, and the normal there."""
    normal = (0.0, 0.0, 1.0)
    if kind == BOX:
        near, far = _slab(origin[2], ray[2])
        for axis in range(2):
            enter, leave = _slab(origin[axis], ray[axis])
            if enter > near:
                near, normal = enter, (1.0 - axis, float(axis), 0.0)
            far = min(far, leave)
        return (near if 0 < near < far else np.inf), normal
    height = 0.0 if kind == CYLINDER else 1.0
    near, far = _round(origin, ray, height)
    if not 0 < near < far:
        return np.inf, normal
    if kind == CYLINDER:
        enter, leave = _slab(origin[2], ray[2])
        if max(enter, near) > min(leave, far):
            return np.inf, normal
        if enter > near:
            return enter, normal
    if kind == BOWL and origin[2] + near * ray[2] > 0:
        near = far if origin[2] + far * ray[2] <= 0 else np.inf
    return near, (origin[0] + near * ray[0], origin[1] + near * ray[1], height * (origin[2] + near * ray[2]))


@compiled
def _cast(
    rays: np.ndarray, kinds: np.ndarray, sizes: np.ndarray, gaps: np.ndarray, to_solid: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(rays)
    depth, solid = np.full(count, np.inf), np.zeros(count, np.int64)
    local, facing = np.zeros((count, 3)), np.zeros(count)
    lengths = np.sqrt((rays * rays).sum(1))
    for index in range(len(kinds)):
        m, (sx, sy, sz) = to_solid[index], sizes[index]
        origin = (m[0, 3] / sx, m[1, 3] / sy, m[2, 3] / sz)
        # Most rays miss the solid's bounding sphere, which one dot product shows.
        cx, cy, cz = -(m[0, :3] * m[0, 3] + m[1, :3] * m[1, 3] + m[2, :3] * m[2, 3])
        clear = cx * cx + cy * cy + cz * cz - (sx * sx + sy * sy + sz * sz)
        least = np.sqrt(clear) if clear > 0 else -np.inf
        for i in range(count):
            x, y, z = rays[i, 0], rays[i, 1], rays[i, 2]
            if x * cx + y * cy + z * cz < least * lengths[i]:
                continue
            dx = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z
            dy = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z
            dz = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z
            t, normal = _meet(kinds[index], origin, (dx / sx, dy / sy, dz / sz))
            # The far digits of the depth serve as a random number, to choose the rays that pass through gaps.
            if t < depth[i] and (gaps[index] == 0 or t * 7919 % 1 > gaps[index]):
                nx, ny, nz = normal[0] / sx, normal[1] / sy, normal[2] / sz
                depth[i], solid[i] = t, index
                local[i, 0], local[i, 1], local[i, 2] = m[0, 3] + t * dx, m[1, 3] + t * dy, m[2, 3] + t * dz
                facing[i] = abs(nx * dx + ny * dy + nz * dz) / (np.sqrt(nx * nx + ny * ny + nz * nz) * lengths[i])
    return depth, solid, local, facing
