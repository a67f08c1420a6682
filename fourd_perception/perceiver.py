"""Point clouds in, one at a time; point classes, motion and actions out."""

from pathlib import Path

import numpy as np
import torch

from .devices import choose_device
from .engine import Engine
from .geometry.cloud import axes_rotation, candidate_rows, valid_points
from .model.decoder import Segment, SegmentDecoder
from .model.folder import load_model
from .model.memory import MAX_AGE
from .model.network import Network
from .model.settings import Description
from .result import Result, carry_back
from .stream import Stream, checked_pose, checked_times


class Perceiver:
    """Follows one sensor's stream. Use it from one thread at a time."""

    def __init__(
        self, description: Description, network: Network, device: str = "auto", axes: str | None = None
    ) -> None:
        self.description, self.network, self.device = description, network, choose_device(device)
        self.point_classes, self.action_classes = list(description.point_classes), list(description.action_classes)
        self.axes = axes or description.axes
        self._rotation = axes_rotation(self.axes, description.axes)
        self._device_rotation = torch.from_numpy(self._rotation).to(self.device)
        self._to_model_axes = np.eye(4)
        self._to_model_axes[:3, :3] = self._rotation
        self._engine = Engine(network, self.device)
        self._decoder = SegmentDecoder(self.action_classes, description.decoder, description.rate_hz)
        self._stream: Stream | None = None
        self.stream_id = 0
        self._warm_up()

    @classmethod
    def load(cls, model: str | Path = "people", device: str = "auto", axes: str | None = None) -> "Perceiver":
        """`model` is a shipped name or a folder. `axes` are the clouds': "optical", "body", or the model's own."""
        return cls(*load_model(model), device, axes)

    def step(
        self, points: np.ndarray, stamp_ns: int, pose: np.ndarray | None = None, times: np.ndarray | None = None
    ) -> Result:
        """Take the next cloud: (N, 3) or (N, 4), in metres in the sensor's frame.

        `pose` is the sensor's in any fixed frame; without it the motion is estimated. `times` are each point's
        seconds from the stamp. A frame that cannot be used raises ValueError, and changes nothing.
        """
        # Check everything before changing anything.
        points, stamp_ns = np.asarray(points), int(stamp_ns)
        valid = valid_points(points, self._rotation, *self.description.range_m)
        pose = None if pose is None else checked_pose(pose) @ self._to_model_axes.T
        times = None if times is None else checked_times(times, len(points), valid.rows)

        # A rewind or a long gap ends the stream, and this frame begins the next.
        segments = self.flush() if self._stream and not self._stream.is_continued_by(stamp_ns) else []
        stream = self._stream = self._stream or Stream(stamp_ns, stamp_ns)
        if times is not None:
            valid = valid._replace(points=stream.deskew(valid.points, times))

        # Sample, track the sensor, update the scene memory and read it: all of fixed shape.
        candidates = valid.points[candidate_rows(len(valid.points), self.description.network.candidates)]
        given = None if pose is None else stream.localise(pose)
        outputs = self._engine.run(candidates, given, (stamp_ns - stream.first_ns) / 1e9)
        per_point = carry_back(outputs, valid, len(points), self._device_rotation)
        summary = outputs.summary.cpu().numpy()
        stream.advance(stamp_ns, summary[:16].reshape(4, 4))

        # Name the action now, and report the segments that can no longer change.
        action, scores = None, None
        if self.action_classes:
            scores = summary[17:].astype(np.float32)
            action = self.action_classes[scores.argmax()]
            segments += self._decoder.push(summary[17:], summary[16], stamp_ns)
        sensor_pose = self._to_model_axes.T @ stream.pose @ self._to_model_axes
        return Result(sensor_pose, action, scores, segments, self.stream_id, per_point)

    def flush(self) -> list[Segment]:
        """End the stream, and return the segments not yet reported. The next frame begins a new one."""
        if self._stream is not None:
            self._engine.reset()
            self._stream = None
            self.stream_id += 1
        return self._decoder.flush()

    def reset(self) -> None:
        """Forget everything, as if freshly loaded."""
        self.flush()
        self.stream_id = 0

    def scene_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the memory's tokens are in the sensor's frame (M, 3), and the seconds since each was seen (M,)."""
        scene = self._engine.state.network.scene
        positions, ages = scene.position[0].cpu().numpy(), scene.age[0].cpu().numpy()
        return positions[ages < MAX_AGE] @ self._rotation * self.description.network.radius, ages[ages < MAX_AGE]

    def _warm_up(self) -> None:
        """Compile and allocate now, so that the first real frame is as quick as the rest."""
        directions = np.random.default_rng(0).normal(size=(2048, 3))
        cloud = directions / np.linalg.norm(directions, axis=1, keepdims=True) * np.mean(self.description.range_m)
        cloud[0] = 0
        for stamp_ns in (0, 10**8):
            self.step(cloud, stamp_ns)
        self.reset()
