"""The whole network: a pure function of fixed-shape tensors and its state, with no search in it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import ModelConfig
from ..frontend.neighbourhoods import NetworkInput
from ..ops.trees import map_tensors
from .backbones import BACKBONES
from .heads import ActionHead, PointOutputs
from .scene_memory import Scene, SceneMemory
from .timeline import FRAME_WIDTH, FrameFeatures, Timeline, TimelineState
from .token_cache import TokenCache


class NetworkState(NamedTuple):
    """What the network carries from frame to frame, for B streams."""

    token_cache: Tensor | None
    scene: Scene
    timeline: TimelineState | None


class Prediction(NamedTuple):
    """For T frames of B streams."""

    action: Tensor  # (B, T, actions) logits
    onset: Tensor  # (B, T) logit that the action has just begun
    points: PointOutputs
    frames: FrameFeatures | None  # for the teacher; None if nothing reads them


class Network(nn.Module):
    """Training gives it many frames of many streams, and the live step one frame of one."""

    def __init__(self, config: ModelConfig, answers_points: bool = True) -> None:
        """Unless it `answers_points`, its point head serves only as extra supervision in training."""
        super().__init__()
        self.answers_points = answers_points
        self.config, self.settings = config, config.network
        self.keeps_scene = True  # Evaluation turns it off, to measure how much a model leans on its scene memory.
        self.backbone = BACKBONES[self.settings.backbone](self.settings)
        self.token_window = TokenCache(self.settings, self.backbone.cached_tokens)
        self.memory = SceneMemory(self.settings)
        if not config.tracks:  # A model that tracks has no action for the scene as a whole.
            self.timeline = Timeline(self.settings.width, self.settings.traces)
            self.action_head = ActionHead(FRAME_WIDTH, len(config.action_classes))
        self.point_head = self.backbone.Head(config)
        self.track_network = Network(config.of_track_network(), answers_points=False) if config.track_network else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def initial_state(self, batch: int) -> NetworkState:
        """The state of streams that have not begun."""
        return NetworkState(
            self.token_window.empty(batch, self.device),
            Scene.empty(batch, self.settings.tokens, self.device),
            None if self.config.tracks else TimelineState.empty(batch, self.settings, self.device),
        )

    def forward(
        self, inputs: NetworkInput, state: NetworkState, labelled: slice | None = None
    ) -> tuple[Prediction, NetworkState]:
        """`labelled` picks the frames, among all B times T, whose points get answers. Training needs only some."""
        cache, scene, timeline = state
        window, tokens = inputs.window, self.backbone(inputs.local, inputs.window.ages)
        if cache is not None:
            tokens, cache = self.token_window(tokens, cache, inputs.cache_elapsed)
        features, scene = self.memory(scene, tokens, inputs)

        # In training the teacher may read the frames' features, even of a model with no actions.
        if timeline is not None and (self.config.action_classes or self.training):
            frames, timeline = self.timeline(features, timeline, window)
            action, onset = self.action_head(frames.summary)
        else:
            frames, action, onset = None, window.elapsed[..., :0], torch.zeros_like(window.interval)

        for_points = features, inputs.local, tokens.skips
        if labelled is not None:
            for_points = map_tensors(lambda field: field[labelled], for_points)
        return Prediction(action, onset, self.point_head(*for_points), frames), NetworkState(cache, scene, timeline)
