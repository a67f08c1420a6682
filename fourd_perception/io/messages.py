"""Arrays to ROS messages. The same code builds rclpy's, for the nodes, and those of `rosbags`, for bags."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL.ImageColor import getrgb
from scipy.spatial.transform import Rotation

from .pointcloud import DATATYPES

XYZ = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]
ODOMETRY_FRAME = "fourd_odom"
_DATATYPE_CODES = {np.dtype(kind): code for code, kind in DATATYPES.items()}


def pack_colours(colours: np.ndarray) -> np.ndarray:
    """(N, 3) bytes -> the bits 0x00RRGGBB, typed as the float that ROS and PCL expect."""
    return (colours.astype("<u4") @ np.array([1 << 16, 1 << 8, 1], "<u4")).view("<f4")


def with_points(points: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A record array that starts with these points as x, y and z."""
    records = np.zeros(len(points), dtype)
    for axis, name in enumerate("xyz"):
        records[name] = points[:, axis]
    return records


class Messages:
    """Builds messages with `make("package/msg/Type", **fields)`, which must take arrays for sequences."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make
        self._fields = functools.cache(self._make_fields)  # rclpy is slow to build them, and never changes them.

    def time(self, stamp_ns: int) -> Any:
        """A Time."""
        return self.make("builtin_interfaces/msg/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)

    def header(self, stamp_ns: int, frame: str) -> Any:
        """A Header."""
        return self.make("std_msgs/msg/Header", stamp=self.time(stamp_ns), frame_id=frame)

    def cloud(self, header: Any, records: np.ndarray, height: int = 1, is_dense: bool = True) -> Any:
        """A PointCloud2 with a field for each of the record array's."""
        return self.cloud_of_bytes(header, records.dtype, records.view("u1"), height, is_dense)

    def cloud_of_bytes(self, header: Any, layout: np.dtype, data: Any, height: int = 1, is_dense: bool = True) -> Any:
        """A PointCloud2 whose `data` holds records of this layout. If that is an `array.array`, it is not copied."""
        width = len(data) // layout.itemsize // height
        return self.make(
            "sensor_msgs/msg/PointCloud2", header=header, height=height, width=width, fields=[*self._fields(layout)],
            is_bigendian=False, point_step=layout.itemsize, row_step=width * layout.itemsize, data=data,
            is_dense=is_dense,
        )  # fmt: skip

    def image(self, header: Any, pixels: np.ndarray, encoding: str) -> Any:
        """An Image of (H, W) or (H, W, channels) pixels."""
        return self.make(
            "sensor_msgs/msg/Image", header=header, height=len(pixels), width=pixels.shape[1], encoding=encoding,
            is_bigendian=0, step=pixels[0].nbytes, data=pixels.ravel().view("u1"),
        )  # fmt: skip

    def camera_info(self, header: Any, projection: Any, shape: tuple[int, ...]) -> Any:
        """The CameraInfo of a camera with this 3x4 projection and no distortion."""
        whole = self.make(
            "sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
        )
        return self.make(
            "sensor_msgs/msg/CameraInfo", header=header, height=shape[0], width=shape[1], distortion_model="plumb_bob",
            d=np.zeros(5), k=projection[:, :3].ravel(), r=np.eye(3).ravel(), p=projection.ravel(), binning_x=0,
            binning_y=0, roi=whole,
        )  # fmt: skip

    def geometry(self, kind: str, values: Any) -> Any:
        """A Point, a Vector3 or a Quaternion, from x, y, z and perhaps w."""
        return self.make(f"geometry_msgs/msg/{kind}", **dict(zip("xyzw", map(float, values), strict=False)))

    def odometry(self, header: Any, pose: np.ndarray, covariance: np.ndarray | None = None) -> Any:
        """An Odometry with this 4x4 pose. It has no twist, whose huge variance tells a filter to leave it out."""
        make, still = self.make, self.geometry("Vector3", (0, 0, 0))
        turn = self.geometry("Quaternion", Rotation.from_matrix(pose[:3, :3]).as_quat())
        where = make("geometry_msgs/msg/Pose", position=self.geometry("Point", pose[:3, 3]), orientation=turn)
        spread = np.zeros(36) if covariance is None else covariance.flatten()
        twist = make("geometry_msgs/msg/Twist", linear=still, angular=still)
        return make(
            "nav_msgs/msg/Odometry",
            header=make("std_msgs/msg/Header", stamp=header.stamp, frame_id=ODOMETRY_FRAME),
            child_frame_id=header.frame_id,
            pose=make("geometry_msgs/msg/PoseWithCovariance", pose=where, covariance=spread),
            twist=make("geometry_msgs/msg/TwistWithCovariance", twist=twist, covariance=1e6 * np.eye(6).ravel()),
        )

    def classes(self, model: str, point_classes: dict[str, str], action_classes: list[str]) -> Any:
        """A ClassList. `point_classes` maps each name to its colour."""
        colours = [
            self.make("std_msgs/msg/ColorRGBA", r=red / 255, g=green / 255, b=blue / 255, a=1.0)
            for red, green, blue, *_ in map(getrgb, point_classes.values())
        ]
        return self.make(
            "fourd_msgs/msg/ClassList",
            model=model, point_classes=list(point_classes), point_colors=colours, action_classes=action_classes,
        )  # fmt: skip

    def _make_fields(self, layout: np.dtype) -> list[Any]:
        return [
            self.make("sensor_msgs/msg/PointField", name=name, offset=offset, datatype=_DATATYPE_CODES[kind], count=1)
            for name, (kind, offset, *_) in (layout.fields or {}).items()
        ]
