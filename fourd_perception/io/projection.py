"""Drawing points as a pinhole camera would see them."""

import numpy as np

OUT_OF_VIEW = -1


def project(
    points: np.ndarray, camera: np.ndarray, shape: tuple[int, ...], near: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's pixel, as a flat index or `OUT_OF_VIEW`, and its depth.

    `camera` is a 3x4 projection, `shape` the image's rows and columns, and `near` the least depth that is in view.
    """
    rows, columns = shape
    with np.errstate(all="ignore"):
        x, y, depth = camera[:, :3] @ points.T + camera[:, 3:]
        column, row = np.rint(x / depth), np.rint(y / depth)
        in_view = (depth > near) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return np.where(in_view, row.astype(np.int64) * columns + column.astype(np.int64), OUT_OF_VIEW), depth


def z_buffer(pixels: np.ndarray, depth: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W): the least depth of the points in each pixel, or infinity. `pixels` are as `project` gives them."""
    nearest = np.full(shape[0] * shape[1], np.inf, depth.dtype)
    in_view = pixels != OUT_OF_VIEW
    np.minimum.at(nearest, pixels[in_view], depth[in_view])
    return nearest.reshape(shape)
