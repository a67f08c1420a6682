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
from .poses import NotYetError, OdometryTrack, PoseTree, read_extrinsics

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
    """Give it CameraInfo, TF and Odometry as they come. Where poses are asked for, the node's `lookup` is tf2's."""

    def __init__(self, settings: InputSettings, tree: PoseTree | None = None) -> None:
        self.settings, self.odometry = settings, OdometryTrack()
        if tree is None:
            tree = read_extrinsics(Path(settings.extrinsics).expanduser()) if settings.extrinsics else PoseTree()
        self.tree = tree
        self.lookup: Callable[[str, str, int], np.ndarray] = self.tree.lookup
        self.topics: list[str] = []  # in the order of a group; an image's tells whether it is rectified
        self.infos: dict[int, Any] = {}  # by the depth image's place in a group
        self.notes: list[str] = []  # what is wrong with the last frame, though it could be assembled
        self.up: Up | None = None  # of the last frame, in the axes of TF
        self._gravity = Gravity(self.tree)
        self._box = parse_placed_box(settings.body_box, "body_box") if settings.body_box else None
        self._sensors: dict[str, tuple[int, str]] = {}  # for each fixed frame, with the tree's revision when chosen
        self._turns: dict[str, np.ndarray] = {}
        self._main_frame: str | None = None  # of the first sensor's messages
        self._lead: np.ndarray | None = None
        self._group: list[Any] = []
        self._parts: list[_Part] = []

    def assemble(self, group: list[Any]) -> Frame:
        """Raises ValueError, which is a NotYetError if waiting may help."""
        if group is not self._group:  # It is read once, however often it is tried while its pose is late.
            self._parts = [self._read(index, message) for index, message in enumerate(group) if message is not None]
            self._group = group
        parts = self._parts
        first, stamp = parts[0], parts[0].stamp_ns
        header = copy.copy(next(message for message in group if message is not None).header)
        if group[0] is not None:
            self._main_frame = header.frame_id
        elif self._main_frame is not None:  # The first sensor is silent, but the stream stays in its frame.
            header.frame_id = self._main_frame
        cloud_frame = header.frame_id.lstrip("/")
        frame = self._sensor_frame(cloud_frame, first)
        if frame != cloud_frame:
            header.frame_id = frame
        posed = self._posed(frame, cloud_frame, stamp)
        self.up = self._gravity.up(frame, stamp, posed)
        for part in parts:
            self._settle_axes(part, self.up if part.frame == frame else None)
        placings = [self._placing(frame, part.frame, stamp, posed) for part in parts]

        turn = self._turn(frame)
        assembled = Frame(first.points, stamp, header=header, body_box=self._body_box(frame, stamp))
        if self.settings.fixed_sensor:
            assembled.pose = np.eye(4)
        elif posed:
            assembled.pose = posed.pose @ turn
        if self.up:
            assembled.up = self.up.direction @ turn[:3, :3]
        if group[0] is not None and len(group) > 1:
            self._lead = registered.moved(sparse_returns(first.points), placings[0])
        if len(parts) == 1 and first.frame == cloud_frame:
            assembled.times, assembled.height = first.times, first.height
            if frame != cloud_frame:
                assembled.points = registered.put_back(first.points, placings[0])
        else:
            assembled.points, assembled.times = _merged(parts, placings, stamp)
            assembled.first_sensor_points = self._lead
        self.notes = [stranded_cloud_note(frame)] if is_fixed(frame) and not self.settings.sensor_frame else []
        return assembled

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
        if revision != self.tree.revision and part.frame == cloud_frame and len(few := sparse_returns(part.points)):
            likely = registered.likely_sensors(self.tree, cloud_frame, few, part.stamp_ns)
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

    def _settle_axes(self, part: _Part, up: Up | None) -> None:
        """Gazebo's points may not be in the axes of the frame that they name. Each frame is judged once."""
        if part.frame in self._turns:
            return
        if part.from_depth:
            if up and not is_optical(part.frame):
                # In optical axes this would be a camera that looks upwards, most often on its side.
                in_body_frame = up.direction[2] > 0.1 and abs(up.direction[1]) < 0.1
                self._turns[part.frame] = _turning("optical", "body" if in_body_frame else "optical")
        elif is_optical(part.frame) and len(few := sparse_returns(part.points)) >= MIN_POINTS:
            x_forward = guess_axes(few) == "body" and (few[:, 0] > 0).all()
            self._turns[part.frame] = _turning("body" if x_forward else "optical", "optical")

    def _turn(self, frame: str) -> np.ndarray:
        """The 4x4 from the axes of a sensor's points to those of its frame in TF."""
        return self._turns.get(frame, np.eye(4))

    def _placing(self, frame: str, source: str, stamp: int, posed: Posed | None) -> np.ndarray:
        """The 4x4 that takes the points of `source` among those of `frame`."""
        if posed and posed.fixed_frame == source != frame:
            between = np.linalg.inv(posed.pose)
        else:
            between = self._between(frame, source, stamp)
        return self._turn(frame).T @ between @ self._turn(source)

    def _body_box(self, frame: str, stamp: int) -> Box | None:
        if not self._box:
            return None
        box, box_frame = self._box
        if not box_frame:
            return box
        try:
            return box._replace(from_sensor=self.tree.lookup(box_frame, frame, stamp, exact=False) @ self._turn(frame))
        except NotYetError as error:
            raise NotYetError(f"body_box cannot be placed: {error}") from None

    def _between(self, target: str, source: str, stamp: int) -> np.ndarray:
        return np.eye(4) if target == source else self.lookup(target, source, stamp)


def stranded_cloud_note(frame: str) -> str:
    """The fault of a registered cloud that cannot be put back, and after a semicolon its fix."""
    return (
        f"the cloud is in the fixed frame {frame!r} and TF places no sensor there, so it is taken as seen from that "
        "frame's origin; send the sensor's own cloud, or TF or an odometry_topic with the sensor's pose"
    )


def restamp(message: Any, time_ns: int) -> None:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(time_ns, 10**9)


def _merged(parts: list[_Part], placings: list[np.ndarray], stamp: int) -> tuple[np.ndarray, np.ndarray]:
    """All of the points in one frame, and their seconds from the stamp."""
    clouds, offsets = [], []
    for part, placing in zip(parts, placings, strict=True):
        if is_fixed(part.frame):
            clouds.append(registered.put_back(part.points, placing))
            offsets.append(np.zeros(len(part.points)))
            continue
        clouds.append(registered.moved(part.points, placing))
        with np.errstate(invalid="ignore", over="ignore"):
            points = part.points.astype(np.float32, copy=False)
            clouds[-1][~(np.einsum("ij,ij->i", points, points) > NEAREST_RETURN**2)] = np.nan
        later = (part.stamp_ns - stamp) / 1e9
        offsets.append(np.full(len(points), later) if part.times is None else (part.times + later).clip(-1, 1))
    return np.concatenate(clouds), np.concatenate(offsets)


def _turning(source_axes: str, target_axes: str) -> np.ndarray:
    turn = np.eye(4)
    turn[:3, :3] = axes_rotation(source_axes, target_axes)
    return turn
