"""A z-buffer for pinhole cameras, by homogeneous rasterisation (Olano and Greer, 1997), which needs no clipping."""

import functools
from dataclasses import dataclass

import numpy as np

from ...ops.jit import compiled
from .mesh import transform

NEAR = 0.02  # metres


@dataclass(frozen=True)
class Pinhole:
    width: int
    height: int
    focal: float  # pixels; the principal point is the image's centre

    @classmethod
    def with_view(cls, size: tuple[int, int], horizontal_view: float) -> "Pinhole":
        return cls(*size, float(size[0] / 2 / np.tan(horizontal_view / 2)))

    @property
    def intrinsics(self) -> np.ndarray:
        centre_x, centre_y = (self.width - 1) / 2, (self.height - 1) / 2
        return np.array([[self.focal, 0, centre_x, 0], [0, self.focal, centre_y, 0], [0, 0, 1, 0]])

    @functools.cached_property
    def rays(self) -> np.ndarray:
        """(H * W, 3): each pixel's point at a depth of one."""
        rows, columns = np.indices((self.height, self.width)).reshape(2, -1)
        x, y = (columns - (self.width - 1) / 2) / self.focal, (rows - (self.height - 1) / 2) / self.focal
        return np.column_stack([x, y, np.ones_like(x)]).astype(np.float32)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points in optical axes -> the flat index of each one's pixel, or -1 outside the image."""
        scale = self.focal / np.maximum(points[..., 2], NEAR)
        column = np.floor(points[..., 0] * scale + self.width / 2).astype(np.int64)
        row = np.floor(points[..., 1] * scale + self.height / 2).astype(np.int64)
        inside = (points[..., 2] > NEAR) & (column >= 0) & (column < self.width) & (row >= 0) & (row < self.height)
        return np.where(inside, row * self.width + column, -1)


class ZBuffer:
    """What each pixel sees. Meshes are drawn one after another, and their faces are numbered in that order."""

    def __init__(self, camera: Pinhole, pose: np.ndarray) -> None:
        self.camera, self.pose, self.from_world = camera, pose, np.linalg.inv(pose)
        count = camera.width * camera.height
        self.inverse_depth = np.zeros(count, np.float32)  # 0 where there is nothing
        self.face = np.full(count, -1, np.int32)
        self.facing = np.zeros(count, np.float32)  # the cosine of the angle of incidence
        self.velocity = np.zeros((count, 3), np.float32)  # in optical axes
        self.faces_drawn = 0

    def copy(self) -> "ZBuffer":
        other = object.__new__(ZBuffer)
        vars(other).update({key: v.copy() if isinstance(v, np.ndarray) else v for key, v in vars(self).items()})
        return other

    def draw(self, vertices: np.ndarray, faces: np.ndarray, velocities: np.ndarray | None = None) -> int:
        """Draw a mesh given in the world's frame. Returns how many pixels it would cover if nothing hid it."""
        camera, points = self.camera, transform(self.from_world, vertices)
        rates = np.empty((0, 3)) if velocities is None else velocities @ self.pose[:3, :3]
        covered = np.zeros(len(self.face), np.bool_)
        _draw(
            points, faces, rates.astype(np.float32), self.faces_drawn, camera.width, camera.height, camera.focal,
            self.inverse_depth, self.face, self.facing, self.velocity, covered,
        )  # fmt: skip
        self.faces_drawn += len(faces)
        return int(np.count_nonzero(covered))


@compiled
def _draw(
    points: np.ndarray, faces: np.ndarray, rates: np.ndarray, first_face: int, width: int, height: int, focal: float,
    inverse_depth: np.ndarray, face: np.ndarray, facing: np.ndarray, velocity: np.ndarray, covered: np.ndarray,
) -> None:  # fmt: skip
    centre_x, centre_y, pitch = (width - 1) / 2, (height - 1) / 2, 1 / focal
    columns, rows = np.empty(len(points)), np.empty(len(points))
    for i in range(len(points)):
        scale = focal / max(points[i, 2], 1e-6)
        columns[i], rows[i] = points[i, 0] * scale + centre_x, points[i, 1] * scale + centre_y
    edges = np.empty((3, 3))  # A ray's dot product with row k is corner k's barycentric weight over the depth.
    for index in range(len(faces)):
        a, b, c = faces[index, 0], faces[index, 1], faces[index, 2]
        if max(points[a, 2], points[b, 2], points[c, 2]) < NEAR:
            continue
        left = np.ceil(max(min(columns[a], columns[b], columns[c]), 0.0))
        right = np.floor(min(max(columns[a], columns[b], columns[c]), width - 1.0))
        top = np.ceil(max(min(rows[a], rows[b], rows[c]), 0.0))
        bottom = np.floor(min(max(rows[a], rows[b], rows[c]), height - 1.0))
        if min(points[a, 2], points[b, 2], points[c, 2]) < NEAR:  # Its corners' pixels do not bound it.
            left, right, top, bottom = 0.0, width - 1.0, 0.0, height - 1.0
        if left > right or top > bottom or not _find_edges(points, a, b, c, edges):
            continue
        normal_x = edges[0, 0] + edges[1, 0] + edges[2, 0]
        normal_y = edges[0, 1] + edges[1, 1] + edges[2, 1]
        normal_z = edges[0, 2] + edges[1, 2] + edges[2, 2]
        normal_squared = normal_x**2 + normal_y**2 + normal_z**2
        for row in range(int(top), int(bottom) + 1):
            y, start, end = (row - centre_y) * pitch, left, right
            for k in range(3):
                slope, offset = edges[k, 0], edges[k, 1] * y + edges[k, 2]
                if slope > 0:
                    start = max(start, centre_x - focal * offset / slope - 1e-4)
                elif slope < 0:
                    end = min(end, centre_x - focal * offset / slope + 1e-4)
                elif offset < 0:
                    end = -1.0
            if start > end:
                continue
            for column in range(int(np.ceil(start)), int(end) + 1):
                x, pixel = (column - centre_x) * pitch, row * width + column
                nearness = normal_x * x + normal_y * y + normal_z
                covered[pixel] = True
                if inverse_depth[pixel] < nearness < 1 / NEAR:
                    inverse_depth[pixel], face[pixel] = nearness, first_face + index
                    facing[pixel] = nearness / np.sqrt(normal_squared * (x * x + y * y + 1))
                    if len(rates):
                        u = (edges[0, 0] * x + edges[0, 1] * y + edges[0, 2]) / nearness
                        v = (edges[1, 0] * x + edges[1, 1] * y + edges[1, 2]) / nearness
                        for k in range(3):
                            velocity[pixel, k] = u * rates[a, k] + v * rates[b, k] + (1 - u - v) * rates[c, k]


@compiled
def _find_edges(points: np.ndarray, a: int, b: int, c: int, edges: np.ndarray) -> bool:
    """Invert the matrix of the three corners into `edges`. False for a triangle that is seen edge on."""
    for k in range(3):
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            edges[k, axis] = np.float64(points[b, i]) * points[c, j] - np.float64(points[b, j]) * points[c, i]
        a, b, c = b, c, a
    determinant = edges[0, 0] * points[a, 0] + edges[0, 1] * points[a, 1] + edges[0, 2] * points[a, 2]
    if abs(determinant) < 1e-12:
        return False
    for k in range(3):
        for axis in range(3):
            edges[k, axis] /= determinant
    return True
