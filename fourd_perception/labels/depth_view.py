"""Drawing a cloud as a depth picture, for a recording that has no colour images."""

import numpy as np
from PIL import Image
from scipy.ndimage import minimum_filter

from ..frontend import suitability
from ..io.projection import project, z_buffer
from ..ops.cloud import axes_rotation

HEIGHT, WIDTH = SHAPE = 480, 640
RAMP = np.array([[255, 240, 160], [240, 130, 60], [170, 50, 120], [60, 40, 130], [25, 25, 60]])  # near to far
EMPTY = 255  # the palette's entry for a pixel with no point, which is black
TILE = 16  # pixels along the side of the squares in which the points' density is measured
LARGEST_SPLAT = 9  # pixels


class DepthView:
    """Draws clouds from where a camera stands, or from above a LiDAR. The first cloud fixes the view."""

    def __init__(self, points: np.ndarray, axes: str, upright: np.ndarray) -> None:
        subsample = suitability.sparse_returns(points)
        from_above = suitability.surrounds_sensor(subsample)
        if from_above:
            height = 3 * np.median(np.linalg.norm(subsample, axis=1))
            looking_down = np.array([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
            extrinsic = np.column_stack([looking_down @ upright, [0, 0, height]])
        else:
            extrinsic = np.column_stack([axes_rotation(axes, "optical"), np.zeros(3)])
        seen = subsample @ extrinsic[:, :3].T + extrinsic[:, 3]
        focal = HEIGHT / 2 / (0.8 if from_above else _half_height(seen))
        self.camera = np.array([[focal, 0, WIDTH / 2], [0, focal, HEIGHT / 2], [0, 0, 1]]) @ extrinsic

        # The colours span the first cloud's depths, with a margin for what comes later.
        near, far = np.percentile(seen[:, 2], [1, 97])
        self._near = near - 0.2 * (far - near) - 0.1
        self._span = 1.3 * (far - near) + 0.3
        steps = np.linspace(0, len(RAMP) - 1, EMPTY)
        colours = np.column_stack([np.interp(steps, range(len(RAMP)), channel) for channel in RAMP.T])
        self._palette = np.vstack([colours, np.zeros(3)]).astype(np.uint8).tobytes()

    def draw(self, points: np.ndarray) -> np.ndarray:
        """The cloud as (H, W, 3) RGB bytes."""
        depth = splatted_depth(*project(points, self.camera.astype(np.float32), SHAPE), SHAPE)
        shades = ((depth - self._near) * ((EMPTY - 1) / self._span)).clip(0, EMPTY - 1)
        picture = Image.fromarray(np.where(np.isinf(depth), EMPTY, shades).astype(np.uint8))
        picture.putpalette(self._palette)
        return np.asarray(picture.convert("RGB"))


def splatted_depth(pixels: np.ndarray, depth: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A z-buffer in which each point is a square as large as the points' spacing, so that surfaces have no holes."""
    nearest = z_buffer(pixels, depth, shape)
    rows, columns = shape[0] // TILE, shape[1] // TILE
    filled = np.isfinite(nearest[: rows * TILE, : columns * TILE])
    per_tile = filled.reshape(rows, TILE, columns, TILE).sum((1, 3))
    spacing = TILE / np.sqrt(np.median(per_tile[per_tile > 0])) if per_tile.any() else 1
    return minimum_filter(nearest, int(min(np.ceil(spacing * 1.2 - 0.3), LARGEST_SPLAT)))


def _half_height(points: np.ndarray) -> float:
    """The tangent of half the vertical field of view that takes in nearly all of these points, in optical axes."""
    tangents = np.abs(points[:, :2]) / points[:, 2:].clip(1e-3)
    needed = (tangents * [HEIGHT / WIDTH, 1]).max(1)
    return 1.1 * float(np.percentile(needed, 98).clip(0.1, 2))
