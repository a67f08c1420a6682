"""Point clouds in, one at a time; point classes, motion and actions out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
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
from .ops.parallel import SecondCore
from .result import PerSample, Result, unlabelled
from .runtime.cuda import CudaEngine
from .runtime.device_trial import Trial, Verdict
from .runtime.engine import CpuEngine, Engine, StepOutput
from .runtime.named_tensors import GraphNetwork, RunGraph
from .runtime.tracks import TrackBackEnd
from .runtime.warm_up import warm_up_frames
from .system.allocator import keep_freed_memory
from .tracking.actions import ActionStream, surely_idle
from .types import BACKGROUND, IDLE, Frame, Segment, Track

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
        self._cpu_engine = CpuEngine(network)
        self._engine: Engine = self._cpu_engine
        self._second_core = SecondCore()
        self._verdict, self._may_fall_back = Verdict(use_gpu=False, note=""), False
        self._tracking = TrackBackEnd(network) if description.tracks else None
        self._scene_action = ActionStream(description)
        self._finished: list[Segment] = []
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
        with one_thread(), self._second_core.lent():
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
        # Level the cloud, drop the robot's body, deskew, track the sensor, and draw candidates for the sample.
        seen = self._front_end.observe(cloud, self._engine.new_sampler, self._engine.begin_sampling)
        # Sample, search for neighbours, run the network with its scene memory, and find each point's nearest sample.
        output = self._run_engine(seen, len(cloud.frame.points), begins)
        per_sample, onset_and_actions = _per_sample(output, seen), output.answers.onset_and_actions.numpy()
        if not np.isfinite(onset_and_actions.sum() + per_sample.confidence.sum() + per_sample.velocity.sum()):
            self.end_stream("the state was no longer finite")
            raise ValueError("the model's state was no longer finite, so the memory has been cleared")

        # Follow the tracks, name the actions, and decode their segments.
        sensor, stamp_ns, tracks = seen.sensor, cloud.frame.stamp_ns, list[Track]()
        if self._tracking:
            tracks, per_sample.track_ids[:-1], segments = self._tracking.update(seen, output, stamp_ns)
            _clear_untracked(per_sample, self.point_classes)
            action, scores = _nearest_action(tracks, self.action_classes)
            self._keep(segments)
        else:
            if self.action_classes:
                moving_share = np.count_nonzero(per_sample.moving) / len(output.sampled)
                self._keep(self._scene_action.push(onset_and_actions, moving_share, stamp_ns, sensor.lost))
            action, scores = self._scene_action.action, self._scene_action.scores
        warnings = tuple(text for text in (cloud.warning, LOST if sensor.lost else "") if text)
        return Result(
            sensor.pose, action, scores, self.finished(), self.stream_id, per_sample, output.nearest_sample,
            warnings=warnings, lost=sensor.lost, pose_covariance=sensor.covariance, tracks=tracks,
        )  # fmt: skip

    def _run_engine(self, seen: Observation, count: int, begins: bool) -> StepOutput:
        try:
            if begins:  # The memory is cleared only now, so that ending a stream needs no working device.
                self._engine.reset()
            return self._engine.run(seen, count)
        except Exception as error:
            if self.device == CPU:
                raise
            raise DeviceError(f"{self.device} failed: {cause_of(error)}") from error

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
        """Close the open segment and clear the memory. `cause` becomes `last_break`."""
        if self._front_end.stream is not None:
            self._keep((self._tracking or self._scene_action).flush())
            self.stream_id, self.last_break = self.stream_id + 1, cause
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
        """The clouds' axes, as given or as told from the stream's first cloud."""
        return self.mount.axes

    @property
    def mount(self) -> Mount:
        """What is known of the sensor's mount at the last cloud, such as `up` and its `source`."""
        return self._front_end.mount

    def use_runtime(self, run: RunGraph) -> None:
        """Leave the network to another runtime, such as TensorRT, which has loaded the file from `fourd export`.

        `run` takes a dict of every input array, and returns one of every output. The rest of the step runs on the CPU.
        """
        self.end_stream("the runtime changed")
        self._engine, self._cpu_engine.run_network = self._cpu_engine, GraphNetwork(run)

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
        trial = Trial[Engine](partial(CudaEngine, self._cpu_engine.network), self._warm_up)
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


def _per_sample(output: StepOutput, seen: Observation) -> PerSample:
    """The network's answers in the sensor's axes, with nothing moving that may be the sensor's own doing."""
    answers, table = output.answers, PerSample.zeros(len(output.sampled))
    table.labels[:-1], table.confidence[:-1] = answers.label.numpy(), answers.confidence.numpy()
    table.moving[:-1] = (answers.moving.numpy() > 0) & ~seen.held.take(output.sampled.numpy())
    table.velocity[:-1] = (answers.velocity.numpy() * table.moving[:-1, None]) @ seen.rotation
    return table


def _clear_untracked(table: PerSample, classes: list[str]) -> None:
    """If a model's only other class is `background`, a point that belongs to no track is that."""
    if BACKGROUND in classes:
        background = classes.index(BACKGROUND)
        stray = np.flatnonzero((table.track_ids[:-1] == 0) & (table.labels[:-1] != background))
        table.labels[stray], table.confidence[stray] = background, 0.5


def _nearest_action(tracks: list[Track], classes: list[str]) -> tuple[str | None, np.ndarray | None]:
    """That of the nearest track that is not idle, with its scores."""
    if not classes:
        return None, None
    nearest = min(tracks, key=lambda track: (track.action == IDLE, track.position @ track.position), default=None)
    return (nearest.action, nearest.action_scores) if nearest else (IDLE, surely_idle(classes))
