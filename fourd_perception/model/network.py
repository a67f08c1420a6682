"""The whole network. Training gives it many frames of many streams, and the live step one frame of one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import ModelConfig
from ..frontend.history import Frames, look_back
from .backbones.p4transformer import BACKBONES
from .blocks import exact
from .heads import ActionHead
from .scene_memory import Scene, SceneMemory
from .timeline import FRAME_WIDTH, FrameFeatures, Past, Timeline
from .token_cache import Digests, TokenWindow


class State(NamedTuple):
    history: Frames
    digests: Digests
    scene: Scene
    past: Past


class Prediction(NamedTuple):
    action: Tensor  # (B, T, actions) logits
    onset: Tensor  # (B, T) logit that the action has just begun
    point_class: Tensor  # (F, S, classes - 1) logits; `unlabelled` is never predicted
    moving: Tensor  # (F, S) logit
    velocity: Tensor  # (F, S, 3) m/s
    # For the teacher:
    points: Tensor  # (F, S, C)
    frames: FrameFeatures


class Network(nn.Module):
    lags: Tensor

    def __init__(self, description: ModelConfig) -> None:
        super().__init__()
        self.settings = settings = description.network
        self.register_buffer("lags", torch.tensor(settings.lags), persistent=False)
        self.backbone = BACKBONES[settings.backbone](settings)
        self.token_window = TokenWindow(settings, self.backbone.digest_size)
        self.memory = SceneMemory(settings, description.range_m[1])
        self.timeline = Timeline(settings.width, settings.traces)
        self.action_head = ActionHead(FRAME_WIDTH, len(description.action_classes))
        self.point_head = self.backbone.Head(settings, len(description.point_classes) - 1)

    def initial_state(self, batch: int) -> State:
        device = self.lags.device
        return State(
            Frames.empty(batch, self.settings, device),
            self.token_window.empty(batch, device),
            Scene.empty(batch, self.settings.tokens, device),
            Past.empty(batch, self.settings, device),
        )

    def forward(self, frames: Frames, state: State, labelled: slice = slice(None)) -> tuple[Prediction, State]:
        """`labelled` picks the frames, among all B times T, whose points get answers. Training needs only some."""
        with exact(frames.surface):
            window, history = look_back(state.history, frames, self.lags, self.settings)
        local, digests = self.token_window(self.backbone(window), state.digests, frames.time)
        tokens, scene = self.memory(state.scene, local, window)
        features, past = self.timeline(tokens, state.past, window)
        action, onset = self.action_head(features.summary)
        per_point = self.point_head(*(field[labelled] for field in (tokens, *local.detail)))
        prediction = Prediction(action, onset, *per_point, features)  # type: ignore[call-arg]
        return prediction, State(history, digests, scene, past)
