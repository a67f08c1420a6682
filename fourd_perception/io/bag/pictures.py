"""Colour images for a bag's frames, for labelling and for the teacher."""

import contextlib
from collections import deque
from typing import Any

import numpy as np

from ...types import Frame
from .. import images, pointcloud
from ..camera import is_rectified, read_camera, undistort_image
from ..pointcloud import stamp_ns
from ..poses import PoseTree
from .reader import TF, Bag
from .topics import add_static_transforms, colour_topics

MAX_IMAGE_SKEW_NS = 10**8


class Pictures:
    """Gives each frame the colour image nearest in time, or else the colours in its own cloud, with their camera."""

    def __init__(self, bag: Bag) -> None:
        self.topic = next(iter(colour_topics(bag)), "")
        self._images = (message for _, message in bag.messages(self.topic))
        self._latest = deque[Any](maxlen=2)  # the images on either side of the last frame
        self._info = bag.first(images.info_topic(self.topic)) if self.topic else None
        self._tree = PoseTree()
        if self._info:
            add_static_transforms(bag, bag.of_kind(TF), self._tree)

    def attach(self, frame: Frame, source: Any) -> None:
        """Set the next frame's `image` and `intrinsics`, as far as they can be had. `source` is its own message."""
        image = self._nearest_image(frame.stamp_ns)
        with contextlib.suppress(ValueError):  # The image is damaged, or TF does not place its camera.
            if image:
                self._attach_image(frame, image)
            elif not self.topic and hasattr(source, "point_step") and frame.height > 1:
                frame.image = pointcloud.read_colours(source)
                frame.intrinsics = None if frame.image is None else _fit_camera(frame.points, frame.height)

    def _nearest_image(self, time_ns: int) -> Any:
        while not self._latest or stamp_ns(self._latest[-1]) < time_ns:
            if (image := next(self._images, None)) is None:
                break
            self._latest.append(image)
        close = [image for image in self._latest if abs(stamp_ns(image) - time_ns) <= MAX_IMAGE_SKEW_NS]
        return min(close, key=lambda image: abs(stamp_ns(image) - time_ns), default=None)

    def _attach_image(self, frame: Frame, image: Any) -> None:
        frame.image = images.read_colour(image)
        if self._info:
            camera = read_camera(self._info, frame.image.shape, is_rectified(self.topic))
            frame.image = undistort_image(frame.image, camera)
            to_camera = self._tree.lookup(image.header.frame_id, frame.header.frame_id, frame.stamp_ns)
            frame.intrinsics = camera.matrix @ to_camera[:3]


def _fit_camera(points: np.ndarray, height: int) -> np.ndarray | None:
    """The 3x4 that takes an organised cloud's points to their own pixels, by least squares, in whatever axes."""
    stride = len(points) // 997 + 1
    rows = np.flatnonzero(np.isfinite(points).all(1) & points.any(1))[::stride]
    if len(rows) < 12:
        return None
    known = points[rows].astype(float)
    row, column = np.divmod(rows, len(points) // height)
    rays = known / np.linalg.norm(known, axis=1, keepdims=True)
    forward_axis = np.abs(np.median(rays, 0)).argmax()
    pixels = np.column_stack([column, row, np.ones(len(rows))])
    camera = np.linalg.lstsq(known / known[:, forward_axis, None], pixels, rcond=None)[0]
    return np.column_stack([camera.T, np.zeros(3)])
