import json
import os

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_perception.cli import main
from fourd_perception.io.bag.reader import Bag, make_message
from fourd_perception.io.bag.writer import bag_writer
from fourd_perception.io.messages import XYZ, Messages, with_points

# Network settings, for the fixture `untrained`.
VARIANTS = [
    {},
    {"memory": (), "traces": 0, "window": 5},
    {"backbone": "pptr", "memory": ("motion",), "window": 35, "layers": 2},
    {"backbone": "ptv2", "sampling": "change"},
]
SCAN = {"backbone": "scan", "sampling": "voxels", "candidates": 512, "samples": 512, "width": 48, "kept_frames": 6}
slow = pytest.mark.skipif("FOURD_SLOW" not in os.environ, reason="it compiles for minutes: set FOURD_SLOW=1")


def fourd(*arguments):
    return main([str(argument) for argument in arguments])


def scores(folder):
    return json.loads((folder / "metrics.json").read_text())


def messages(bag, topic):
    return [message for _, message in Bag(bag).messages(topic)]


def write_bag(path, records, storage="mcap"):
    """Each record is a topic, the time at which it was recorded, and a message."""
    with bag_writer(path, storage) as write:
        for record in sorted(records, key=lambda record: record[1]):
            write(*record)
    return path


class Sensors(Messages):
    """What drivers send, as rosbags' messages or, given its `make_message`, as rclpy's."""

    def points(self, points, stamp_ns, frame="camera"):
        return self.cloud(self.header(stamp_ns, frame), with_points(points, np.dtype(XYZ)))

    def depth(self, frame, encoding="32FC1"):
        metres = frame.points[:, 2].reshape(frame.image.shape[:2])
        pixels = metres.copy() if encoding == "32FC1" else np.rint(np.nan_to_num(metres) * 1000).astype("u2")
        return self.image(self.header(frame.stamp_ns, "camera"), pixels, encoding)

    def info(self, frame):
        return self.camera_info(self.header(frame.stamp_ns, "camera"), frame.intrinsics, frame.image.shape)

    def tf(self, parent, child, pose, stamp_ns=0):
        turn = self.geometry("Quaternion", Rotation.from_matrix(pose[:3, :3]).as_quat())
        link = self.make(
            "geometry_msgs/msg/Transform", translation=self.geometry("Vector3", pose[:3, 3]), rotation=turn
        )
        header = self.header(stamp_ns, parent)
        stamped = self.make("geometry_msgs/msg/TransformStamped", header=header, child_frame_id=child, transform=link)
        return self.make("tf2_msgs/msg/TFMessage", transforms=[stamped])


SENSORS = Sensors(make_message)


def posed(x=0, y=0, z=0, rpy=(0, 0, 0)):
    """A 4x4, with its angles in degrees."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", rpy, degrees=True).as_matrix()
    pose[:3, 3] = x, y, z
    return pose


def in_frame(pose, points):
    """Points of the parent frame, seen from the child that has this pose."""
    return ((points - pose[:3, 3]) @ pose[:3, :3]).astype(np.float32)
