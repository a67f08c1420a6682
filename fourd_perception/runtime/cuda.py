"""The engine for a GPU. The fixed-shape part of a step is captured once, and replayed as one CUDA graph."""

import copy

import torch

from ..frontend.front_end import Observation
from ..frontend.samplers import Sample, Sampler
from ..model.network import Network
from ..ops.trees import leaves, map_tensors
from .engine import Engine, StepOutput, step_input
from .step import Answers, LiveNetwork, State, StepInput, finish, read_candidates
from .upsampling import upsample_on_device


def advance(network: Network, sampler: Sampler, given: StepInput, state: State) -> tuple[Sample, Answers, State]:
    """The whole fixed-shape step. Nothing in it reads a tensor's value on the host."""
    sample, inputs, state = read_candidates(network, sampler, given, state)
    answers, network_state = LiveNetwork(network)(inputs, state.network)
    return sample, finish(network, answers, inputs.window), State(state.geometry, network_state)


class CudaEngine(Engine):
    """Holds the input and the state at fixed addresses, as a graph needs."""

    def __init__(self, network: Network, device: torch.device) -> None:
        # It takes a copy, as weights cannot be fetched back from a GPU that has failed.
        super().__init__(copy.deepcopy(network).to(device), device)
        self.eager = False  # An eager engine leaves its graph unused, to compare.
        self._initial = State.initial(self.network, 1)
        self.state = map_tensors(torch.clone, self._initial)
        self._given = map_tensors(lambda field: field.to(device), StepInput.example(network.settings.candidates))
        with torch.cuda.device(device):
            self._graph, self._captured = self._capture()
        self.reset()

    @torch.inference_mode()
    def run(self, seen: Observation, count: int) -> StepOutput:
        with torch.cuda.device(self.device):
            # The input is not pinned: freeing pinned memory after a lasting CUDA error can abort the process.
            _overwrite(self._given, step_input(seen))
            if self.eager:
                sample, answers = self._advance_in_place()
            else:
                self._graph.replay()
                sample, answers = self._captured
            nearest_sample = upsample_on_device(seen.valid, count, sample)
            return StepOutput(map_tensors(torch.Tensor.cpu, answers), sample.indices[0].cpu(), nearest_sample)

    @torch.inference_mode()
    def reset(self) -> None:
        _overwrite(self.state, self._initial)

    def _advance_in_place(self) -> tuple[Sample, Answers]:
        sample, answers, state = advance(self.network, self.sampler, self._given, self.state)
        _overwrite(self.state, state)
        return sample, answers

    @torch.inference_mode()
    def _capture(self) -> tuple[torch.cuda.CUDAGraph, tuple[Sample, Answers]]:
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
            captured = self._advance_in_place()
        return graph, captured


def _overwrite(target: tuple, source: tuple) -> None:
    for old, new in zip(leaves(target), leaves(source), strict=True):
        old.copy_(new, non_blocking=True)
