"""The part of a step that has no weights. Live use and the training cache both go through it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..config import ModelConfig, NetworkSettings
from ..ops.box import Box
from ..ops.cloud import MIN_POINTS, ValidPoints, axes_rotation, valid_points
from ..ops.rigid import deskew, homogeneous, transformed
from ..types import Frame
from . import suitability
from .interleaving import fingerprint
from .levelling import level_rotation
from .mount import Mount
from .odometry.estimator import Odometry
from .robot_body import RobotBody
from .samplers import Candidates, Sampler, sampler_for
from .stream import Stream
from .validation import checked_frame, checked_times

NewSampler = Callable[[NetworkSettings], Sampler]
NEAR_WEIGHT = 0.03  # in odometry, of what is near enough to be the robot's own body
ASKEW = "no floor is in view and its walls are not upright, so up cannot be told; give `up`, TF or extrinsics"


class Sensing(NamedTuple):
    """What a model expects of its sensor."""

    axes: str
    range_m: tuple[float, float]
    forward_view: bool

    @staticmethod
    def of(model: ModelConfig) -> "Sensing":
        """From a model's configuration."""
        return Sensing(model.axes, model.range_m, model.forward_view)


class Accepted(NamedTuple):
    """A frame that has been checked. Nothing has changed yet."""

    frame: Frame
    new_stream: str  # why the stream must end before it; empty if it goes on, or if there is none
    mount: Mount
    valid: ValidPoints
    times: np.ndarray | None  # of the valid points
    lone: bool  # It shows one small thing, which cannot tell the sensor's motion from its own.
    mismatch: str  # why the model does not suit it
    warning: str


class SensorPose(NamedTuple):
    """As it is reported: in the cloud's own axes, and in the frame of the stream's first cloud."""

    pose: np.ndarray
    covariance: np.ndarray
    lost: bool


class Observation(NamedTuple):
    """What the network and the rest of the step need of a cloud. Points are in the model's upright axes."""

    valid: ValidPoints  # deskewed, and without the robot's body
    candidates: Candidates
    held: np.ndarray  # (C,) the candidates that may not be called moving
    rotation: np.ndarray  # from the sensor's frame to those axes
    pose: np.ndarray  # of those axes, in what they were at the stream's first cloud
    time: float  # seconds since then
    chain: int  # see `stream.Link`
    sensor: SensorPose


