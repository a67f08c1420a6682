"""What the camera can see, from coarse depth images of the empty room. It keeps the cast in view."""

from collections.abc import Callable

import numpy as np

from .mesh import transform
from .rasteriser import Pinhole, ZBuffer

FARTHEST = 8.0
INTERVAL_S = 0.5


def coarse(camera: Pinhole) -> Pinhole:
    """A camera with the same view and few pixels."""
    scale = 64 / camera.width
    return Pinhole(64, max(1, round(camera.height * scale)), camera.focal * scale)


def floor_in_view(image: ZBuffer, spots: np.ndarray) -> np.ndarray:
    """(N, 2) -> (N,) whether the waist of somebody standing at each spot would be seen."""
    return _unhidden(image, np.column_stack([spots, np.full(len(spots), 1.0)]))


class Sight:
    def __init__(self, image_at: Callable[[float], ZBuffer], fixed: bool) -> None:
        self.image_at, self.fixed = image_at, fixed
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

    def height(self) -> float:
        """The camera's, above the floor."""
        return float(self._image(0).pose[2, 3])

    def _image(self, time: float) -> ZBuffer:
        index = 0 if self.fixed else round(time / INTERVAL_S)
        if index not in self.images:
            self.images[index] = self.image_at(index * INTERVAL_S)
        return self.images[index]


def _unhidden(image: ZBuffer, points: np.ndarray) -> np.ndarray:
    points = transform(image.from_world, points)
    pixels, depths = image.camera.pixels(points), points[..., 2]
    in_range = (depths > 0.4) & (np.square(points).sum(-1) < FARTHEST**2)
    return (pixels >= 0) & in_range & (image.inverse_depth[pixels] * (depths - 0.15) < 1)
