"""The neural scene model (NSM4D, sections 4.3 to 4.5): tokens that follow the scene and remember it.

The paper pools every token anew at each frame, which drifts on streams longer than those seen in training. Here a
token keeps its identity, its features change only through a bounded gate, and all of it fades with time.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import NetworkSettings
from ..frontend.history import Window
from ..ops.neighbours import farthest_points, gather
from ..ops.transforms import apply
from .backbones.convolution import MOTION_WIDTH, Tokens
from .blocks import Attention, FeedForward, distance_bias, distances, exact, mlp, squash

FEATURE_WIDTH = 32
MAX_AGE = 3.0  # seconds unseen, after which a token's slot is free
FADE_TIME = 3.0
NEWCOMER_WEIGHT = 0.4  # Below a token in view, so that tokens are replaced only where the scene has outgrown them.


class Scene(NamedTuple):
    position: Tensor  # (B, M, 3) in the sensor's frame, in token radii
    age: Tensor  # (B, M) seconds since the token was last seen
    geometry: Tensor  # (B, M, FEATURE_WIDTH)
    motion: Tensor  # (B, M, FEATURE_WIDTH)

    @staticmethod
    def empty(batch: int, tokens: int, device: torch.device) -> "Scene":
        position, geometry, motion = (
            torch.zeros(batch, tokens, size, device=device) for size in (3, FEATURE_WIDTH, FEATURE_WIDTH)
        )
        return Scene(position, torch.full((batch, tokens), MAX_AGE, device=device), geometry, motion)


class Lineage(NamedTuple):
    """Where each token of the merged scene comes from. It depends on geometry alone."""

    position: Tensor  # (B, M, 3) about the frame's centre
    age: Tensor  # (B, M)
    parent: Tensor  # (B, M) the old token whose features it carries on
    inherited: Tensor  # (B, M) the share of them that it keeps
    seen: Tensor  # (B, M) from 0, out of view, to 1
    sources: Tensor  # (B, M, A) weights over this frame's tokens


def shift(position: Tensor, anchors: Tensor, flow: Tensor) -> Tensor:
    """Move tokens by the mean flow that starts near them. Those out of view have none, and stay in place."""
    nearness = torch.exp(-2 * distances(position, anchors - flow).square())
    return position + nearness @ flow / (nearness.sum(-1, keepdim=True) + 0.05)


def merge(position: Tensor, age: Tensor, anchors: Tensor, interval: Tensor) -> Lineage:
    """Choose, among the shifted tokens and the frame's own, as many as there were: spread out and recently seen."""
    count = position.shape[1]
    alive = age < MAX_AGE
    pool = torch.cat([position, anchors], 1)
    weights = torch.cat([alive * torch.exp(-age), torch.full_like(anchors[..., 0], NEWCOMER_WEIGHT)], 1)
    kept = farthest_points(pool, weights, count)
    merged = gather(pool, kept)

    # A newcomer takes over the past of the nearest token, as that is most likely the same thing, moved.
    gap, parent = (distances(merged, position) + 1e3 * ~alive[:, None]).min(-1)
    reach = distances(merged, anchors)
    seen = torch.sigmoid(8 * (1.1 - reach.amin(-1)))
    age = torch.where(kept < count, age.gather(1, kept.clamp_max(count - 1)) + interval[:, None], 0)
    age = (age * (1 - seen)).clamp_max(MAX_AGE)
    inherited = torch.exp(-(gap - 0.1).square() / 8 - interval[:, None] / FADE_TIME)
    return Lineage(merged, age, parent, inherited, seen, torch.softmax(-3 * reach.square(), -1))


class GatedCell(nn.Module):
    """A recurrent cell whose gate is a rate, so that it acts alike at any frame rate. Its state stays in [-1, 1]."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.observe = nn.Linear(inputs, 2 * FEATURE_WIDTH)
        self.recall = nn.Linear(FEATURE_WIDTH, 2 * FEATURE_WIDTH, bias=False)

    def forward(self, state: Tensor, features: Tensor, lineage: Lineage, interval: Tensor) -> Tensor:
        """Carry (B, M, C) through T frames, whose tokens are `features`. Returns the state after each."""
        batch, length = interval.shape
        observed = (lineage.sources @ self.observe(features)).unflatten(0, (batch, length)).unbind(1)
        exposure = lineage.seen.view(batch, length, -1, 1) * (-12 * interval[..., None, None])
        parent, inherited = lineage.parent.view(batch, length, -1), lineage.inherited.view(batch, length, -1, 1)
        states = []
        for t in range(length):
            state = gather(state, parent[:, t]) * inherited[:, t]
            gate, proposal = (observed[t] + self.recall(state)).float().chunk(2, -1)
            state = torch.lerp(proposal.tanh(), state, torch.exp(exposure[:, t] * torch.sigmoid(gate - 1)))
            states.append(state)
        return torch.stack(states, 1)


class SceneMemory(nn.Module):
    def __init__(self, settings: NetworkSettings, range_m: float) -> None:
        super().__init__()
        self.range = range_m / settings.radius + 1
        inputs = {"geometry": settings.width, "motion": MOTION_WIDTH}
        self.cells = nn.ModuleDict({kind: GatedCell(inputs[kind]) for kind in settings.memory})
        self.queries = nn.ModuleDict(
            {kind: Attention(settings.width, 2 * FEATURE_WIDTH, 2 * FEATURE_WIDTH) for kind in settings.memory}
        )
        if settings.memory:
            self.place = mlp(5, FEATURE_WIDTH, FEATURE_WIDTH)
            self.norm = nn.LayerNorm(settings.width)
        self.feed_forward = FeedForward(settings.width)

    def forward(self, scene: Scene, tokens: Tokens, window: Window) -> tuple[Tensor, Scene]:
        """Fold the frames into the scene. Returns their tokens (F, A, width), with what the scene told them."""
        features = tokens.geometry
        if not self.cells:
            return self.feed_forward(features), scene
        with exact(features):
            lineage, scene = self._follow(scene, tokens, window)

        age = lineage.age[..., None]
        place = self.place(torch.cat([squash(lineage.position / 2, 8), age, torch.exp(-4 * age)], -1))
        bias = distance_bias(tokens.position, lineage.position) - 30.0 * (lineage.age >= MAX_AGE)[:, None, None]
        query = self.norm(features)
        for kind, cell in self.cells.items():
            states = cell(
                getattr(scene, kind), query if kind == "geometry" else tokens.motion, lineage, window.interval
            )
            scene = scene._replace(**{kind: states[:, -1]})
            remembered = torch.cat([states.flatten(0, 1).to(place.dtype), place], -1)
            features = features + self.queries[kind](query, remembered, bias)
        return self.feed_forward(features), scene

    def _follow(self, scene: Scene, tokens: Tokens, window: Window) -> tuple[Lineage, Scene]:
        anchors = tokens.position.unflatten(0, window.interval.shape)
        flow = tokens.velocity.view_as(anchors) * window.interval[..., None, None]
        position, age, steps = scene.position, scene.age, []
        for t in range(anchors.shape[1]):
            centre, position = window.centre[:, t, None], apply(window.ego[:, t], position)
            age = torch.where(position.norm(dim=-1) > self.range, MAX_AGE, age)
            shifted = shift(position - centre, anchors[:, t], flow[:, t])
            steps.append(merge(shifted, age, anchors[:, t], window.interval[:, t]))
            position, age = steps[-1].position + centre, steps[-1].age
        lineage = Lineage(*(torch.stack(field, 1).flatten(0, 1) for field in zip(*steps, strict=True)))
        return lineage, scene._replace(position=position, age=age)
