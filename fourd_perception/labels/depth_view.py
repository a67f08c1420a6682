"""Drawing a cloud as a depth picture, for a recording that has no colour images."""

import numpy as np
from PIL import Image
from scipy.ndimage import minimum_filter

from ..frontend import suitability
from ..ops.cloud import axes_rotation

DRAWN = np.array([640, 480])
RAMP = np.array([[255, 240, 160], [240, 130, 60], [170, 50, 120], [60, 40, 130], [25, 25, 60]])  # near to far


class DepthView:
    """Draws clouds from where a camera stands, or from above a LiDAR. The view is fixed by the first."""

    def __init__(self, points: np.ndarray, axes: str, upright: np.ndarray) -> None:
        few = suitability.sparse_returns(points)
        placing = np.column_stack([axes_rotation(axes, "optical"), np.zeros(3)])
        if suitability.surrounds_sensor(few):
            height = 3 * np.median(np.linalg.norm(few, axis=1))
            placing, half = np.array([[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, height]]), 0.8
            placing[:, :3] = placing[:, :3] @ upright
        seen = few @ placing[:, :3].T + placing[:, 3]
        if not placing[2, 3]:
            half = 1.1 * np.percentile((np.abs(seen[:, :2]) / seen[:, 2:].clip(1e-3) * [0.75, 1]).max(1), 98).clip(
                0.1, 2
            )
        focal = DRAWN[1] / 2 / half
        self.camera = np.array([[focal, 0, DRAWN[0] / 2], [0, focal, DRAWN[1] / 2], [0, 0, 1]]) @ placing
        near, far = np.percentile(seen[:, 2], [1, 97])
        self._near, self._span = near - 0.2 * (far - near) - 0.1, 1.3 * (far - near) + 0.3
        steps = np.linspace(0, len(RAMP) - 1, 255)
        self._palette = [
            *np.column_stack([np.interp(steps, range(len(RAMP)), part) for part in RAMP.T]).astype(int).flat,
            0,
            0,
            0,
        ]

    def draw(self, points: np.ndarray) -> np.ndarray:
        depth = depth_picture(*project(points, self.camera, DRAWN[::-1]), DRAWN[::-1])
        shades = np.where(np.isinf(depth), 255, ((depth - self._near) * (254 / self._span)).clip(0, 254))
        picture = Image.fromarray(shades.astype(np.uint8))
        picture.putpalette(self._palette)
        return np.asarray(picture.convert("RGB"))


def project(points: np.ndarray, camera: np.ndarray, shape: np.ndarray | tuple) -> tuple[np.ndarray, np.ndarray]:
    """Each point's pixel, as a flat index or -1 if it is out of view, and its depth."""
    with np.errstate(all="ignore"):
        x, y, depth = camera[:, :3].astype(np.float32) @ points.T + camera[:, 3:].astype(np.float32)
        column, row = np.rint(x / depth), np.rint(y / depth)
        seen = (depth > 0) & (column >= 0) & (column < shape[1]) & (row >= 0) & (row < shape[0])
        return np.where(seen, row.astype(np.int64) * shape[1] + column.astype(np.int64), -1), depth


def depth_picture(pixels: np.ndarray, depth: np.ndarray, shape: np.ndarray | tuple) -> np.ndarray:
    """The nearest depth at each pixel. Points are drawn as large as their spacing, so that surfaces hide things."""
    picture, seen = np.full(shape[0] * shape[1], np.inf, np.float32), pixels >= 0
    np.minimum.at(picture, pixels[seen], depth[seen])
    picture = picture.reshape(shape)
    covered = (
        np.isfinite(picture[: shape[0] // 16 * 16, : shape[1] // 16 * 16])
        .reshape(-1, 16, shape[1] // 16 or 1, 16)
        .sum((1, 3))
    )
    spacing = 16 / np.sqrt(np.median(covered[covered > 0])) if covered.any() else 1
    return minimum_filter(picture, int(min(np.ceil(spacing * 1.2 - 0.3), 9)))
