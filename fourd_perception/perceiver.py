"""Point clouds in, one at a time; point classes, motion and actions out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .allocator import keep_freed_memory
from .devices import choose_device, one_thread
from .engine import Engine, Summary
from .front_end import Accepted, FrontEnd, Observation, Sensing
from .geometry.box import parse_box
from .io.recording import Frame
from .model.decoder import Segment, SegmentDecoder
from .model.folder import load_model
from .model.network import Network
from .model.settings import Description
from .mount import Mount
from .names import IDLE
from .result import Carrier, Result, unlabelled
from .warm_up import warm_up_frames

LOST = "odometry is lost, so nothing is called moving and no action begins; give poses, or fixed_sensor"


class Perceiver:
    """Follows one sensor's stream. Use it from one thread at a time."""

    def __init__(
        self,
        description: Description,
        network: Network,
        device: str = "auto",
        axes: str | None = None,
        body_box: Sequence[float] | None = None,
    ) -> None:
        keep_freed_memory()
        self.description, self.network, self.device = description, network, choose_device(device)
        self.point_classes, self.action_classes = list(description.point_classes), list(description.action_classes)
        self.stream_id, self.last_break = 0, ""
        self._front_end = FrontEnd(description.network, Sensing.of(description), axes)
        self._engine = Engine(network, self.device)
        self._decoder = SegmentDecoder(self.action_classes, description.decoder, description.rate_hz)
        self._finished: list[Segment] = []
        self._action: str | None = None
        # Compile and allocate now, so that the first real frame is as quick as the rest.
        for frame in warm_up_frames(self._front_end):
            self.take(frame)
        self.reset()
        self._front_end.body_box = None if body_box is None else parse_box(body_box, "body_box")

    @classmethod
    def load(
        cls,
        model: str | Path = "people",
        device: str = "auto",
        axes: str | None = None,
        body_box: Sequence[float] | None = None,
    ) -> "Perceiver":
        """`model` is a shipped name or a folder. `axes` are the clouds': optical, body, auto, or the model's own.

        `body_box` is xmin, xmax, ymin, ymax, zmin and zmax around the robot's own body, in the sensor's frame.
        """
        return cls(*load_model(model), device, axes, body_box)

    def step(
        self,
        points: np.ndarray,
        stamp_ns: int,
        pose: np.ndarray | None = None,
        times: np.ndarray | None = None,
        up: np.ndarray | None = None,
    ) -> Result:
        """Take the next cloud: (N, 3) or (N, 4), in metres in the sensor's frame.

        `pose` is the sensor's in any fixed frame; without it the motion is estimated. `times` are each point's
        seconds from the stamp. `up` points against gravity, in the sensor's frame; without it the floor tells.
        A frame that cannot be used raises ValueError, and changes nothing.
        """
        return self.take(Frame(points, int(stamp_ns), pose, times=times, up=up))

    def take(self, frame: Frame) -> Result:
        """`step`, as bags and the node call it."""
        with one_thread():
            # Check everything before changing anything.
            cloud = self._front_end.accept(frame)
            if cloud.mismatch:
                count = len(cloud.frame.points)
                return unlabelled(count, self.action_classes, self.finished(), self.stream_id, cloud.mismatch)
            # A rewind, a long gap, another frame or a jump of the pose ends the stream, and this cloud begins the next.
            if cloud.new_stream:
                self.end_stream(cloud.new_stream)
            return self._answer(cloud, self._front_end.observe(cloud))

    def _answer(self, cloud: Accepted, seen: Observation) -> Result:
        # Sample, update the scene memory and read it. Then carry the answers to every point.
        carrier = Carrier(seen.valid, len(cloud.frame.points))
        outputs = self._engine.run(seen, carrier.begin)
        per_point = carrier.finish(outputs, seen.rotation)
        if not (summary := outputs.to_host()):
            self.end_stream("the state was no longer finite")
            raise ValueError("the model's state was no longer finite, so the memory has been cleared")

        sensor = seen.sensor
        scores = self._name_action(summary, cloud.frame.stamp_ns, sensor.lost) if self.action_classes else None
        warnings = tuple(text for text in (cloud.warning, LOST if sensor.lost else "") if text)
        return Result(
            sensor.pose, self._action, scores, self.finished(), self.stream_id, per_point,
            warnings=warnings, lost=sensor.lost, pose_covariance=sensor.covariance,
        )  # fmt: skip

    def _name_action(self, summary: Summary, stamp_ns: int, lost: bool) -> np.ndarray:
        """Name the action now, and keep the segments that can no longer change. Returns the scores."""
        scores, onset = summary.scores, summary.onset
        if lost and self._action:  # An action may go on or end, but what seems to begin may be the sensor's motion.
            scores = (scores + 1e-9) * [name in (self._action, IDLE) for name in self.action_classes]
            scores, onset = scores / scores.sum(), 0.0
        scores = self._decoder.unless_still(scores, summary.moving_share, stamp_ns)
        self._action = self.action_classes[scores.argmax()]
        self._keep(self._decoder.push(scores, onset, stamp_ns))
        return scores.astype(np.float32)

    def flush(self) -> list[Segment]:
        """End the stream, and return the segments not yet reported. The next frame begins a new one."""
        self.end_stream("it was flushed")
        return self.finished()

    def reset(self) -> None:
        """Forget everything, as if freshly loaded."""
        self.flush()
        self._front_end.reset()
        self.stream_id, self.last_break = 0, ""

    def end_stream(self, cause: str) -> None:
        if self._front_end.stream is not None:
            self._keep(self._decoder.flush())
            self.stream_id, self.last_break, self._action = self.stream_id + 1, cause, None
            self._front_end.end_stream()
            self._engine.reset()

    def finished(self) -> list[Segment]:
        """Hand over the segments not yet reported. They wait here, so that a frame that fails loses none."""
        segments, self._finished = self._finished, []
        return segments

    @property
    def axes(self) -> str:
        return self.mount.axes

    @property
    def mount(self) -> Mount:
        """What is known of the sensor's mount at the last cloud, such as `up` and its `source`."""
        return self._front_end.mount

    def scene_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the memory's tokens are in the sensor's frame (M, 3), and the seconds since each was seen (M,)."""
        positions, ages = self._engine.tokens()
        return positions @ self.mount.to_model, ages

    def _keep(self, segments: list[Segment]) -> None:
        self._finished += [replace(segment, stream_id=self.stream_id) for segment in segments]
