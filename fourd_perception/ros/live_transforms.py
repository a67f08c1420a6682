"""tf2, as an `Assembler`'s lookup. It is imported only where a setting asks for poses."""

from typing import Any

import numpy as np
import tf2_ros
from rclpy.time import Time
from tf_transformations import quaternion_matrix

from ..clock import REWIND_NS
from ..io.messages import Messages
from ..io.pointcloud import stamp_ns
from ..io.poses import Link, NotYetError, PoseTree, link_of
from .outputs import make_message

AUTHORITY = "fourd_perception"


class LiveTransforms:
    """Give it each TF message after `tree` has had it."""

    def __init__(self, tree: PoseTree) -> None:
        self._tree, self._buffer, self._messages = tree, tf2_ros.Buffer(), Messages(make_message)
        self._asked: set[str] = set()  # the frames that have been looked up
        self._newest: dict[str, int] = {}
        self._static: dict[str, tuple[str, Link]] = {}  # what the buffer has, with each one's parent
        self._set_static()

    def add_transforms(self, transforms: list[Any], static: bool) -> None:
        """Building tf2's messages is slow, so links that no lookup has passed through, such as wheels, are left out."""
        if static:
            self._set_static()
            return
        followed = {link for frame in self._asked for link in self._tree.chain(frame)}
        for item in transforms:
            child, time_ns = item.child_frame_id.lstrip("/"), stamp_ns(item)
            if child in self._tree.static or (followed and child not in followed):
                continue
            if time_ns < self._newest.get(child, 0) - REWIND_NS:
                # After a rewind tf2 would ignore every pose as old. Some releases forget the static ones on clearing.
                self._buffer.clear()
                self._newest.clear()
                self._static.clear()
                self._set_static()
            self._newest[child] = time_ns
            link = link_of(item.transform.translation, item.transform.rotation)
            self._buffer.set_transform(self._stamped(item.header.frame_id, child, link, time_ns), AUTHORITY)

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

    def _stamped(self, parent: str, child: str, link: Link, time_ns: int) -> Any:
        return self._messages.make(
            "geometry_msgs/msg/TransformStamped",
            header=self._messages.header(time_ns, parent),
            child_frame_id=child,
            transform=self._messages.make(
                "geometry_msgs/msg/Transform",
                translation=self._messages.geometry("Vector3", link[0]),
                rotation=self._messages.geometry("Quaternion", link[1]),
            ),
        )
