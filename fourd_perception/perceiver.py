"""Point clouds in, one at a time; point classes, motion and actions out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from .config import ModelConfig
from .devices import CPU, DeviceError, cause_of, one_thread, release_gpu_memory, requested_device
from .frontend.front_end import Accepted, FrontEnd, Observation, Sensing
from .frontend.mount import Mount
from .model.checkpoint import load_model
from .model.network import Network
from .ops.box import parse_box
from .result import Carrier, PerPoint, Result, unlabelled
from .runtime.device_trial import Trial, Verdict
from .runtime.engine import Engine, Summary
from .runtime.warm_up import warm_up_frames
from .system.allocator import keep_freed_memory
from .tracking.segments import SegmentDecoder
from .types import IDLE, Frame, Segment

LOST = "odometry is lost, so nothing is called moving and no action begins; give poses, or fixed_sensor"
log = logging.getLogger(__name__)


class Perceiver:
    """Follows one sensor's stream. Use it from one thread at a time."""

    def __init__(
        self,
        description: ModelConfig,
        network: Network,
        device: str = "auto",
        axes: str | None = None,
        body_box: Sequence[float] | None = None,
    ) -> None:
        keep_freed_memory()
        self.description, wanted = description, requested_device(device)
        self.point_classes, self.action_classes = list(description.point_classes), list(description.action_classes)
        self.stream_id, self.last_break = 0, ""
        self._front_end = FrontEnd(description.network, Sensing.of(description), axes)
        self._cpu_engine = self._engine = Engine(network, CPU)
        self._verdict, self._may_fall_back = Verdict(use_gpu=False, note=""), False
        self._decoder = SegmentDecoder(self.action_classes, description.decoder, description.rate_hz)
        self._finished: list[Segment] = []
        self._action: str | None = None
        # Compile and allocate now, so that the first real frame is as quick as the rest.
        if wanted == CPU:
            list(self._warm_up(self._cpu_engine))
        else:
            self._try_gpu(wanted, named=device != "auto")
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
            try:
                return self._answer(cloud)
            except DeviceError as error:
                self.end_stream(str(error))
                if not self._may_fall_back:
                    raise
                fault = str(error)
            self._fall_back(fault)
            return self.take(frame)

    def _answer(self, cloud: Accepted) -> Result:
        begins = self._front_end.stream is None
        seen = self._front_end.observe(cloud)
        per_point, summary = self._run_engine(seen, len(cloud.frame.points), begins)
        if not summary:
            self.end_stream("the state was no longer finite")
            raise ValueError("the model's state was no longer finite, so the memory has been cleared")

        sensor = seen.sensor
        scores = self._name_action(summary, cloud.frame.stamp_ns, sensor.lost) if self.action_classes else None
        warnings = tuple(text for text in (cloud.warning, LOST if sensor.lost else "") if text)
        return Result(
            sensor.pose, self._action, scores, self.finished(), self.stream_id, per_point,
            warnings=warnings, lost=sensor.lost, pose_covariance=sensor.covariance,
        )  # fmt: skip

    def _run_engine(self, seen: Observation, count: int, begins: bool) -> tuple[PerPoint, Summary | None]:
        """Sample, update the scene memory and read it. Then carry the answers to every point."""
        try:
            if begins:  # The memory is cleared only now, so that ending a stream needs no working device.
                self._engine.reset()
            carrier = Carrier(seen.valid, count)
            outputs = self._engine.run(seen, carrier.begin)
            return carrier.finish(outputs, seen.rotation), outputs.to_host()
        except Exception as error:
            if self.device == CPU:
                raise
            raise DeviceError(f"{self.device} failed: {cause_of(error)}") from error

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

    def finished(self) -> list[Segment]:
        """Hand over the segments not yet reported. They wait here, so that a frame that fails loses none."""
        segments, self._finished = self._finished, []
        return segments

    @property
    def network(self) -> Network:
        """The network that is in use, on `device`."""
        return self._engine.network

    @property
    def device(self) -> torch.device:
        """Where the next step will run."""
        return self._engine.device

    @property
    def device_note(self) -> str:
        """Why the step runs where it does. Empty if no GPU was tried."""
        return self._verdict.note

    @property
    def gpu_broken(self) -> bool:
        """Whether a GPU is present, and was passed over or given up for a fault."""
        return self._verdict.broken

    @property
    def axes(self) -> str:
        return self.mount.axes

    @property
    def mount(self) -> Mount:
        """What is known of the sensor's mount at the last cloud, such as `up` and its `source`."""
        return self._front_end.mount

    def scene_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the memory's tokens are in the sensor's frame (M, 3), and the seconds since each was seen (M,)."""
        if self._front_end.stream is None:
            return np.zeros((0, 3), np.float32), np.zeros(0, np.float32)
        positions, ages = self._engine.tokens()
        return positions @ self.mount.to_model, ages

    def _warm_up(self, engine: Engine) -> Iterator[Result]:
        self._engine = engine
        self.reset()
        return map(self.take, warm_up_frames(self._front_end))

    def _try_gpu(self, gpu: torch.device, named: bool) -> None:
        trial = Trial(lambda device: Engine(self._cpu_engine.network, device), self._warm_up)
        try:
            self._engine, self._verdict = trial.choose(self._cpu_engine, gpu, named)
        finally:
            if not self._verdict.use_gpu:
                self._engine = self._cpu_engine
                release_gpu_memory()
        self._may_fall_back = not named
        log.log(logging.INFO if self._verdict.as_hoped else logging.WARNING, self.device_note)

    def _fall_back(self, fault: str) -> None:
        self._engine = self._cpu_engine
        self._verdict = Verdict(use_gpu=False, note=f"Running on the CPU, as {fault}", broken=True)
        release_gpu_memory()
        log.warning(self.device_note)

    def _keep(self, segments: list[Segment]) -> None:
        self._finished += [replace(segment, stream_id=self.stream_id) for segment in segments]
