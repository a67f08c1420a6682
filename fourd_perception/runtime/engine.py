"""The fixed-shape part of a step: state in, state out. On CUDA it is captured once and replayed as one graph."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..frontend.front_end import Observation
from ..frontend.history import Frames
from ..model.network import Network, State
from ..model.scene_memory import MAX_AGE
from ..ops.trees import leaves, map_tensors

OnSample = Callable[[Tensor], object]


class Inputs(NamedTuple):
    candidates: Tensor  # (C, 4)
    held: Tensor  # (C,) bool: those that may not be called moving
    pose: Tensor  # (4, 4) float64
    time: Tensor  # () float64 seconds since the stream began
    chain: Tensor  # () int32

    @staticmethod
    def example(candidates: int) -> "Inputs":
        """Sound inputs on the host, for warming up and tracing."""
        noise = torch.rand(candidates, 4, generator=torch.Generator().manual_seed(0)) + 1
        pose, time = torch.eye(4, dtype=torch.float64), torch.zeros((), dtype=torch.float64)
        return Inputs(noise, torch.zeros(candidates, dtype=torch.bool), pose, time, torch.zeros((), dtype=torch.int32))


class Summary(NamedTuple):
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
    summary: Tensor  # so that one copy brings it all to the host

    def to_host(self) -> Summary | None:
        """None if anything in the step was not finite."""
        values = self.summary.cpu().numpy().astype(float)
        return Summary(values[0], values[1], values[2:-1]) if np.isfinite(values).all() else None


def advance(network: Network, inputs: Inputs, state: State, on_sample: OnSample = id) -> tuple[Outputs, State]:
    sample = network.settings.sampler().sample(inputs.candidates)
    surface = torch.cat([sample.surface, sample.crowding[:, None]], 1)
    on_sample(surface)
    frames = Frames(*(field[None, None] for field in (sample.surface, inputs.pose, inputs.time, inputs.chain)))
    prediction, state = network(frames, state)
    # Class 0, unlabelled, is the answer only of a model with no point classes.
    confidence, labels = torch.nn.functional.pad(prediction.point_class[0], (1, 0), value=-1e4).softmax(-1).max(-1)
    moving = (prediction.moving[0] > 0) & ~inputs.held.index_select(0, sample.indices)
    per_point = labels, confidence, moving, prediction.velocity[0] * moving[:, None]
    padded = (torch.cat([values, torch.zeros_like(values[:1])]) for values in per_point)
    action, checksum = prediction.action[0, 0].softmax(-1), (confidence.sum() + per_point[-1].sum())[None]
    summary = torch.cat([prediction.onset[0].sigmoid(), moving.float().mean()[None], action, checksum])
    return Outputs(surface, *padded, summary), state  # type: ignore[call-arg]


class Engine:
    """Holds the inputs and the state at fixed addresses, as a graph needs. The CPU takes the same path, uncaptured."""

    def __init__(self, network: Network, device: torch.device) -> None:
        # A GPU gets a copy, as weights cannot be fetched back from one that has failed.
        self.network = (network if device.type == "cpu" else copy.deepcopy(network)).to(device)
        self.device = device
        self.eager, settings = False, network.settings  # An eager engine leaves its graph unused, to compare.
        self._initial = self.network.initial_state(1)
        self.state = map_tensors(torch.clone, self._initial)
        self._staged = Inputs.example(settings.candidates)
        self._inputs = self._staged
        self._graph: tuple[torch.cuda.CUDAGraph, Outputs] | None = None
        if device.type == "cuda":
            # The staged inputs are not pinned: freeing pinned memory after a lasting CUDA error can abort the process.
            self._inputs = map_tensors(lambda staged: staged.to(device), self._staged)
            with torch.cuda.device(device):
                self._graph = self._capture()
        self.reset()

    @torch.inference_mode()
    def run(self, seen: Observation, on_sample: OnSample = id) -> Outputs:
        """The outputs hold until the next run.

        On a CPU, `on_sample` is given the outputs' surface as soon as it is known.
        """
        given = seen.picks.candidates, seen.held, seen.pose, seen.time, seen.chain
        for staged, values in zip(self._staged, given, strict=True):
            staged.numpy()[...] = values
        if self._inputs is self._staged:
            return self._advance_in_place(on_sample)
        with torch.cuda.device(self.device):
            _overwrite(self._inputs, self._staged)
            if self.eager or not self._graph:
                return self._advance_in_place()
            graph, outputs = self._graph
            graph.replay()
        return outputs

    @torch.inference_mode()
    def reset(self) -> None:
        _overwrite(self.state, self._initial)

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        scene = self.state.scene
        positions, ages = scene.position[0].cpu().numpy(), scene.age[0].cpu().numpy()
        return positions[ages < MAX_AGE] * self.network.settings.radius, ages[ages < MAX_AGE]

    def _advance_in_place(self, on_sample: OnSample = id) -> Outputs:
        outputs, state = advance(self.network, self._inputs, self.state, on_sample)
        _overwrite(self.state, state)
        return outputs

    @torch.inference_mode()
    def _capture(self) -> tuple[torch.cuda.CUDAGraph, Outputs]:
        # Kernels compile and libraries allocate on first use, neither of which may happen during capture.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._advance_in_place()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        # If capture fails, `torch.cuda.graph` leaves its stream current. The outer block puts the caller's back.
        with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = self._advance_in_place()
        return graph, outputs


def _overwrite(target: tuple, source: tuple) -> None:
    for old, new in zip(leaves(target), leaves(source), strict=True):
        old.copy_(new, non_blocking=True)
