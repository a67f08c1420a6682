"""Writing simulated recordings as bags, with their true point classes and motion."""

from pathlib import Path
from typing import Any

import numpy as np

from ..io.bag.reader import make_message
from ..io.bag.writer import bag_writer
from ..io.messages import XYZ, Messages, pack_colours, with_points
from ..labels.label_file import write_labels
from ..labels.labelled_bags import ACTIONS_FILE, CLASSES_TOPIC, LABEL_FIELD, VELOCITY_FIELDS
from ..labels.runs import runs
from ..types import IDLE, Frame, Recording

LIDAR_TOPIC, LIDAR_FRAME = "/lidar/points", "lidar"
CLOUD_TOPIC, CAMERA_FRAME = "/camera/points", "camera_optical_frame"
LAYOUT = np.dtype([*XYZ, ("rgb", "<f4"), (LABEL_FIELD, "<u4"), *((name, "<f4") for name in VELOCITY_FIELDS)])


def write_recording(
    recording: Recording, path: Path, point_classes: dict[str, str], action_classes: list[str], storage: str = "mcap"
) -> None:
    """Write a simulated recording as a new bag. Any actions go to `labels.csv` in the bag's folder."""
    messages = Messages(make_message)
    stamps: list[int] = []
    actions: list[str] = []
    onsets: list[bool] = []
    with bag_writer(path, storage) as write:
        for frame in recording.frames():
            if not stamps:
                write(CLASSES_TOPIC, frame.stamp_ns, messages.classes("truth", point_classes, action_classes))
            for topic, message in _sensor_messages(messages, frame).items():
                write(topic, frame.stamp_ns, message)
            stamps.append(frame.stamp_ns)
            actions.append(frame.action or IDLE)
            onsets.append(frame.onset)
    if not action_classes:
        return
    end_ns = stamps[-1] + (stamps[-1] - stamps[-2])
    seconds = (np.array([*stamps, end_ns]) - stamps[0]) / 1e9
    rows = [(path.resolve().name, seconds[run.start], seconds[run.end], run.label) for run in runs(actions, onsets)]
    write_labels(path / ACTIONS_FILE, rows)


def _sensor_messages(messages: Messages, frame: Frame) -> dict[str, Any]:
    assert frame.velocity is not None and frame.pose is not None  # noqa: PT018
    header = messages.header(frame.stamp_ns, LIDAR_FRAME if frame.image is None else CAMERA_FRAME)
    records = with_points(frame.points, LAYOUT)
    records[LABEL_FIELD] = frame.labels
    for axis, name in enumerate(VELOCITY_FIELDS):
        records[name] = frame.velocity[:, axis]
    odometry = messages.odometry(header, frame.pose)
    odometry.header.frame_id = "street" if frame.image is None else "table"
    if frame.image is None:
        return {LIDAR_TOPIC: messages.cloud(header, records, is_dense=False), "/truth/odometry": odometry}
    records["rgb"] = pack_colours(frame.image.reshape(-1, 3))
    return {
        CLOUD_TOPIC: messages.cloud(header, records, len(frame.image), is_dense=False),
        "/camera/image": messages.image(header, frame.image, "rgb8"),
        "/camera/camera_info": messages.camera_info(header, frame.intrinsics, frame.image.shape),
        "/truth/odometry": odometry,
    }
