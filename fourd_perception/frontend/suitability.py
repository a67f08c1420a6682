"""What a few of a cloud's points show of its sensor, its axes and its unit."""

import numpy as np

from ..ops.cloud import Axes, axes_rotation, spread_rows
from ..ops.jit import compiled

SPARSE_POINTS = 256
CAMERA_CONE = np.cos(np.radians(68))  # The widest depth cameras see 60 degrees off their axis.
LONE_VIEW = 0.03  # the product of the two angular spreads, in radians: a lone person makes 0.01, a depth image 0.07
LONE_WIDTH = 0.7  # metres, as a standard deviation


class UnsuitedError(ValueError):
    """The cloud is sound, but not of a kind that the model can take."""


def returns(points: np.ndarray) -> np.ndarray:
    """Which rows are real returns, at any range."""
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.einsum("ij,ij->i", points, points)
        return (squares > 1e-4) & (squares < np.inf)


def sparse_returns(points: np.ndarray) -> np.ndarray:
    """Some returns from all over the cloud."""
    if not len(points):
        return points
    with np.errstate(invalid="ignore"):
        sparse = points[spread_rows(len(points), SPARSE_POINTS)].astype(np.float64)
    if len(sparse := sparse[returns(sparse)]) >= SPARSE_POINTS // 8:
        return sparse
    rows = np.flatnonzero(returns(points))
    return points[rows[:: len(rows) // SPARSE_POINTS + 1]].astype(np.float64)


def guess_axes(sparse: np.ndarray) -> Axes:
    """Optical axes if the points lie within a camera's view along z, and otherwise body axes.

    A dome LiDAR looks along z too, but it sees down to its horizon, and all the way round. So the points must lie
    ahead on average, and those far off the axis must be few, or to one side only, as in a camera's tilted frame.
    """
    rays = sparse / np.linalg.norm(sparse, axis=1, keepdims=True)
    wide = rays[rays[:, 2] < CAMERA_CONE]
    quarters = np.unique(np.arctan2(wide[:, 1], wide[:, 0]) // (np.pi / 2))
    return "optical" if rays[:, 2].mean() > 0.65 and (len(wide) < 0.03 * len(rays) or len(quarters) < 3) else "body"


def surrounds_sensor(sparse: np.ndarray) -> bool:
    """Whether many of the points lie behind the sensor, as a LiDAR's do."""
    return bool((sparse[:, 2 if guess_axes(sparse) == "optical" else 0] <= 0).mean() > 0.1)


def in_view(points: np.ndarray, axes: str) -> np.ndarray:
    """Which points a wide camera with these axes would see."""
    right, down, ahead = (points @ axes_rotation(axes, "optical").T).T
    return ahead > np.maximum(np.abs(right), np.abs(down)) / 2


def is_lone_body(sparse: np.ndarray) -> bool:
    """Whether the points show one thing of a person's size with nothing around it, as a cropped cloud does."""
    if len(sparse) < 3:
        return True
    (least, middle, most), (_, narrower, wider) = np.sqrt(np.linalg.eigvalsh(_covariances(sparse)).clip(0)).tolist()
    slender = middle < min(0.3, most / 1.7) and least > 0.08 * middle
    return most < LONE_WIDTH and (narrower * wider < LONE_VIEW or slender)


@compiled
def _covariances(points: np.ndarray) -> np.ndarray:
    """(2, 3, 3): of the points, and of their directions."""
    sums, products, count = np.zeros((2, 3)), np.zeros((2, 3, 3)), len(points)
    for i in range(count):
        inverse_range = 1 / np.sqrt(points[i, 0] ** 2 + points[i, 1] ** 2 + points[i, 2] ** 2)
        for kind, scale in enumerate((1.0, inverse_range)):
            for row in range(3):
                sums[kind, row] += scale * points[i, row]
                for column in range(3):
                    products[kind, row, column] += scale * points[i, row] * scale * points[i, column]
    for kind, row, column in np.ndindex(2, 3, 3):
        products[kind, row, column] -= sums[kind, row] * sums[kind, column] / count
        products[kind, row, column] /= count - 1
    return products


def mostly_out_of_range(sparse: np.ndarray, near: float, far: float) -> str:
    """A warning, if most of the returns will be left unlabelled."""
    ranges = np.sqrt(np.einsum("ij,ij->i", sparse, sparse))
    beyond, nearer = np.count_nonzero(ranges > far), np.count_nonzero(ranges < near)
    if beyond + nearer <= len(sparse) / 2:
        return ""
    share = f"{(beyond + nearer) / len(sparse):.0%} of the returns are unlabelled"
    if nearer > beyond:
        return f"{share}, as they are nearer than the model's {near:g} m; is the sensor covered? Are they metres?"
    return f"{share}, as they lie beyond the model's {far:g} m; are they in metres, and in the sensor's own frame?"


def wrong_scale(sparse: np.ndarray, near: float, far: float) -> str:
    """Why the cloud cannot be in metres in its sensor's frame; empty if it can."""
    ranges = np.sqrt(np.einsum("ij,ij->i", sparse, sparse))
    if (
        len(sparse) < 16
        or np.count_nonzero(ranges <= far) > 0.05 * len(sparse)
        or (typical := np.median(ranges)) < 3 * far
    ):
        return ""
    if near < typical / 1000 < 100 and np.linalg.norm(sparse.std(0)) > 0.06 * typical:
        return f"its points lie about {typical:,.0f} from the sensor, so they seem to be millimetres; send metres"
    return (
        f"its points lie about {typical:.4g} m from their frame's origin, and the model sees {far:g} m; "
        "send the cloud in the sensor's own frame, in metres"
    )


def wrong_view(sparse: np.ndarray, axes: str) -> str:
    """Why the cloud cannot be a camera's with these axes; empty if it can."""
    if axes == "optical" and (sparse[:, 2] > np.hypot(sparse[:, 0], sparse[:, 1]) * 0.9).all():
        return ""  # The usual case: all lie within 48 degrees of the axis.
    if len(sparse) and surrounds_sensor(sparse):
        return "its points surround the sensor, as a LiDAR's do, and this model is for a depth camera; try `lidar`"
    if np.count_nonzero(sparse[:, 2 if axes == "optical" else 0] <= 0) <= 0.1 * len(sparse):
        return ""
    return f"many of its points lie behind the camera, so its axes are not {axes}; set axes to auto"
