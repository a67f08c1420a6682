"""The neural scene model (NSM4D, sections 4.3 to 4.5): tokens that follow the scene and remember it.

The front end says where the tokens go: see `frontend/association.py`. Their features change only through a bounded
gate, and fade with time, so that a stream may be longer than any in training.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.association import Association
from ..frontend.neighbourhoods import NetworkInput
from ..ops.neighbours import gather
from .backbones.convolution import MOTION_WIDTH, Tokens
from .blocks import Attention, FeedForward, distance_bias, mlp, squash

FEATURE_WIDTH = 32
MAX_RATE = 12.0  # a second, at which a token in view takes up what it sees
EXPIRED = -30.0  # attention bias


class Scene(NamedTuple):
    """The features of the M tokens of B streams."""

    geometry: Tensor  # (B, M, FEATURE_WIDTH)
    motion: Tensor  # (B, M, FEATURE_WIDTH)

    @staticmethod
    def empty(batch: int, tokens: int, device: torch.device) -> "Scene":
        return Scene(*(torch.zeros(batch, tokens, FEATURE_WIDTH, device=device) for _ in Scene._fields))


class GatedCell(nn.Module):
    """A recurrent cell whose gate is a rate, so that it acts alike at any frame rate. Its state stays in [-1, 1]."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.observe = nn.Linear(inputs, 2 * FEATURE_WIDTH)
        self.recall = nn.Linear(FEATURE_WIDTH, 2 * FEATURE_WIDTH, bias=False)

    def forward(self, state: Tensor, features: Tensor, association: Association, interval: Tensor) -> Tensor:
        """Carry (B, M, C) through T frames, whose tokens are `features`. Returns the state after each."""
        by_frame = *interval.shape, state.shape[1], -1
        observed = (association.sources @ self.observe(features)).view(by_frame).unbind(1)
        exposure = association.seen.view(by_frame) * (-MAX_RATE * interval[..., None, None])
        parent, inherited = association.parent.view(*interval.shape, -1), association.inherited.view(by_frame)
        states = []
        for t, observation in enumerate(observed):
            state = gather(state, parent[:, t]) * inherited[:, t]
            gate, proposal = (observation + self.recall(state)).float().split(FEATURE_WIDTH, -1)
            proposal = proposal.tanh()
            state = proposal + (state - proposal) * torch.exp(exposure[:, t] * torch.sigmoid(gate - 1))
            states.append(state)
        return torch.stack(states, 1)


class SceneMemory(nn.Module):
    """Updates the scene's tokens from each frame's, which then query them by cross-attention."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.max_age = settings.input.association.max_age_s
        inputs = {"geometry": settings.width, "motion": MOTION_WIDTH}
        self.cells = nn.ModuleDict({kind: GatedCell(inputs[kind]) for kind in settings.memory})
        self.queries = nn.ModuleDict(
            {kind: Attention(settings.width, 2 * FEATURE_WIDTH, 2 * FEATURE_WIDTH) for kind in settings.memory}
        )
        if settings.memory:
            self.place = mlp(5, FEATURE_WIDTH, FEATURE_WIDTH)
            self.norm = nn.LayerNorm(settings.width)
        self.feed_forward = FeedForward(settings.width)

    def forward(self, scene: Scene, tokens: Tokens, inputs: NetworkInput) -> tuple[Tensor, Scene]:
        """Fold the frames into the scene. Returns their tokens (F, A, width), with what the scene told them."""
        features, association = tokens.geometry, inputs.association
        if association is None:
            return self.feed_forward(features), scene

        age = association.age[..., None]
        place = self.place(torch.cat([squash(association.position / 2, 8), age, torch.exp(-4 * age)], -1))
        expired = (association.age >= self.max_age).float()[:, None, None]
        bias = distance_bias(inputs.local.anchors, association.position) + EXPIRED * expired
        query = self.norm(features)
        observed = {"geometry": query, "motion": tokens.motion}
        for kind, cell in self.cells.items():
            states = cell(getattr(scene, kind), observed[kind], association, inputs.window.interval)
            scene = scene._replace(**{kind: states[:, -1]})
            remembered = torch.cat([states.flatten(0, 1).to(place.dtype), place], -1)
            features = features + self.queries[kind](query, remembered, bias)
        return self.feed_forward(features), scene
