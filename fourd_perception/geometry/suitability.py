"""What a few of a cloud's points show of its sensor, its axes and its unit."""

import numpy as np

from .cloud import Axes, candidate_rows

GLANCE = 192


class UnsuitedError(ValueError):
    """The cloud is sound, but not of a kind that the model can take."""


def returns(points: np.ndarray) -> np.ndarray:
    """Which rows are real returns, at any range."""
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.einsum("ij,ij->i", points, points)
        return (squares > 1e-4) & (squares < np.inf)


def glance(points: np.ndarray) -> np.ndarray:
    """Some returns from all over the cloud."""
    if not len(points):
        return points
    with np.errstate(invalid="ignore"):
        few = points[candidate_rows(len(points), GLANCE)].astype(np.float64)
    if len(few := few[returns(few)]) >= GLANCE // 8:
        return few
    rows = np.flatnonzero(returns(points))
    return points[rows[:: len(rows) // GLANCE + 1]].astype(np.float64)


def guess_axes(few: np.ndarray) -> Axes:
    """A camera's points lie ahead of it: along z in optical axes. A LiDAR's, or a body frame's, never do."""
    return "optical" if (few[:, 2] / np.linalg.norm(few, axis=1)).mean() > 0.65 else "body"


def surrounds_sensor(few: np.ndarray) -> bool:
    return bool((few[:, 2 if guess_axes(few) == "optical" else 0] <= 0).mean() > 0.1)


def wrong_scale(few: np.ndarray, near: float, far: float) -> str:
    ranges = np.sqrt(np.einsum("ij,ij->i", few, few))
    if len(few) < 16 or np.count_nonzero(ranges <= far) > 0.05 * len(few) or (typical := np.median(ranges)) < 3 * far:
        return ""
    if near < typical / 1000 < 100 and np.linalg.norm(few.std(0)) > 0.06 * typical:
        return f"its points lie about {typical:,.0f} from the sensor, so they seem to be millimetres; send metres"
    return (
        f"its points lie about {typical:.4g} m from their frame's origin, and the model sees {far:g} m; "
        "send the cloud in the sensor's own frame, in metres"
    )


def wrong_view(few: np.ndarray, axes: str) -> str:
    """For a model of a camera."""
    if np.count_nonzero(few[:, 2 if axes == "optical" else 0] <= 0) <= 0.1 * len(few):
        return ""
    if surrounds_sensor(few):
        return "its points surround the sensor, as a LiDAR's do, and this model is for a depth camera; try `lidar`"
    return f"many of its points lie behind the camera, so its axes are not {axes}; set axes to auto"
