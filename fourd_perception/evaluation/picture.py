"""Pictures of labelled clouds, drawn with no display."""

import numpy as np
from PIL import Image, ImageColor
from scipy.spatial.transform import Rotation

from ..geometry.cloud import axes_rotation
from .scorecard import Snapshot

SIZE = np.array([420, 330])
BACKGROUND = (24, 26, 31)


def draw(snapshots: list[Snapshot], colours: list[str], axes: str) -> list[Image.Image]:
    """All from one viewpoint, a little beside the sensor so that depth shows."""
    clouds = [snapshot.points @ axes_rotation(axes, "optical").T for snapshot in snapshots]
    everything = np.concatenate(clouds)
    centre = np.median(everything, 0)
    surrounds_sensor = (everything[:, 2] < 0).mean() > 0.2
    turn = Rotation.from_euler("yx", [0, 50] if surrounds_sensor else [10, 3], degrees=True).as_matrix()
    distance = 3 * np.median(np.linalg.norm(everything, axis=1)) if surrounds_sensor else np.linalg.norm(centre)
    views = [(cloud - centre) @ turn.T + [0, 0, distance] for cloud in clouds]
    flat = [view[:, :2] / view[:, 2:].clip(0.05 * distance) for view in views]
    low, high = np.percentile(np.concatenate(flat), [0.3, 99.7], axis=0)
    zoom = 0.88 * (SIZE / (high - low + 1e-9)).min()
    palette = np.array([ImageColor.getrgb(colour) for colour in colours])
    return [
        _splat((pixels - (low + high) / 2) * zoom + SIZE / 2, view[:, 2] / distance, palette[snapshot.labels])
        for pixels, view, snapshot in zip(flat, views, snapshots, strict=True)
    ]


def _splat(pixels: np.ndarray, depth: np.ndarray, colours: np.ndarray) -> Image.Image:
    inside = np.flatnonzero(((pixels >= 0) & (pixels < SIZE - 2)).all(1))
    order = inside[np.argsort(-depth[inside])]  # Nearer points are drawn over farther ones.
    columns, rows = pixels[order].astype(int).T
    shaded = colours[order] * (1.45 - 0.5 * depth[order, None]).clip(0.45, 1)
    canvas = np.full((SIZE[1], SIZE[0], 3), BACKGROUND, np.uint8)
    canvas[rows[:, None] + [0, 0, 1, 1], columns[:, None] + [0, 1, 0, 1]] = shaded[:, None]
    return Image.fromarray(canvas)
