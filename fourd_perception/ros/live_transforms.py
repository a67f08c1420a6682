"""tf2, as a `CloudMerger`'s lookup. It is imported only where a setting asks for poses."""

import numpy as np
import tf2_ros
from geometry_msgs.msg import TransformStamped
from rclpy.time import Time
from tf_transformations import quaternion_matrix

from ..clock import REWIND_NS
from ..io.poses import NotYetError, PoseTree
from ..io.tf_message import Link, Transform

AUTHORITY = "fourd_perception"


class LiveTransforms:
    """A tf2 buffer that starts afresh when the stamps rewind. Give it each TF message after `tree` has had it."""

    def __init__(self, tree: PoseTree) -> None:
        self._tree, self._buffer = tree, tf2_ros.Buffer()
        self._message = TransformStamped()  # tf2 copies it, and filling one is much quicker than making one.
        self._asked: set[str] = set()  # the frames that have been looked up
        self._newest: dict[str, int] = {}
        self._static: dict[str, tuple[str, Link]] = {}  # what the buffer has, with each one's parent
        self._set_static()

    def add_transforms(self, transforms: list[Transform], static: bool) -> None:
        """Take one TF message. After the first lookup, links that no lookup uses, such as wheels, are skipped."""
        if static:
            self._set_static()
            return
        followed = {link for frame in self._asked for link in self._tree.chain(frame)}
        for parent, name, link, time_ns in transforms:
            child = name.lstrip("/")
            if child in self._tree.static or (followed and child not in followed):
                continue
            if time_ns < self._newest.get(child, 0) - REWIND_NS:
                # After a rewind tf2 would ignore every pose as old. Some releases forget the static ones on clearing.
                self._buffer.clear()
                self._newest.clear()
                self._static.clear()
                self._set_static()
            self._newest[child] = time_ns
            self._buffer.set_transform(self._stamped(parent, child, link, time_ns), AUTHORITY)

    def lookup(self, target: str, source: str, time_ns: int) -> np.ndarray:
        """The 4x4 that takes points from `source` into `target` at that time."""
        self._asked |= {target, source}
        try:  # To tf2, a time of zero means the latest.
            link = self._buffer.lookup_transform(target, source, Time(nanoseconds=max(time_ns, 1))).transform
        except tf2_ros.TransformException as error:
            raise NotYetError(f"TF has no pose of {source!r} in {target!r} at the cloud's stamp: {error}") from None
        pose = quaternion_matrix([getattr(link.rotation, axis) for axis in "xyzw"])
        pose[:3, 3] = [getattr(link.translation, axis) for axis in "xyz"]
        return pose

    def _set_static(self) -> None:
        for child, link in self._tree.static.items():
            if self._static.get(child) != (self._tree.parents[child], link):
                self._static[child] = self._tree.parents[child], link
                self._buffer.set_transform_static(self._stamped(self._tree.parents[child], child, link, 0), AUTHORITY)

    def _stamped(self, parent: str, child: str, link: Link, time_ns: int) -> TransformStamped:
        message = self._message
        message.header.frame_id = parent
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(time_ns, 10**9)
        message.child_frame_id = child
        for part, values in zip((message.transform.translation, message.transform.rotation), link, strict=True):
            for axis, value in zip("xyzw", values, strict=False):
                setattr(part, axis, float(value))
        return message
