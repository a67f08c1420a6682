"""From a group of sensors' messages to one frame: points in the first sensor's frame, their times, its pose and up."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..frontend.suitability import guess_axes, sparse_returns
from ..ops.box import Box, parse_placed_box
from ..ops.cloud import MIN_POINTS, axes_rotation
from ..types import Frame
from . import images, pointcloud, registered
from .frame_names import is_fixed, is_optical
from .gravity import Gravity, Posed, Up
from .input_settings import InputSettings
from .poses import NotYetError, OdometryPoses, PoseTree, read_extrinsics

NEAREST_RETURN = 0.05  # metres; some drivers put missing returns at or near the origin


class _Part(NamedTuple):
    """One message's points."""

    points: np.ndarray
    times: np.ndarray | None
    height: int
    frame: str
    stamp_ns: int
    from_depth: bool


class CloudMerger:
    """Makes frames from groups of clouds and depth images, for bags and the node alike.

    Keep `infos`, `tree` and `odometry` up to date as CameraInfo, TF and Odometry arrive. Where a setting asks for
    poses, the node replaces `lookup` with tf2's.
    """

    def __init__(self, settings: InputSettings, tree: PoseTree | None = None) -> None:
        self.settings, self.odometry = settings, OdometryPoses()
        if tree is None:
            tree = read_extrinsics(Path(settings.extrinsics).expanduser()) if settings.extrinsics else PoseTree()
        self.tree = tree
        self.lookup: Callable[[str, str, int], np.ndarray] = self.tree.lookup
        self.topics: list[str] = []  # in the order of a group; an image's tells whether it is rectified
        self.infos: dict[int, Any] = {}  # by the depth image's place in a group
        self.notes: list[str] = []  # what is wrong with the last frame, though it could be used
        self.up: Up | None = None  # of the last frame, in the axes of TF
        self._gravity = Gravity(self.tree)
        self._box = parse_placed_box(settings.body_box, "body_box") if settings.body_box else None
        self._sensors: dict[str, tuple[int, str]] = {}  # for each fixed frame, with the tree's revision when chosen
        self._axis_fixes: dict[str, np.ndarray] = {}  # by frame; see `_axis_fix`
        self._main_frame: str | None = None  # of the first sensor's messages
        self._first_sensor_points: np.ndarray | None = None  # a subsample, which outlasts a silence of that sensor
        self._group: list[Any] = []  # the last one that was read
        self._parts: list[_Part] = []

    def merge(self, group: list[Any]) -> Frame:
        """One frame from a group that has a message, or None, for each topic.

        Raises ValueError if the group cannot be used. That is a NotYetError if a pose or a CameraInfo may still come.
        """
        if group is not self._group:  # It is read once, however often it is tried while its pose is late.
            self._parts = [self._read(index, message) for index, message in enumerate(group) if message is not None]
            self._group = group
        parts = self._parts
        first, stamp = parts[0], parts[0].stamp_ns

        # Choose the frame that the points are to be in: the cloud's own, unless the cloud is registered.
        header = self._header(group)
        cloud_frame = header.frame_id.lstrip("/")
        frame = self._sensor_frame(cloud_frame, first)
        if frame != cloud_frame:
            header.frame_id = frame

        # Look up the sensor's pose, up, and where each sensor is from the first.
        posed = self._posed(frame, cloud_frame, stamp)
        self.up = self._gravity.up(frame, stamp, posed)
        for part in parts:
            self._judge_axes(part, self.up if part.frame == frame else None)
        transforms = [self._transform(frame, part.frame, stamp, posed) for part in parts]
        merged = Frame(first.points, stamp, header=header, body_box=self._body_box(frame, stamp))
        if self.settings.fixed_sensor:
            merged.pose = np.eye(4)
        elif posed:
            merged.pose = posed.pose @ self._axis_fix(frame)
        if self.up:
            merged.up = self.up.direction @ self._axis_fix(frame)[:3, :3]

        # Bring the points into that frame. A single cloud that is in it already is not copied.
        if group[0] is not None and len(group) > 1:
            self._first_sensor_points = registered.moved(sparse_returns(first.points), transforms[0])
        if len(parts) == 1 and first.frame == cloud_frame:
            merged.times, merged.height = first.times, first.height
            if frame != cloud_frame:
                merged.points = registered.put_back(first.points, transforms[0])
        else:
            merged.points, merged.times = _merged(parts, transforms, stamp)
            merged.first_sensor_points = self._first_sensor_points
        self.notes = [_no_sensor_note(frame)] if is_fixed(frame) and not self.settings.sensor_frame else []
        return merged

    def _header(self, group: list[Any]) -> Any:
        """A copy of the first message's header. While the first sensor is silent, the stream stays in its frame."""
        header = copy.copy(next(message for message in group if message is not None).header)
        if group[0] is not None:
            self._main_frame = header.frame_id
        elif self._main_frame is not None:
            header.frame_id = self._main_frame
        return header

    def _read(self, index: int, message: Any) -> _Part:
        frame, stamp = message.header.frame_id.lstrip("/"), pointcloud.stamp_ns(message)
        if hasattr(message, "point_step"):
            points = pointcloud.read_points(message)
            if message.is_bigendian:
                pointcloud.check_byte_order(points)
            # Registering a cloud has taken the sensor's motion out of it already.
            times = pointcloud.read_times(message) if self.settings.deskew and not is_fixed(frame) else None
            return _Part(points, times, message.height, frame, stamp, from_depth=False)
        depth = images.read_depth(message)
        if index not in self.infos:
            raise NotYetError("no CameraInfo has come for the depth image; set camera_info to its topic")
        points = images.depth_points(depth, self.infos[index], self.topics[index] if self.topics else "")
        return _Part(points, None, len(depth), frame, stamp, from_depth=True)

    def _sensor_frame(self, cloud_frame: str, part: _Part) -> str:
        """The frame that the points are to be in."""
        if self.settings.sensor_frame:
            return self.settings.sensor_frame.lstrip("/")
        if not is_fixed(cloud_frame) or part.from_depth:
            return cloud_frame
        revision, sensor = self._sensors.get(cloud_frame, (-1, cloud_frame))
        is_stale = revision != self.tree.revision and part.frame == cloud_frame
        if is_stale and len(subsample := sparse_returns(part.points)):
            likely = registered.likely_sensors(self.tree, cloud_frame, subsample, part.stamp_ns)
            if likely and sensor not in likely:
                sensor = likely[0]
            self._sensors[cloud_frame] = self.tree.revision, sensor
        if sensor == cloud_frame and self.odometry.frames and self.odometry.frames[0] == cloud_frame:
            return self.odometry.frames[1] or sensor
        return sensor

    def _posed(self, frame: str, cloud_frame: str, stamp: int) -> Posed | None:
        """The sensor's pose, if it is asked for or the cloud is registered."""
        settings = self.settings
        if settings.odometry_topic:
            if not self.odometry.frames:
                raise NotYetError(f"no pose has come on {settings.odometry_topic}")
            fixed, child = self.odometry.frames
            return Posed(fixed, self.odometry.lookup(fixed, child, stamp) @ self._between(child or frame, frame, stamp))
        fixed = settings.fixed_frame.lstrip("/")
        if not fixed and frame != cloud_frame and is_fixed(cloud_frame):
            fixed = next(filter(is_fixed, self.tree.chain(frame)), cloud_frame)  # odom rather than map, which jumps
        return Posed(fixed, self._between(fixed, frame, stamp)) if fixed else None

    def _judge_axes(self, part: _Part, up: Up | None) -> None:
        """Find out, once for each frame, whether its points are in other axes than its name says, as Gazebo's are."""
        if part.frame in self._axis_fixes:
            return
        if part.from_depth:
            if up and not is_optical(part.frame):
                # If the frame had optical axes, this up would mean a camera that looks at the sky or lies on its
                # side. It is far likelier that the image names the camera's body frame.
                in_body_frame = up.direction[2] > 0.1 and abs(up.direction[1]) < 0.1
                self._axis_fixes[part.frame] = _change_of_axes("optical", "body" if in_body_frame else "optical")
        elif is_optical(part.frame) and len(subsample := sparse_returns(part.points)) >= MIN_POINTS:
            x_forward = guess_axes(subsample) == "body" and (subsample[:, 0] > 0).all()
            self._axis_fixes[part.frame] = _change_of_axes("body" if x_forward else "optical", "optical")

    def _axis_fix(self, frame: str) -> np.ndarray:
        """The 4x4 from the axes of a sensor's points to those of its frame in TF."""
        return self._axis_fixes.get(frame, np.eye(4))

    def _transform(self, frame: str, source: str, stamp: int, posed: Posed | None) -> np.ndarray:
        """The 4x4 that takes the points of `source` to the frame and the axes of those of `frame`."""
        if posed and posed.fixed_frame == source != frame:
            between = np.linalg.inv(posed.pose)
        else:
            between = self._between(frame, source, stamp)
        return self._axis_fix(frame).T @ between @ self._axis_fix(source)

    def _body_box(self, frame: str, stamp: int) -> Box | None:
        if not self._box:
            return None
        box, box_frame = self._box
        if not box_frame:
            return box
        try:
            return box._replace(
                from_sensor=self.tree.lookup(box_frame, frame, stamp, exact=False) @ self._axis_fix(frame)
            )
        except NotYetError as error:
            raise NotYetError(f"body_box cannot be placed: {error}") from None

    def _between(self, target: str, source: str, stamp: int) -> np.ndarray:
        return np.eye(4) if target == source else self.lookup(target, source, stamp)


