"""The fixed-shape part of a step, written once: the front end's searches, the network, and moving objects.

Training and batched scoring call `predict` on many frames. The live step calls `read_candidates`, runs a
`LiveNetwork` in whichever way its device is quickest, and calls `finish`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..frontend.history import Frames, Window
from ..frontend.neighbourhoods import GeometryState, NetworkInput, find_neighbourhoods
from ..frontend.samplers import Sample, Sampler
from ..model.blocks import full_precision
from ..model.network import Network, NetworkState, Prediction
from ..tracking.moving_objects import STILL, move_as_objects


class State(NamedTuple):
    """All that is carried from frame to frame, for B streams."""

    geometry: GeometryState
    network: NetworkState

    @staticmethod
    def initial(network: Network, batch: int) -> "State":
        return State(GeometryState.empty(batch, network.settings, network.device), network.initial_state(batch))


class StepInput(NamedTuple):
    """One frame of one stream, as the front end's first half leaves it."""

    candidates: Tensor  # (1, C, 4)
    pose: Tensor  # (1, 1, 4, 4) float64
    time: Tensor  # (1, 1) float64 seconds since the stream began
    chain: Tensor  # (1, 1) int32

    @staticmethod
    def example(candidates: int) -> "StepInput":
        """A sound input on the host, for warming up and tracing."""
        noise = torch.rand(1, candidates, 4, generator=torch.Generator().manual_seed(0)) + 1
        pose, time = torch.eye(4, dtype=torch.float64)[None, None], torch.zeros(1, 1, dtype=torch.float64)
        return StepInput(noise, pose, time, torch.zeros(1, 1, dtype=torch.int32))


class Answers(NamedTuple):
    """For one frame and its S sampled points."""

    label: Tensor  # (S,) index into the point classes
    confidence: Tensor  # (S,) its probability
    moving: Tensor  # (S,) logit
    velocity: Tensor  # (S, 3) m/s
    onset_and_actions: Tensor  # (1 + actions,) the probabilities that an action has just begun, and of each action


class LiveNetwork(nn.Module):
    """A network on one frame, with its logits turned into answers. This is what is exported and compiled."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: NetworkInput, state: NetworkState) -> tuple[Answers, NetworkState]:
        (action, onset, points, _), state = self.network(inputs, state)
        if len(self.network.config.point_classes) > 1:
            logits = points.point_class[0].t().contiguous()  # Long rows are quicker.
            best, label = logits.max(0)
            label, confidence = label + 1, 1 / (logits - best).exp().sum(0)
        else:  # Class 0, unlabelled, is the answer only of a model with no point classes.
            label, confidence = torch.zeros_like(points.moving[0]).long(), torch.ones_like(points.moving[0])
        scores = onset[0].sigmoid()
        if self.network.config.action_classes:
            scores = torch.cat([scores, action[0, 0].softmax(-1)])
        return Answers(label, confidence, points.moving[0], points.velocity[0], scores), state


def predict(network: Network, frames: Frames, state: State, labelled: slice | None = None) -> tuple[Prediction, State]:
    """Run T sampled frames of B streams. `labelled` picks the frames, among all B times T, whose points get answers."""
    inputs, state = _find_inputs(network, frames, state, None)
    prediction, network_state = network(inputs, state.network, labelled)
    if network.settings.has_pyramid:
        points, window, rows = prediction.points, inputs.window, labelled or slice(None)
        if network.training:
            points = points._replace(moving=_once_comparable(points.moving, window.ages[rows]))
        else:
            moved = map(_with_objects, points.moving, window.surfaces[rows], window.ages[rows])
            moving, velocity = (torch.stack(field) for field in zip(*moved, strict=True))
            points = points._replace(moving=moving, velocity=velocity)
        prediction = prediction._replace(points=points)
    return prediction, State(state.geometry, network_state)


def read_candidates(
    network: Network, sampler: Sampler, given: StepInput, state: State
) -> tuple[Sample, NetworkInput, State]:
    """Sample one frame's candidates, and make the network's input of the sample."""
    sample = sampler.sample(given.candidates)
    frames = Frames(sample.surface[None], given.pose, given.time, given.chain)
    return sample, *_find_inputs(network, frames, state, sample.neighbours)


def finish(network: Network, answers: Answers, window: Window) -> Answers:
    """One frame's answers, with the motion of a scan made that of whole objects."""
    if not network.settings.has_pyramid:
        return answers
    moving, velocity = _with_objects(answers.moving, window.surfaces[0], window.ages[0])
    return answers._replace(moving=moving, velocity=velocity)


def _find_inputs(
    network: Network, frames: Frames, state: State, neighbours: Tensor | None
) -> tuple[NetworkInput, State]:
    if not network.keeps_scene:
        empty = State.initial(network, len(frames.time))
        geometry = state.geometry._replace(tokens=empty.geometry.tokens)
        state = State(geometry, state.network._replace(scene=empty.network.scene))
    with full_precision(frames.surface):
        inputs, geometry = find_neighbourhoods(network.config, frames, state.geometry, neighbours)
    return inputs, State(geometry, state.network)


def _once_comparable(moving: Tensor, ages: Tensor) -> Tensor:
    """A stream's first scan has no earlier one, and so shows no motion."""
    return torch.where(ages[..., 1:2] > 0, moving, STILL)


def _with_objects(moving: Tensor, surfaces: Tensor, ages: Tensor) -> tuple[Tensor, Tensor]:
    return move_as_objects(_once_comparable(moving, ages), surfaces, ages)
