"""The fixed-shape part of a step, written once: the front end's searches, the network, and moving objects.

Training and batched scoring call `predict` on many frames. The live step calls `read_candidates`, runs a
`LiveNetwork` in whichever way its device is quickest, and calls `finish`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..config import ModelConfig
from ..frontend.history import Frames, Window
from ..frontend.neighbourhoods import GeometryState, NetworkInput, find_neighbourhoods
from ..frontend.samplers import Sample, Sampler
from ..model.blocks import full_precision
from ..model.network import Network, NetworkState, Prediction
from ..model.object_head import FIELD_SIZES
from ..tracking.moving_objects import STILL, move_as_objects


class State(NamedTuple):
    """All that is carried from frame to frame, for B streams."""

    geometry: GeometryState
    network: NetworkState

    @staticmethod
    def initial(network: Network, batch: int) -> "State":
        """Of streams that have not begun."""
        return State(GeometryState.empty(batch, network.settings, network.device), network.initial_state(batch))


class StepInput(NamedTuple):
    """One frame of one stream, as the front end's first half leaves it."""

    candidates: Tensor  # (1, C, 4)
    pose: Tensor  # (1, 1, 4, 4) float64
    time: Tensor  # (1, 1) float64 seconds since the stream began
    chain: Tensor  # (1, 1) int32

    @staticmethod
    def on_host(candidates: np.ndarray, pose: np.ndarray, time: float, chain: int) -> "StepInput":
        """From (C, 4) candidates and a (4, 4) pose."""
        fields = candidates[None], pose[None, None], np.full((1, 1), time, np.float64), np.full((1, 1), chain, np.int32)
        return StepInput(*map(torch.from_numpy, fields))

    @staticmethod
    def example(candidates: int) -> "StepInput":
        """A sound input on the host, for warming up and tracing."""
        noise = torch.rand(1, candidates, 4, generator=torch.Generator().manual_seed(0)) + 1
        pose, time = torch.eye(4, dtype=torch.float64)[None, None], torch.zeros(1, 1, dtype=torch.float64)
        return StepInput(noise, pose, time, torch.zeros(1, 1, dtype=torch.int32))


class Answers(NamedTuple):
    """For one frame and its S sampled points."""

    onset_and_actions: Tensor  # (1 + actions,) the probabilities that an action has just begun, and of each action
    # A track network has none of the rest.
    label: Tensor = None  # type: ignore[assignment]  # (S,) index into the point classes
    confidence: Tensor = None  # type: ignore[assignment]  # (S,) its probability
    moving: Tensor = None  # type: ignore[assignment]  # (S,) logit
    velocity: Tensor = None  # type: ignore[assignment]  # (S, 3) m/s
    # From a model that tracks:
    membership: Tensor | None = None  # (kinds, S) the probability of belonging to each kind of track
    votes: Tensor | None = None  # (S, C) packed `Votes`

    @staticmethod
    def layout(config: ModelConfig) -> "Answers":
        """Tensors with the shapes and types of a model's answers, and no values."""
        size, tracks, empty = config.network.samples, config.tracks, partial(torch.empty, device="meta")
        per_point = empty(size, dtype=torch.int64), empty(size), empty(size), empty(size, 3)
        if not tracks:
            return Answers(empty(1 + len(config.action_classes)), *per_point)
        votes = empty(size, sum(FIELD_SIZES) + len(tracks.postures))
        return Answers(empty(1), *per_point, empty(len(tracks.classes), size), votes)


class LiveNetwork(nn.Module):
    """A network on one frame, with its logits turned into answers. This is what is exported and compiled."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: NetworkInput, state: NetworkState) -> tuple[Answers, NetworkState]:
        (action, onset, points, _), state = self.network(inputs, state)
        scores = torch.cat([onset[0].sigmoid(), action[0, 0].softmax(-1)]) if action.shape[-1] else onset[0].sigmoid()
        if not self.network.answers_points:
            return Answers(scores), state
        moving, velocity, config = points.moving[0], points.velocity[0], self.network.config
        if len(config.point_classes) == 1:  # Class 0, unlabelled, is the answer only of a model with no other.
            return Answers(scores, torch.zeros_like(moving).long(), torch.ones_like(moving), moving, velocity), state

        logits = points.point_class[0].t().contiguous()  # (classes - 1, S): long rows are quicker.
        best, label = logits.max(0)
        odds = (logits - best).exp()
        if points.votes is None:
            return Answers(scores, label + 1, 1 / odds.sum(0), moving, velocity), state
        label, confidence, membership = _label_by_kind(odds / odds.sum(0), config)
        return Answers(scores, label, confidence, moving, velocity, membership, points.votes[0]), state


def _label_by_kind(probabilities: Tensor, config: ModelConfig) -> tuple[Tensor, Tensor, Tensor]:
    """Each point's class and its probability, and `Answers.membership`.

    The classes of one kind of track compete with the rest together, or a person would be lost between their parts.
    """
    assert config.tracks
    rows = dict(zip(list(config.point_classes)[1:], probabilities.unbind(0), strict=True))
    merits, totals = dict(rows), []
    for names in config.tracks.classes.values():
        totals.append(torch.stack([rows[name] for name in names]).sum(0))
        merits |= {name: totals[-1] + 1e-3 * rows[name] for name in names}
    label = torch.stack(list(merits.values())).argmax(0)
    return label + 1, probabilities.gather(0, label[None])[0], torch.stack(totals)


def predict(network: Network, frames: Frames, state: State, labelled: slice | None = None) -> tuple[Prediction, State]:
    """Run T sampled frames of B streams. `labelled` picks the frames, among all B times T, whose points get answers."""
    inputs, state = _find_inputs(network, frames, state, None)
    prediction, network_state = network(inputs, state.network, labelled)
    if network.settings.has_pyramid:
        points, window, rows = prediction.points, inputs.window, labelled or slice(None)
        if network.training or network.config.tracks:
            points = points._replace(moving=_once_comparable(points.moving, window.ages[rows]))
        else:
            moved = map(_with_objects, points.moving, window.surfaces[rows], window.ages[rows])
            moving, velocity = (torch.stack(field) for field in zip(*moved, strict=True))
            points = points._replace(moving=moving, velocity=velocity)
        prediction = prediction._replace(points=points)
    return prediction, State(state.geometry, network_state)


def read_candidates(
    network: Network, sampler: Sampler, given: StepInput, state: State, sample: Sample | None = None
) -> tuple[Sample, NetworkInput, State]:
    """Sample one frame's candidates, and make the network's input of the sample, which may be at hand already."""
    sample = sample or sampler.sample(given.candidates)
    frames = Frames(sample.surface[None], given.pose, given.time, given.chain)
    return sample, *_find_inputs(network, frames, state, sample.neighbours)


def finish(network: Network, answers: Answers, window: Window) -> Answers:
    """One frame's answers, with the motion of a scan made that of whole objects."""
    if not network.settings.has_pyramid:
        return answers
    if network.config.tracks:
        return answers._replace(moving=_once_comparable(answers.moving, window.ages[0]))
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
