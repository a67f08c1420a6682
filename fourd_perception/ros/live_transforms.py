"""tf2, as an `Assembler`'s lookup. It is imported only where a setting needs TF."""

from typing import Any

import numpy as np
import tf2_ros
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time
from tf_transformations import quaternion_matrix

from ..clock import REWIND_NS
from ..io.messages import Messages
from ..io.pointcloud import stamp_ns
from ..io.poses import NotYetError, PoseTree
from .outputs import make_message


class LiveTransforms(tf2_ros.Buffer):
    def __init__(self, node: Node, configured: PoseTree) -> None:
        super().__init__()
        self._configured, self._static, self._newest = set[str](), dict[str, Any](), dict[str, int]()
        geometry = Messages(make_message).geometry
        for child, (where, turn) in configured.static.items():
            link = TransformStamped(child_frame_id=child)
            link.header.frame_id = configured.parents[child]
            link.transform.translation, link.transform.rotation = (
                geometry("Vector3", where),
                geometry("Quaternion", turn),
            )
            self.set_transform_static(link, "extrinsics")
            self._configured.add(child)
        self.listener = tf2_ros.TransformListener(self, node)

    def lookup(self, target: str, source: str, time_ns: int) -> np.ndarray:
        try:  # To tf2, a time of zero means the latest.
            link = self.lookup_transform(target, source, Time(nanoseconds=max(time_ns, 1))).transform
        except tf2_ros.TransformException as error:
            raise NotYetError(f"TF has no pose of {source!r} in {target!r} at the cloud's stamp: {error}") from None
        pose = quaternion_matrix([getattr(link.rotation, axis) for axis in "xyzw"])
        pose[:3, 3] = [getattr(link.translation, axis) for axis in "xyz"]
        return pose

    def set_transform_static(self, transform: Any, authority: str) -> None:
        if transform.child_frame_id not in self._configured:
            self._static[transform.child_frame_id] = transform
            super().set_transform_static(transform, authority)

    def set_transform(self, transform: Any, authority: str) -> None:
        """After a rewind tf2 would ignore every pose as old. Some releases forget the static ones on clearing."""
        if stamp_ns(transform) < self._newest.get(transform.child_frame_id, 0) - REWIND_NS:
            self.clear()
            self._newest.clear()
            for static in self._static.values():
                super().set_transform_static(static, authority)
        self._newest[transform.child_frame_id] = stamp_ns(transform)
        if transform.child_frame_id not in self._configured:
            super().set_transform(transform, authority)