def _no_sensor_note(frame: str) -> str:
    """The fault of a registered cloud whose sensor is unknown, and after a semicolon its fix."""
    return (
        f"the cloud is in the fixed frame {frame!r} and TF places no sensor there, so it is taken as seen from that "
        "frame's origin; send the sensor's own cloud, or TF or an odometry_topic with the sensor's pose"
    )


def restamp(message: Any, time_ns: int) -> None:
    """Change a message's stamp in place."""
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(time_ns, 10**9)


def _merged(parts: list[_Part], transforms: list[np.ndarray], stamp: int) -> tuple[np.ndarray, np.ndarray]:
    """All of the points in one frame, and their seconds from the stamp."""
    clouds, offsets = [], []
    for part, transform in zip(parts, transforms, strict=True):
        if is_fixed(part.frame):
            clouds.append(registered.put_back(part.points, transform))
            offsets.append(np.zeros(len(part.points)))
            continue
        clouds.append(registered.moved(part.points, transform))
        with np.errstate(invalid="ignore", over="ignore"):
            points = part.points.astype(np.float32, copy=False)
            clouds[-1][~(np.einsum("ij,ij->i", points, points) > NEAREST_RETURN**2)] = np.nan
        later = (part.stamp_ns - stamp) / 1e9
        offsets.append(np.full(len(points), later) if part.times is None else (part.times + later).clip(-1, 1))
    return np.concatenate(clouds), np.concatenate(offsets)


def _change_of_axes(source_axes: str, target_axes: str) -> np.ndarray:
    change = np.eye(4)
    change[:3, :3] = axes_rotation(source_axes, target_axes)
    return change
