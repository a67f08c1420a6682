"""Putting a registered cloud, one that was published in the odom or map frame, back into its sensor's frame."""

import numpy as np

from ..frontend.suitability import returns
from .frame_names import is_base, is_fixed, is_footprint, is_lidar, is_optical
from .poses import PoseTree

AT_SENSOR_M = 0.02  # still a return, but nearer than any model's range
IN_VIEW_COSINE = 0.3  # of the angle from a camera's axis


def likely_sensors(tree: PoseTree, fixed_frame: str, few: np.ndarray, stamp_ns: int) -> list[str]:
    """The frames that may have seen these points of a fixed frame, the likeliest first.

    Those are the cameras that have all of them in view; or else the LiDARs; or else the robot's base; or else the
    one thing that TF places in the fixed frame.
    """
    frames = [frame for frame in tree.descendants(tree.chain(fixed_frame)[-1]) if not is_fixed(frame)]

    def seen_from(frame: str) -> np.ndarray:
        return moved(few, tree.lookup(frame, fixed_frame, stamp_ns, exact=False))

    def has_in_view(camera: str) -> bool:
        seen = seen_from(camera)
        return bool(np.mean(seen[:, 2] > IN_VIEW_COSINE * np.linalg.norm(seen, axis=1)) > 0.95)

    cameras = [frame for frame in frames if is_optical(frame) and has_in_view(frame)]
    tops = [frame for frame in frames if is_fixed(tree.parents[frame])]
    groups = [
        [frame for frame in cameras if "depth" in frame],
        cameras,
        [frame for frame in frames if is_lidar(frame) and "imu" not in frame],
        [frame for frame in frames if is_base(frame) and not is_footprint(frame)],
        [frame for frame in frames if is_footprint(frame)],
        tops if len(tops) == 1 else [],
    ]
    group = next(filter(None, groups), list[str]())
    # A housing's frame, such as os_sensor, gives way to the one inside it.
    inner = [frame for frame in group if not any(frame in tree.chain(other)[1:] for other in group)]
    return sorted(inner, key=lambda frame: float(np.median(np.linalg.norm(seen_from(frame), axis=1))))


def put_back(points: np.ndarray, to_sensor: np.ndarray) -> np.ndarray:
    """The points in the sensor's frame. The same rows are returns as before, since stored labels count them."""
    real = returns(points)
    restored = moved(points, to_sensor)
    restored[~real] = np.nan
    clear = returns(restored)
    # Missing returns that the driver sent as zeros were registered too, and are now at the sensor again.
    at_sensor = np.flatnonzero(real & ~clear)
    if len(at_sensor) and clear.any():
        others = restored[np.resize(np.flatnonzero(clear), len(at_sensor))]
        restored[at_sensor] = others * (AT_SENSOR_M / np.linalg.norm(others, axis=1, keepdims=True))
    return restored


def moved(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(N, 3) float32. The origin is taken off first, which keeps the precision of points far out in a map."""
    rotation = transform[:3, :3]
    origin = (-transform[:3, 3] @ rotation).astype(np.result_type(points.dtype, np.float32))
    with np.errstate(invalid="ignore", over="ignore"):
        return (points - origin).astype(np.float32, copy=False) @ rotation.T.astype(np.float32)