class FrontEnd:
    """Validate, level, drop the robot's body, deskew, track the sensor and draw the candidates."""

    def __init__(
        self, settings: NetworkSettings, sensing: Sensing, axes: str | None = None, body_box: Box | None = None
    ) -> None:
        self.settings, self.sensing, self.body_box = settings, sensing, body_box
        self._axes = sensing.axes if axes is None else axes
        if self._axes != "auto":
            axes_rotation(self._axes, sensing.axes)  # It raises for a name that is neither.
        self.reset()

    def reset(self) -> None:
        """Forget the stream, the mount and the robot's body."""
        self.stream: Stream | None = None
        self.mount = self._new_mount(self.sensing.axes if self._axes == "auto" else self._axes)
        self._sampler = sampler_for(self.settings)
        self.body, self._frame_id = RobotBody(self._sampler.body_reach), ""

    def end_stream(self) -> None:
        """The next frame begins a new stream. The robot's body stays known."""
        self.stream = None

    def accept(self, frame: Frame) -> Accepted:
        """Check a frame against the model and the stream. Raises ValueError if it cannot be used."""
        frame = checked_frame(frame)
        merged = frame.first_sensor_points is not None
        sparse = frame.first_sensor_points
        if sparse is None:
            sparse = suitability.sparse_returns(frame.points)
        mismatch, new_stream = suitability.wrong_scale(sparse, *self.sensing.range_m), self._break_before(frame)
        lone = suitability.is_lone_body(sparse)
        mount = self._mount_for(frame, sparse, fresh=self.stream is None or bool(new_stream), lone=lone)
        try:
            valid = valid_points(frame.points, mount.to_model, *self.sensing.range_m)
        except ValueError:
            if mismatch:
                raise suitability.UnsuitedError(mismatch) from None
            raise
        if self.sensing.forward_view:
            mismatch = mismatch or suitability.wrong_view(sparse, mount.axes)
            if merged and not mismatch:  # What another sensor sees to the sides and behind is left out.
                valid = _keep(valid, suitability.in_view(valid.points @ mount.to_model, mount.axes))
        if box := frame.body_box or self.body_box:
            from_model = box.from_sensor @ homogeneous(mount.to_model.T)
            valid = _keep(valid, ~box._replace(from_sensor=from_model).contains(valid.points))
        times = None if frame.times is None else checked_times(frame.times, len(frame.points), valid.rows)
        warning = suitability.mostly_out_of_range(sparse, *self.sensing.range_m) or mount.doubt
        return Accepted(
            frame, new_stream, mount, valid, times, lone, mismatch or (ASKEW if mount.askew else ""), warning
        )

    def observe(
        self,
        cloud: Accepted,
        new_sampler: NewSampler = sampler_for,
        on_drawn: Callable[[Candidates], None] | None = None,
    ) -> Observation:
        """Take an accepted frame into the stream. `on_drawn` gets the candidates before odometry, if they are final."""
        frame, mount = cloud.frame, cloud.mount
        stream = self._begin_stream(cloud, new_sampler) if cloud.new_stream or not self.stream else self.stream
        time, model_to_body = stream.seconds(frame.stamp_ns), mount.body_to_model.T

        # Clouds may take turns on one topic, so this one need not follow on from the last.
        view = fingerprint(cloud.valid.points, model_to_body)
        predecessor = stream.predecessor(view)
        odometry = predecessor.odometry
        if (given := mount.pose_of_body(frame.pose)) is not None:
            odometry = odometry.follow(time, stream.in_own_frame(frame.stamp_ns, given))

        valid = self._cleaned(cloud, odometry)
        candidates = self._sampler.draw(valid.points)
        if given is None:
            if on_drawn and not cloud.lone and not self._sampler.refines:
                on_drawn(candidates)
            odometry = (
                odometry.hold(time) if cloud.lone else self._track(odometry, time, valid.points, candidates, mount)
            )
        placing = self._first_to_model @ odometry.pose
        pose = placing @ homogeneous(model_to_body)
        if not cloud.lone:
            candidates = self._sampler.refine(valid.points, candidates, mount.model_to_camera, pose, time)
        if key := odometry.new_key:
            odometry = odometry.ignoring(self._sampler.may_be_people(transformed(placing, key.surfels.points)))

        before = stream.odometry.pose
        link = stream.advance(frame.stamp_ns, predecessor, view, odometry)
        self.mount = mount.turned(before[:3, :3].T @ stream.odometry.pose[:3, :3]) if frame.up is None else mount
        if link.leading and not cloud.lone:
            trusted = None if odometry.lost else odometry.pose
            self.body.update(cloud.valid.points, model_to_body, mount.body_up, trusted, time)
        held = self.body.may_contain(candidates.points, model_to_body) | odometry.lost
        sensor = _in_cloud_axes(stream.odometry, time, mount, odometry.lost)
        return Observation(valid, candidates, held, mount.to_model, pose, time, link.chain, sensor)

    def draw_again(self, points: np.ndarray, cloud: Accepted, seen: Observation) -> Candidates:
        """Candidates from another version of the cloud that was last observed, as training's extra views are."""
        candidates = self._sampler.draw(points)
        return (
            candidates
            if cloud.lone
            else self._sampler.refine(points, candidates, cloud.mount.model_to_camera, seen.pose, seen.time)
        )

    def _cleaned(self, cloud: Accepted, odometry: Odometry) -> ValidPoints:
        """The valid points without the robot's body, and deskewed by the sensor's latest velocity."""
        valid, times, body_to_model = cloud.valid, cloud.times, cloud.mount.body_to_model
        if self.body.found:
            outside = ~self.body.contains(valid.points, body_to_model.T)
            valid = _keep(valid, outside)
            times = times if times is None or len(valid.rows) == len(times) else times[outside]
        if times is None or odometry.twist is None:
            return valid
        twist = (odometry.twist.reshape(2, 3) @ body_to_model.T).ravel()
        return valid._replace(points=deskew(valid.points, times, twist))

    def _break_before(self, frame: Frame) -> str:
        if self.stream is None:
            return ""
        if frame.header is not None and frame.header.frame_id != self._frame_id:
            return f"the frame changed from {self._frame_id!r} to {frame.header.frame_id!r}"
        return self.stream.break_before(frame.stamp_ns, self.mount.pose_of_body(frame.pose))

    def _new_mount(self, axes: str) -> Mount:
        return Mount(axes, self.settings.axes_for(self.sensing.axes), is_camera=self.sensing.axes == "optical")

    def _mount_for(self, frame: Frame, sparse: np.ndarray, fresh: bool, lone: bool) -> Mount:
        """Automatic axes are settled by each stream's first cloud. Up is given, or else found from the floor."""
        mount = self.mount
        if fresh:
            automatic = self._axes == "auto" and len(sparse) > 0
            mount = self._new_mount(suitability.guess_axes(sparse) if automatic else mount.axes)
        time = 0.0 if fresh or not self.stream else self.stream.seconds(frame.stamp_ns)
        levelling, far = self.settings.levelling, self.sensing.range_m[1]
        use_floor = levelling != "none" and not lone
        if frame.up is not None:
            newly_given, mount = mount.source != "given", mount.with_given_up(frame.up)
            mount = mount.checked_by_floor(frame.points, far) if newly_given and use_floor else mount
        elif use_floor and mount.wants_floor(time):
            mount = mount.with_floor(frame.points, far, frame.pose, time, levelling)
        return mount.levelled(self.settings)

    def _begin_stream(self, cloud: Accepted, new_sampler: NewSampler) -> Stream:
        header = cloud.frame.header
        if header is not None and header.frame_id != self._frame_id:
            self.body, self._frame_id = RobotBody(self._sampler.body_reach), header.frame_id
        self.body.begin_stream()
        self._sampler = new_sampler(self.settings)
        self._first_to_model = homogeneous(cloud.mount.body_to_model)
        self.stream = Stream(cloud.frame.stamp_ns)
        return self.stream

    def _track(
        self, odometry: Odometry, time: float, points: np.ndarray, candidates: Candidates, mount: Mount
    ) -> Odometry:
        surfels = self._sampler.surfels(points, candidates, mount.model_to_camera).turned(mount.body_to_model.T)
        near = np.linalg.norm(surfels.points, axis=1) < self._sampler.body_reach
        surfels = surfels._replace(weights=np.where(near, NEAR_WEIGHT, 1) * surfels.weights)
        level = level_rotation(mount.body_up, "full", np.eye(3), np.zeros(2))
        return odometry.track(time, surfels, level, self._sampler.odometry)


def upright_rotation(frame: Frame, model: ModelConfig) -> np.ndarray:
    """What turns a stream's first cloud so that z is up, as this model's front end would find it."""
    return FrontEnd(model.network, Sensing.of(model), "auto").accept(frame).mount.upright


def _in_cloud_axes(odometry: Odometry, time: float, mount: Mount, lost: bool) -> SensorPose:
    turn, both = homogeneous(mount.to_body), np.zeros((6, 6))
    both[:3, :3] = both[3:, 3:] = mount.to_body
    pose = odometry.pose if odometry.time == time else odometry.predict(time)
    return SensorPose(turn.T @ pose @ turn, both.T @ odometry.covariance @ both, lost)


def _keep(valid: ValidPoints, kept: np.ndarray) -> ValidPoints:
    """The points that are to be kept, unless too few would be left to go on with."""
    rows = np.flatnonzero(kept)
    return ValidPoints(valid.points.take(rows, 0), valid.rows.take(rows)) if len(rows) >= MIN_POINTS else valid
