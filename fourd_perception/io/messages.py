"""Our outputs as messages. The node and `fourd replay` build the same ones, from rclpy's classes or rosbags'."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import boolean, float32, int32, uint32
from PIL.ImageColor import getrgb
from scipy.spatial.transform import Rotation

from ..ops.cloud import checked_points
from ..ops.jit import for_any_layout
from ..types import Frame
from .pointcloud import DATATYPES

if TYPE_CHECKING:
    from ..config import ModelConfig
    from ..result import Result
    from ..types import Segment

XYZ = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]
LABELLED = np.dtype([*XYZ, ("rgb", "<f4"), ("label", "<u4"), ("confidence", "<f4"), ("moving", "u1")], align=True)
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
    """`make("package/msg/Type", **fields)` builds a message, and takes NumPy arrays for sequences."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make

    def time(self, stamp_ns: int) -> Any:
        return self.make("builtin_interfaces/msg/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)

    def header(self, stamp_ns: int, frame: str) -> Any:
        return self.make("std_msgs/msg/Header", stamp=self.time(stamp_ns), frame_id=frame)

    def cloud(self, header: Any, records: np.ndarray, height: int = 1, is_dense: bool = True) -> Any:
        fields = [
            self.make("sensor_msgs/msg/PointField", name=name, offset=at, datatype=_DATATYPE_CODES[kind], count=1)
            for name, (kind, at, *_) in (records.dtype.fields or {}).items()
        ]
        width = len(records) // height
        return self.make(
            "sensor_msgs/msg/PointCloud2", header=header, height=height, width=width, fields=fields, is_bigendian=False,
            point_step=records.itemsize, row_step=width * records.itemsize, data=records.view("u1"), is_dense=is_dense,
        )  # fmt: skip

    def image(self, header: Any, pixels: np.ndarray, encoding: str) -> Any:
        return self.make(
            "sensor_msgs/msg/Image", header=header, height=len(pixels), width=pixels.shape[1], encoding=encoding,
            is_bigendian=0, step=pixels[0].nbytes, data=pixels.ravel().view("u1"),
        )  # fmt: skip

    def camera_info(self, header: Any, projection: Any, shape: tuple[int, ...]) -> Any:
        whole = self.make(
            "sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
        )
        return self.make(
            "sensor_msgs/msg/CameraInfo", header=header, height=shape[0], width=shape[1], distortion_model="plumb_bob",
            d=np.zeros(5), k=projection[:, :3].ravel(), r=np.eye(3).ravel(), p=projection.ravel(), binning_x=0,
            binning_y=0, roi=whole,
        )  # fmt: skip

    def geometry(self, kind: str, values: Any) -> Any:
        return self.make(f"geometry_msgs/msg/{kind}", **dict(zip("xyzw", map(float, values), strict=False)))

    def odometry(self, header: Any, pose: np.ndarray, covariance: np.ndarray | None = None) -> Any:
        """Only the pose is estimated. The twist's huge variance tells a filter to leave it out."""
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
        colours = [
            self.make("std_msgs/msg/ColorRGBA", r=red / 255, g=green / 255, b=blue / 255, a=1.0)
            for red, green, blue, *_ in map(getrgb, point_classes.values())
        ]
        return self.make(
            "fourd_msgs/msg/ClassList",
            model=model, point_classes=list(point_classes), point_colors=colours, action_classes=action_classes,
        )  # fmt: skip


class ResultMessages(Messages):
    """One model's results as messages. Each segment takes the next of `segment_ids`, which by default count from 0."""

    def __init__(
        self, make: Callable[..., Any], config: "ModelConfig", segment_ids: Iterator[int] | None = None
    ) -> None:
        super().__init__(make)
        self._segment_ids = segment_ids or itertools.count()
        self.config = config
        _label_filler()  # It compiles now, and not on the first frame.
        self._palette = pack_colours(np.array([getrgb(colour) for colour in config.point_classes.values()]))

    def model_classes(self) -> Any:
        return self.classes(self.config.name, self.config.point_classes, self.config.action_classes)

    def labelled_cloud(self, frame: Frame, result: "Result") -> Any:
        records, points = np.empty(len(frame.points), LABELLED), checked_points(frame.points)
        words = records.view("<u4").reshape(len(records), -1)
        _label_filler()(points, self._palette.view("<u4"), result.labels, result.confidence, result.moving, words)
        return self.cloud(frame.header, records, frame.height, is_dense=bool(result.valid.all()))

    def static_cloud(self, frame: Frame, result: "Result") -> Any:
        return self.cloud(frame.header, with_points(frame.points[result.valid & ~result.moving], np.dtype(XYZ)))

    def action(self, header: Any, result: "Result") -> Any:
        scores, classes = np.asarray(result.action_scores), self.config.action_classes
        return self.make(
            "fourd_msgs/msg/ActionState", header=header, stream_id=result.stream_id, label=result.action,
            class_id=classes.index(result.action or ""), confidence=float(scores.max()), scores=scores,
        )  # fmt: skip

    def segment(self, header: Any, segment: "Segment") -> Any:
        number = next(self._segment_ids)
        return self.make(
            "fourd_msgs/msg/ActionSegment", header=header, stream_id=segment.stream_id, id=number, label=segment.label,
            class_id=self.config.action_classes.index(segment.label), start=self.time(segment.start_ns),
            end=self.time(segment.end_ns), confidence=segment.confidence, interrupted=segment.interrupted,
        )  # fmt: skip


@functools.cache
def _label_filler() -> Callable[..., None]:
    return for_any_layout(_fill_labels, uint32[::1], int32[::1], float32[::1], boolean[::1], uint32[:, ::1])


def _fill_labels(
    points: np.ndarray,
    palette: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    moving: np.ndarray,
    words: np.ndarray,
) -> None:
    """LABELLED in one pass, where NumPy would take eight."""
    for row in range(len(points)):
        for axis in range(3):
            words[row, axis] = np.float32(points[row, axis]).view(np.uint32)
        words[row, 3], words[row, 4] = palette[labels[row]], labels[row]
        words[row, 5], words[row, 6] = np.float32(confidence[row]).view(np.uint32), moving[row]
