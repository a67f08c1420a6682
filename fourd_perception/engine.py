"""The fixed-shape part of a step: state in, state out. On CUDA it is captured once and replayed as one graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .geometry.odometry import Odometry
from .model.history import Frames
from .model.memory import MAX_AGE
from .model.network import Network, State
from .model.tensors import leaves, map_tensors

OnSample = Callable[[Tensor], object]


class Inputs(NamedTuple):
    candidates: Tensor  # (C, 4)
    pose: Tensor  # (4, 4) float64; the given one, or a guess
    time: Tensor  # () float64 seconds since the stream began


class StreamState(NamedTuple):
    odometry: Odometry
    network: State


class Summary(NamedTuple):
    pose: np.ndarray
    onset: float
    moving_share: float
    scores: np.ndarray


class Outputs(NamedTuple):
    surface: Tensor  # (S, 7) points, normals and crowding
    # The next four have a last row for invalid points.
    labels: Tensor  # (S + 1,)
    confidence: Tensor
    moving: Tensor
    velocity: Tensor  # (S + 1, 3)
    summary: Tensor  # float64, so that one copy brings it all to the host

    def to_host(self) -> Summary | None:
        """None if anything in the step was not finite."""
        values = self.summary.cpu().numpy()
        return (
            Summary(values[:16].reshape(4, 4), values[16], values[17], values[18:-1])
            if np.isfinite(values).all()
            else None
        )


def advance(
    network: Network, inputs: Inputs, state: StreamState, pose_given: bool, on_sample: OnSample = id
) -> tuple[Outputs, StreamState]:
    sample, odometry = network.settings.observer().observe(inputs.candidates, state.odometry, inputs.pose, pose_given)
    surface = torch.cat([sample.surface, sample.crowding[:, None]], 1)
    on_sample(surface)
    frames = Frames(sample.surface[None, None], odometry.pose[None, None], inputs.time[None, None])
    prediction, network_state = network(frames, state.network)
    # Class 0, unlabelled, is the answer only of a model with no point classes.
    confidence, labels = torch.nn.functional.pad(prediction.point_class[0], (1, 0), value=-1e4).softmax(-1).max(-1)
    moving = prediction.moving[0] > 0
    per_point = labels, confidence, moving, prediction.velocity[0] * moving[:, None]
    padded = (torch.cat([values, torch.zeros_like(values[:1])]) for values in per_point)
    action, checksum = prediction.action[0, 0].softmax(-1), (confidence.sum() + per_point[-1].sum())[None]
    summary = torch.cat(
        [odometry.pose.flatten(), prediction.onset[0].sigmoid(), moving.float().mean()[None], action, checksum]
    )
    return Outputs(surface, *padded, summary), StreamState(odometry, network_state)  # type: ignore[call-arg]


class Engine:
    """Holds the inputs and the state at fixed addresses, as a graph needs. The CPU takes the same path, uncaptured."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device = network.to(device), device
        self.eager, settings = False, network.settings  # An eager engine leaves its graphs unused, to compare.
        self._initial = StreamState(settings.observer().initial(device), self.network.initial_state(1))
        self.state = map_tensors(torch.clone, self._initial)
        noise = torch.rand(settings.candidates, 4, generator=torch.Generator().manual_seed(0)) + 1
        self._staged = Inputs(noise, torch.eye(4, dtype=torch.float64), torch.zeros((), dtype=torch.float64))
        self._inputs = self._staged
        self._graphs: dict[bool, tuple[torch.cuda.CUDAGraph, Outputs]] = {}
        if device.type == "cuda":
            self._staged = map_tensors(Tensor.pin_memory, self._staged)
            self._inputs = map_tensors(lambda staged: staged.to(device), self._staged)
            with torch.cuda.device(device):
                self._graphs = {pose_given: self._capture(pose_given) for pose_given in (False, True)}
        self.reset()

    @torch.inference_mode()
    def run(
        self, candidates: np.ndarray, pose: np.ndarray, pose_given: bool, time: float, on_sample: OnSample = id
    ) -> Outputs:
        """The outputs hold until the next run. Read `summary` before then: that waits for the staged copies.

        On a CPU, `on_sample` is given the outputs' surface as soon as it is known.
        """
        self._staged.candidates.numpy()[:] = candidates
        self._staged.time.fill_(time)
        self._staged.pose.numpy()[:] = pose
        if self._inputs is self._staged:
            return self._advance_in_place(pose_given, on_sample)
        with torch.cuda.device(self.device):
            _overwrite(self._inputs, self._staged)
            if self.eager:
                return self._advance_in_place(pose_given)
            graph, outputs = self._graphs[pose_given]
            graph.replay()
        return outputs

    @torch.inference_mode()
    def reset(self) -> None:
        _overwrite(self.state, self._initial)

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        scene = self.state.network.scene
        positions, ages = scene.position[0].cpu().numpy(), scene.age[0].cpu().numpy()
        return positions[ages < MAX_AGE] * self.network.settings.radius, ages[ages < MAX_AGE]

    def _advance_in_place(self, pose_given: bool, on_sample: OnSample = id) -> Outputs:
        outputs, state = advance(self.network, self._inputs, self.state, pose_given, on_sample)
        _overwrite(self.state, state)
        return outputs

    @torch.inference_mode()
    def _capture(self, pose_given: bool) -> tuple[torch.cuda.CUDAGraph, Outputs]:
        # Kernels compile and libraries allocate on first use, neither of which may happen during capture.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._advance_in_place(pose_given)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = self._advance_in_place(pose_given)
        return graph, outputs


def _overwrite(target: tuple, source: tuple) -> None:
    for old, new in zip(leaves(target), leaves(source), strict=True):
        old.copy_(new, non_blocking=True)
