"""What the camera can see, from coarse depth images of the empty room. It keeps the cast in view."""

from collections.abc import Callable

import numpy as np

from .mesh import Mesh, transform
from .rasteriser import Pinhole, ZBuffer

FARTHEST = 8.0
INTERVAL_S = 0.5


def floor_in_view(mesh: Mesh, camera: Pinhole, pose: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """(N, 2) -> (N,) whether the waist of somebody standing at each spot would be seen."""
    return _unhidden(_coarse_image(mesh, camera, pose), np.column_stack([spots, np.full(len(spots), 1.0)]))


class Sight:
    def __init__(self, mesh: Mesh, camera: Pinhole, pose_at: Callable[[float], np.ndarray], fixed: bool) -> None:
        self.mesh, self.camera, self.pose_at, self.fixed = mesh, camera, pose_at, fixed
        self.images: dict[int, ZBuffer] = {}

    def sees(self, points: np.ndarray, time: float) -> np.ndarray:
        """(..., 3) -> (...,)."""
        return _unhidden(self._image(time), points)

    def share_seen(self, spots: np.ndarray, heights: tuple[float, ...], time: float) -> np.ndarray:
        """(N, 2) -> (N,) the share of these heights above each spot that is in view."""
        points = np.zeros((len(heights), len(spots), 3))
        points[..., :2], points[..., 2] = spots, np.array(heights)[:, None]
        return self.sees(points, time).mean(0)

    def position(self, time: float) -> np.ndarray:
        """(2,) the camera's, on the floor."""
        return self._image(time).pose[:2, 3]

    def _image(self, time: float) -> ZBuffer:
        index = 0 if self.fixed else round(time / INTERVAL_S)
        if index not in self.images:
            self.images[index] = _coarse_image(self.mesh, self.camera, self.pose_at(index * INTERVAL_S))
        return self.images[index]


def _coarse_image(mesh: Mesh, camera: Pinhole, pose: np.ndarray) -> ZBuffer:
    scale = 64 / camera.width
    image = ZBuffer(Pinhole(64, max(1, round(camera.height * scale)), camera.focal * scale), pose)
    image.draw(mesh.vertices, mesh.faces)
    return image


def _unhidden(image: ZBuffer, points: np.ndarray) -> np.ndarray:
    points = transform(image.from_world, points)
    pixels, depths = image.camera.pixels(points), points[..., 2]
    in_range = (depths > 0.4) & (np.square(points).sum(-1) < FARTHEST**2)
    return (pixels >= 0) & in_range & (image.inverse_depth[pixels] * (depths - 0.15) < 1)
