"""Point clouds in, one at a time; point classes, motion and actions out."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from .devices import choose_device
from .engine import Engine
from .intake import Intake
from .io.recording import Frame
from .model.decoder import Segment, SegmentDecoder
from .model.folder import load_model
from .model.network import Network
from .model.settings import Description
from .result import Carrier, Result, unlabelled
from .stream import Stream


class Perceiver:
    """Follows one sensor's stream. Use it from one thread at a time."""

    def __init__(
        self, description: Description, network: Network, device: str = "auto", axes: str | None = None
    ) -> None:
        self.description, self.network, self.device = description, network, choose_device(device)
        self.point_classes, self.action_classes = list(description.point_classes), list(description.action_classes)
        self.stream_id, self.last_break = 0, ""
        self._intake = Intake(description.axes, description.range_m, description.forward_view, axes)
        self._engine = Engine(network, self.device)
        self._decoder = SegmentDecoder(self.action_classes, description.decoder, description.rate_hz)
        self._stream: Stream | None = None
        self._finished: list[Segment] = []
        self._frame_id = ""
        # Compile and allocate now, so that the first real frame is as quick as the rest.
        for index, cloud in enumerate(self._intake.rehearsal()):
            self.step(cloud, index * 3 * 10**8, times=np.zeros(len(cloud)))
        self.reset()

    @classmethod
    def load(cls, model: str | Path = "people", device: str = "auto", axes: str | None = None) -> "Perceiver":
        """`model` is a shipped name or a folder. `axes` are the clouds': optical, body, auto, or the model's own."""
        return cls(*load_model(model), device, axes)

    def step(
        self, points: np.ndarray, stamp_ns: int, pose: np.ndarray | None = None, times: np.ndarray | None = None
    ) -> Result:
        """Take the next cloud: (N, 3) or (N, 4), in metres in the sensor's frame.

        `pose` is the sensor's in any fixed frame; without it the motion is estimated. `times` are each point's
        seconds from the stamp. A frame that cannot be used raises ValueError, and changes nothing.
        """
        return self.take(Frame(points, int(stamp_ns), pose, times=times))

    def take(self, frame: Frame) -> Result:
        """`step`, as bags and the node call it."""
        if frame.fault:
            raise ValueError(frame.fault)
        if frame.header is not None and frame.header.frame_id != self._frame_id:
            self.end_stream(f"the frame changed from {self._frame_id!r} to {frame.header.frame_id!r}")
            self._frame_id = frame.header.frame_id

        # Check everything before changing anything.
        cloud = self._intake.check(frame, fresh=self._stream is None)
        stamp_ns, count = frame.stamp_ns, len(frame.points)
        if cloud.mismatch:
            return unlabelled(count, self.action_classes, self.finished(), self.stream_id, cloud.mismatch)

        # A rewind, a long gap or a jump of the pose ends the stream, and this frame begins the next.
        if self._stream and (cause := self._stream.break_before(stamp_ns, cloud.pose)):
            self.end_stream(cause)
        stream = self._stream = self._stream or Stream(self.network.settings.observer(), stamp_ns, stamp_ns)

        # Deskew, and pick a fixed number of candidates.
        expected = stream.locate(stamp_ns, cloud.pose)
        valid = stream.deskew(cloud.valid, cloud.times, stamp_ns, expected)
        picks, expected, known = stream.pick(valid.points, stamp_ns, expected, cloud.pose is not None)

        # Sample, track the sensor, update the scene memory and read it. Then carry the answers to every point.
        carrier = Carrier(valid, count)
        outputs = self._engine.run(picks.candidates, expected, known, stream.seconds(stamp_ns), carrier.begin)
        per_point = carrier.finish(outputs, self._intake.rotation)
        if not (summary := outputs.to_host()):
            self.end_stream("the state was no longer finite")
            raise ValueError("the model's state was no longer finite, so the memory has been cleared")
        stream.advance(stamp_ns, summary.pose)

        # Name the action now, and report the segments that can no longer change.
        action, scores = None, None
        if self.action_classes:
            shares = self._decoder.unless_still(summary.scores, summary.moving_share, stamp_ns)
            action, scores = self.action_classes[shares.argmax()], shares.astype(np.float32)
            self._keep(self._decoder.push(shares, summary.onset, stamp_ns))
        sensor_pose = self._intake.in_sensor_axes(stream.pose)
        return Result(sensor_pose, action, scores, self.finished(), self.stream_id, per_point)

    def flush(self) -> list[Segment]:
        """End the stream, and return the segments not yet reported. The next frame begins a new one."""
        self.end_stream("it was flushed")
        return self.finished()

    def reset(self) -> None:
        """Forget everything, as if freshly loaded."""
        self.flush()
        self.stream_id, self.last_break = 0, ""

    def end_stream(self, cause: str) -> None:
        if self._stream is not None:
            self._keep(self._decoder.flush())
            self._stream, self.stream_id, self.last_break = None, self.stream_id + 1, cause
            self._engine.reset()

    def finished(self) -> list[Segment]:
        """Hand over the segments not yet reported. They wait here, so that a frame that fails loses none."""
        segments, self._finished = self._finished, []
        return segments

    @property
    def axes(self) -> str:
        return self._intake.axes

    def scene_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the memory's tokens are in the sensor's frame (M, 3), and the seconds since each was seen (M,)."""
        positions, ages = self._engine.tokens()
        return positions @ self._intake.rotation, ages

    def _keep(self, segments: list[Segment]) -> None:
        self._finished += [replace(segment, stream_id=self.stream_id) for segment in segments]
