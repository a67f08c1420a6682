"""Putting a registered cloud, one that was published in the odom or map frame, back into its sensor's frame."""

import numpy as np

from ..frontend.suitability import returns
from .frame_names import is_base, is_fixed, is_footprint, is_lidar, is_optical
from .poses import PoseTree

AT_SENSOR_M = 0.02  # still a return, but nearer than any model's range
IN_VIEW_COSINE = 0.3  # of the angle from a camera's axis


def likely_sensors(tree: PoseTree, fixed_frame: str, subsample: np.ndarray, stamp_ns: int) -> list[str]:
    """The frames that may have seen this subsample of a cloud in a fixed frame, the nearest first.

    They are the first of these groups that is not empty: the cameras that have the points in view, the LiDARs, the
    robot's base, and the only child of the fixed frame.
    """
    frames = [frame for frame in tree.descendants(tree.chain(fixed_frame)[-1]) if not is_fixed(frame)]

    def seen_from(frame: str) -> np.ndarray:
        return moved(subsample, tree.lookup(frame, fixed_frame, stamp_ns, exact=False))

    def has_in_view(camera: str) -> bool:
        seen = seen_from(camera)
        return bool(np.mean(seen[:, 2] > IN_VIEW_COSINE * np.linalg.norm(seen, axis=1)) > 0.95)

    cameras = [frame for frame in frames if is_optical(frame) and has_in_view(frame)]
    tops = [frame for frame in frames if is_fixed(tree.parents[frame])]
    groups: list[list[str]] = [
        [frame for frame in cameras if "depth" in frame],
        cameras,
        [frame for frame in frames if is_lidar(frame) and "imu" not in frame],
        [frame for frame in frames if is_base(frame) and not is_footprint(frame)],
        [frame for frame in frames if is_footprint(frame)],
        tops if len(tops) == 1 else [],
    ]
    group = next((group for group in groups if group), [])
    # Of a housing's frame, such as os_sensor, and the frame below it, the lower one is the sensor's.
    inner = [frame for frame in group if not any(frame in tree.chain(other)[1:] for other in group)]
    return sorted(inner, key=lambda frame: float(np.median(np.linalg.norm(seen_from(frame), axis=1))))


def put_back(points: np.ndarray, to_sensor: np.ndarray) -> np.ndarray:
    """The points in the sensor's frame. Exactly the same rows are returns as before, as stored labels count them."""
    was_return = returns(points)
    restored = moved(points, to_sensor)
    restored[~was_return] = np.nan
    is_return = returns(restored)
    # Missing returns that the driver sent as zeros were registered too, and are now at the sensor again. They are
    # moved out a little, along other points' rays, so that they still count as returns but get no label.
    at_sensor = np.flatnonzero(was_return & ~is_return)
    if len(at_sensor) and is_return.any():
        others = restored[np.resize(np.flatnonzero(is_return), len(at_sensor))]
        restored[at_sensor] = others * (AT_SENSOR_M / np.linalg.norm(others, axis=1, keepdims=True))
    return restored


def moved(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(N, 3) float32. The origin is taken off first, which keeps the precision of points far out in a map."""
    rotation = transform[:3, :3]
    origin = (-transform[:3, 3] @ rotation).astype(np.result_type(points.dtype, np.float32))
    with np.errstate(invalid="ignore", over="ignore"):
        return (points - origin).astype(np.float32, copy=False) @ rotation.T.astype(np.float32)
