"""An engine runs the fixed-shape part of a step on one device, and holds its state. This is the CPU's."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..config import NetworkSettings
from ..devices import CPU, cause_of
from ..frontend.front_end import Observation
from ..frontend.neighbourhoods import NetworkInput
from ..frontend.samplers import Candidates, Sample, Sampler, sampler_for
from ..model.network import Network, NetworkState
from ..ops.parallel import started
from .named_tensors import GraphNetwork
from .step import Answers, LiveNetwork, State, StepInput, finish, read_candidates
from .upsampling import HostUpsampling

log = logging.getLogger(__name__)
RunNetwork = Callable[[NetworkInput, NetworkState], tuple[Answers, NetworkState]]


class StepOutput(NamedTuple):
    """What an engine makes of one frame."""

    answers: Answers  # on the host
    sampled: Tensor  # (S,) on the host: which of the candidates they are for
    nearest_sample: Tensor  # (N,) int32 on the engine's device: see `HostUpsampling.finish`


class Engine(ABC):
    """Follows one stream at a time."""

    state: State

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device, self.sampler = network, device, sampler_for(network.settings)

    def begin_sampling(self, candidates: Candidates) -> None:  # noqa: B027
        """The next frame's candidates are known, and odometry is about to run. An engine may use that time."""

    @abstractmethod
    def run(self, seen: Observation, count: int) -> StepOutput:
        """Take the next frame, which had `count` rows."""

    @abstractmethod
    def reset(self) -> None:
        """Forget the stream."""

    def new_sampler(self, settings: NetworkSettings) -> Sampler:
        """For the front end, when a stream begins. An engine may move some of its work to the device."""
        return sampler_for(settings)

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """The scene memory's living tokens: (M, 3) metres in the model's axes, and (M,) seconds since each was seen."""
        positions, ages = (field[0].cpu().numpy() for field in self.state.geometry.tokens)
        alive = ages < self.network.settings.input.association.max_age_s
        return positions[alive] * self.network.settings.radius, ages[alive]


class CpuEngine(Engine):
    """The front end's kernels in numba, and the network in ONNX Runtime where that is the quicker."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.to(CPU), CPU)
        self.run_network = quickest_on_cpu(self.network)
        self._early: tuple[Candidates, Callable[[], Sample]] | None = None
        self.reset()

    def begin_sampling(self, candidates: Candidates) -> None:
        self._early = candidates, started(lambda: self.sampler.sample(torch.from_numpy(candidates.points[None])))

    @torch.inference_mode()
    def run(self, seen: Observation, count: int) -> StepOutput:
        early, self._early = self._early, None
        sample = early[1]() if early and early[0] is seen.candidates else None
        sample, inputs, state = read_candidates(self.network, self.sampler, step_input(seen), self.state, sample)
        upsampling = HostUpsampling(seen.valid, count, sample)
        answers, network_state = self.run_network(inputs, state.network)
        answers, self.state = finish(self.network, answers, inputs.window), State(state.geometry, network_state)
        return StepOutput(answers, sample.indices[0], upsampling.finish())

    def reset(self) -> None:
        self.state = State.initial(self.network, 1)


def step_input(seen: Observation) -> StepInput:
    """On the host."""
    return StepInput.on_host(seen.candidates.points, seen.pose, seen.time, seen.chain)


def quickest_on_cpu(network: Network) -> RunNetwork:
    """The live network, in whichever runtime suits it."""
    # A scan's time goes to maxima over neighbours, for which our kernel makes no copies and ONNX's operators do.
    if network.settings.has_pyramid:
        return LiveNetwork(network)
    try:
        from .compiled import OnnxSession

        return GraphNetwork(OnnxSession(network))
    except Exception as error:  # The exporter and the runtime each have their own kinds.
        log.warning("The network runs in PyTorch, at about half the speed, as ONNX failed: %s", cause_of(error))
        return LiveNetwork(network)
