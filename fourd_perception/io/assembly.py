"""From a group of sensors' messages to one frame: points in the first sensor's frame, their times, and its pose."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.suitability import glance
from . import images, pointcloud
from .input_settings import InputSettings
from .poses import NotYetError, OdometryTrack, PoseTree, read_extrinsics
from .recording import Frame

NEAREST_RETURN = 0.05  # metres; some drivers put missing returns at or near the origin


class Assembler:
    """Give it CameraInfo, TF and Odometry as they come. The node replaces `lookup` with tf2's."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings, self.odometry = settings, OdometryTrack()
        self.tree = read_extrinsics(Path(settings.extrinsics).expanduser()) if settings.extrinsics else PoseTree()
        self.lookup: Callable[[str, str, int], np.ndarray] = self.tree.lookup
        self.infos: dict[int, Any] = {}  # by the depth image's place in a group
        self._main_frame: str | None = None
        self._lead: np.ndarray | None = None

    def assemble(self, group: list[Any]) -> Frame:
        """Raises ValueError, which is a NotYetError if waiting may help."""
        present = [(index, message) for index, message in enumerate(group) if message is not None]
        index, first = present[0]
        header, stamp = copy.copy(first.header), pointcloud.stamp_ns(first)
        if index == 0:
            self._main_frame = header.frame_id
        elif self._main_frame is not None:  # The first sensor is silent, but the stream stays in its frame.
            header.frame_id = self._main_frame
        pose = self._pose(header.frame_id, stamp)
        placings = [self._between(header.frame_id, m.header.frame_id, stamp) for _, m in present]
        parts = [self._read(*item) for item in present]
        if index == 0 and len(group) > 1:
            self._lead = glance(parts[0][0])
        if len(parts) == 1 and header.frame_id == first.header.frame_id:
            (points, times, height), *_ = parts
            return Frame(points, stamp, pose, times=times, header=header, height=height)

        clouds, offsets = [], []
        for (_, message), (points, times, _), placing in zip(present, parts, placings, strict=True):
            with np.errstate(invalid="ignore", over="ignore"):
                points = points.astype(np.float32)
                points[~(np.einsum("ij,ij->i", points, points) > NEAREST_RETURN**2)] = np.nan
                clouds.append(points @ placing[:3, :3].T.astype(np.float32) + placing[:3, 3].astype(np.float32))
            later = (pointcloud.stamp_ns(message) - stamp) / 1e9
            offsets.append(np.full(len(points), later) if times is None else (times + later).clip(-1, 1))
        return Frame(np.concatenate(clouds), stamp, pose, times=np.concatenate(offsets), lead=self._lead, header=header)

    def _read(self, index: int, message: Any) -> tuple[np.ndarray, np.ndarray | None, int]:
        if hasattr(message, "point_step"):
            points = pointcloud.read_points(message)
            if message.is_bigendian:
                pointcloud.check_byte_order(points)
            return points, pointcloud.read_times(message) if self.settings.deskew else None, message.height
        depth = images.read_depth(message)
        if index not in self.infos:
            raise NotYetError("no CameraInfo has come for the depth image; set camera_info to its topic")
        return images.back_project(depth, images.read_intrinsics(self.infos[index], depth.shape)), None, len(depth)

    def _pose(self, frame: str, stamp: int) -> np.ndarray | None:
        settings = self.settings
        if settings.fixed_frame:
            return self._between(settings.fixed_frame, frame, stamp)
        if not settings.odometry_topic:
            return np.eye(4) if settings.fixed_sensor else None
        if not (frames := self.odometry.frames):
            raise NotYetError(f"no pose has come on {settings.odometry_topic}")
        return self.odometry.lookup(*frames, stamp) @ self._between(frames[1] or frame, frame, stamp)

    def _between(self, target: str, source: str, stamp: int) -> np.ndarray:
        target, source = target.lstrip("/"), source.lstrip("/")
        return np.eye(4) if target == source else self.lookup(target, source, stamp)


def restamp(message: Any, time_ns: int) -> None:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(time_ns, 10**9)
