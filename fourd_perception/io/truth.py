"""Bags that carry true point classes and motion, as `fourd simulate` writes them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.metrics import runs
from ..model.settings import IDLE
from . import pointcloud
from .bag import Bag, bag_writer, make_message
from .labels import Span, label_at, write_labels
from .messages import XYZ, Messages, pack_colours, with_points
from .recording import Frame, Recording

CLOUD_TOPIC, CLASSES_TOPIC, CAMERA_FRAME = "/camera/points", "/truth/classes", "camera_optical_frame"
LABEL_FIELD, VELOCITY_FIELDS = "true_label", ("true_vx", "true_vy", "true_vz")
LAYOUT = np.dtype([*XYZ, ("rgb", "<f4"), (LABEL_FIELD, "<u4"), *((name, "<f4") for name in VELOCITY_FIELDS)])


def write_recording(
    recording: Recording, path: Path, point_classes: dict[str, str], action_classes: list[str], storage: str = "mcap"
) -> None:
    """Write an RGB-D recording as a bag, with `labels.csv` in the bag's folder."""
    messages, stamps, actions = Messages(make_message), list[int](), []
    with bag_writer(path, storage) as write:
        for frame in recording.frames():
            if not stamps:
                write(CLASSES_TOPIC, frame.stamp_ns, messages.classes("truth", point_classes, action_classes))
            for topic, message in _camera_messages(messages, frame).items():
                write(topic, frame.stamp_ns, message)
            stamps.append(frame.stamp_ns)
            actions.append(frame.action or IDLE)
    seconds = (np.array([*stamps, 2 * stamps[-1] - stamps[-2]]) - stamps[0]) / 1e9
    rows = [(path.resolve().name, seconds[run.start], seconds[run.end], run.label) for run in runs(actions)]
    write_labels(path / "labels.csv", rows)


def true_point_classes(bag: Bag) -> tuple[str, ...]:
    if CLASSES_TOPIC not in bag.topics:
        return ()
    return next((tuple(message.point_classes) for _, message in bag.messages(CLASSES_TOPIC)), ())


def frame_of(cloud: Any, first_ns: int, spans: Sequence[Span] | None) -> Frame:
    """Raises ValueError for a malformed cloud."""
    frame = Frame(pointcloud.read_points(cloud), pointcloud.stamp_ns(cloud))
    if spans is not None:
        frame.action = label_at(spans, (frame.stamp_ns - first_ns) / 1e9)
    if pointcloud.has_field(cloud, LABEL_FIELD):
        frame.labels = pointcloud.read_field(cloud, LABEL_FIELD)
    if pointcloud.has_field(cloud, VELOCITY_FIELDS[0]):
        frame.velocity = pointcloud.read_points(cloud, VELOCITY_FIELDS)
    return frame


def bag_recording(bag: Bag, topic: str, spans: Sequence[Span] | None) -> Recording:
    def frames() -> Iterator[Frame]:
        first_ns = None
        for _, cloud in bag.messages(topic):
            first_ns = pointcloud.stamp_ns(cloud) if first_ns is None else first_ns
            try:
                frame = frame_of(cloud, first_ns, spans)
            except ValueError as error:
                frame = Frame(np.empty((0, 3)), pointcloud.stamp_ns(cloud), fault=str(error))
            frame.message = cloud
            yield frame

    return Recording(bag.name, frames, true_point_classes(bag))


def _camera_messages(messages: Messages, frame: Frame) -> dict[str, Any]:
    image, intrinsics, velocity, pose = frame.image, frame.intrinsics, frame.velocity, frame.pose
    assert image is not None and intrinsics is not None and velocity is not None and pose is not None  # noqa: PT018
    header, (height, width, _) = messages.header(frame.stamp_ns, CAMERA_FRAME), image.shape
    records = with_points(frame.points, LAYOUT)
    records["rgb"], records[LABEL_FIELD] = pack_colours(image.reshape(-1, 3)), frame.labels
    for axis, name in enumerate(VELOCITY_FIELDS):
        records[name] = velocity[:, axis]
    whole = make_message(
        "sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
    )
    odometry = messages.odometry(header, pose)
    odometry.header.frame_id = "table"
    return {
        CLOUD_TOPIC: messages.cloud(header, records, height, is_dense=False),
        "/camera/image": make_message(
            "sensor_msgs/msg/Image", header=header, height=height, width=width, encoding="rgb8", is_bigendian=0,
            step=3 * width, data=image.ravel(),
        ),
        "/camera/camera_info": make_message(
            "sensor_msgs/msg/CameraInfo", header=header, height=height, width=width, distortion_model="plumb_bob",
            d=np.zeros(5), k=intrinsics[:, :3].ravel(), r=np.eye(3).ravel(), p=intrinsics.ravel(), binning_x=0,
            binning_y=0, roi=whole,
        ),
        "/truth/odometry": odometry,
    }  # fmt: skip
