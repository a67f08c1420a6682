"""The engine for a GPU. The fixed-shape part of a step is fused, captured once, and replayed as one CUDA graph."""

import copy

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.front_end import Observation
from ..frontend.samplers import Sample, Sampler, sampler_for
from ..model.network import Network
from ..ops.kernels.plain import Blocks
from ..ops.trees import leaves, map_tensors
from .cuda_graph import CudaGraph, overwrite
from .cuda_scan import CudaScanSampler, ScanGraph, Uploads
from .engine import Engine, StepOutput, step_input
from .step import Answers, LiveNetwork, State, StepInput, finish, read_candidates
from .upsampling import search_blocks, upsample_on_device


def advance(network: Network, sampler: Sampler, given: StepInput, state: State) -> tuple[Sample, Answers, State]:
    """The whole fixed-shape step. Nothing in it reads a tensor's value on the host."""
    sample, inputs, state = read_candidates(network, sampler, given, state)
    answers, network_state = LiveNetwork(network)(inputs, state.network)
    return sample, finish(network, answers, inputs.window), State(state.geometry, network_state)


class Step(nn.Module):
    """`advance`, with its results as the engine needs them: one array for the host, and the sample for upsampling."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.sampler = network, sampler_for(network.settings)
        answers = Answers.layout(network.config)
        self._layout = answers.label, answers  # The sampled rows have the shape and type of the labels.

    def example(self, device: torch.device) -> tuple[StepInput, State]:
        """Sound arguments, for warming up and tracing."""
        arguments = StepInput.example(self.network.settings.candidates), State.initial(self.network, 1)
        return map_tensors(lambda field: field.to(device, copy=True), arguments)

    def forward(self, given: StepInput, state: State) -> tuple[Tensor, Blocks, State]:
        sample, answers, state = advance(self.network, self.sampler, given, state)
        packed = torch.cat([field.flatten().float() for field in leaves((sample.indices, answers))])
        return packed, search_blocks(sample), state

    def unpack(self, packed: Tensor) -> tuple[Answers, Tensor]:
        """The answers, and which candidates they are for."""
        parts = iter(packed.split([field.numel() for field in leaves(self._layout)]))
        sampled, answers = map_tensors(lambda field: next(parts).view(field.shape).to(field.dtype), self._layout)
        return answers, sampled


class CudaEngine(Engine):
    """Nothing here is pinned, as freeing pinned memory after a lasting CUDA error can abort the process."""

    def __init__(self, network: Network, device: torch.device, fused: bool) -> None:
        # It takes a copy, as weights cannot be fetched back from a GPU that has failed.
        super().__init__(copy.deepcopy(network).to(device), device)
        self._step, self._uploads = Step(self.network), Uploads(device)
        self._initial = State.initial(self.network, 1)
        self._given, self.state = self._step.example(device)
        with torch.cuda.device(device):
            self._stream = torch.cuda.Stream()
            self._graph = CudaGraph(self._step, (self._given, self.state), fused, carries_state=True)
            self._scan = ScanGraph(network.settings, device, fused) if network.settings.sampling == "voxels" else None
        self.reset()

    def new_sampler(self, settings: NetworkSettings) -> Sampler:
        return CudaScanSampler(settings, self._scan, self._uploads) if self._scan else sampler_for(settings)

    @torch.inference_mode()
    def run(self, seen: Observation, count: int) -> StepOutput:
        packed, blocks, _ = self._graph.results
        with torch.cuda.device(self.device):
            # The graph has a stream of its own, so that the whole cloud is uploaded while it runs.
            current = torch.cuda.current_stream()
            overwrite(self._given, step_input(seen))
            self._stream.wait_stream(current)
            with torch.cuda.stream(self._stream):
                self._graph.replay()
            try:
                points = self._uploads.of(seen.valid.points)
                rows = torch.from_numpy(seen.valid.rows).to(self.device, non_blocking=True)
            finally:
                current.wait_stream(self._stream)
            nearest_sample = upsample_on_device(points, rows, count, blocks, self.network.settings.samples)
            return StepOutput(*self._step.unpack(packed.cpu()), nearest_sample)  # The only wait for the GPU.

    @torch.inference_mode()
    def reset(self) -> None:
        overwrite(self.state, self._initial)
