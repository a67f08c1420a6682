"""Cropping and thinning clouds as they are recorded."""

import functools
from typing import Any

import numpy as np

from ...io import images, pointcloud
from ...io.bag.reader import CLOUD, decode, make_message, typestore
from ...io.bag.storage import Topic
from ...io.messages import XYZ, Messages, with_points
from ...ops.box import parse_box


class Reducer:
    """Crops and thins clouds, which keep all their fields. `topic` tells whether a depth image is rectified."""

    def __init__(self, crop: str, thin: int, topic: str = "") -> None:
        if thin < 1:
            raise ValueError("thin must be 1 or more")
        self.box = parse_box(crop, "crop") if crop else None
        self.thin, self.topic, self.active = thin, topic, bool(crop) or thin > 1

    def __call__(self, kind: str, info: Any, data: bytes) -> bytes:
        """The reduced cloud for a serialised message of this type. A depth image needs its CameraInfo as `info`."""
        cloud = decode(Topic("the sensor's topic", kind, "cdr"), data)
        if kind != CLOUD:
            if info is None:
                raise ValueError("no CameraInfo has come")
            points = images.depth_points(images.read_depth(cloud), info, self.topic)
            cloud = Messages(make_message).cloud(cloud.header, with_points(points, np.dtype(XYZ)))
        points = pointcloud.read_points(cloud)
        rows = _every(len(points), self.thin)
        if self.box:
            with np.errstate(invalid="ignore"):
                rows = rows[self.box.contains(points[rows] if self.thin > 1 else points)]
        whole = cloud.data.reshape(cloud.height, -1)[:, : cloud.width * cloud.point_step].reshape(-1, cloud.point_step)
        cloud.data, cloud.height, cloud.width = whole.take(rows, 0).ravel(), 1, len(rows)
        cloud.row_step = len(cloud.data)
        return bytes(typestore().serialize_cdr(cloud, CLOUD))


@functools.lru_cache(1)
def _every(count: int, step: int) -> np.ndarray:
    """One row in each `step`. A plain stride would drop whole beams of a LiDAR that sends them in turn."""
    starts = np.arange(0, count, step)
    return np.minimum(starts + np.random.default_rng(0).integers(step, size=len(starts)), count - 1)
