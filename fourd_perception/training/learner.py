"""The point network with its teacher, as one module from a batch to its losses."""

import torch
from torch import Tensor, nn

from ..config import UNLABELLED_COLOUR, ModelConfig
from ..datasets.records import frames_of
from ..model.blocks import full_precision
from ..model.checkpoint import load_model
from ..model.network import Network
from ..model.object_head import Votes
from ..model.timeline import FrameFeatures
from ..runtime.step import State, predict
from ..types import UNLABELLED
from .losses import action_loss, foreground_loss, motion_loss, onset_loss, point_loss, point_overlap_loss, vote_losses
from .recipe import Recipe
from .teacher.teacher import Teacher

BOX_FIELDS = "box", "box_centre", "box_size", "box_heading", "posture"


class Learner(nn.Module):
    """The network that is being trained, and its teacher if the recipe has one."""

    class_weights: Tensor
    tracked_classes: Tensor

    def __init__(self, recipe: Recipe, description: ModelConfig, class_weights: Tensor) -> None:
        super().__init__()
        self.recipe, self.description = recipe, description
        self.network = Network(description)
        if recipe.init:
            network = load_model(recipe.init)[1]
            if recipe.data.per_track and network.track_network:
                network = network.track_network
            load_matching(self.network, network)
            _match_classes(self.network, description, network, network.config)
        if recipe.point_head_only:
            self.network.requires_grad_(False).point_head.requires_grad_(True)
        self.teacher = (
            Teacher(recipe.teacher, description, self.network.point_head.width)
            if recipe.teacher.kind != "none"
            else None
        )
        self.register_buffer("class_weights", class_weights, persistent=False)
        tracked = (
            {name for names in description.tracks.classes.values() for name in names} if description.tracks else ()
        )
        is_tracked = torch.tensor([name in tracked for name in description.point_classes][1:], dtype=torch.float32)
        self.register_buffer("tracked_classes", is_tracked, persistent=False)

    def forward(self, batch: dict[str, Tensor], state: State, step: int) -> tuple[dict[str, Tensor], State]:
        """Each loss comes weighted; their sum is the total."""
        recipe, actions = self.recipe, batch["action"]
        labelled = slice(step % min(recipe.label_every, actions.numel()), None, recipe.label_every)
        prediction, state = predict(self.network, frames_of(batch), state, labelled)
        points = prediction.points

        labels, moving, velocity = (batch[name].flatten(0, 1)[labelled] for name in ("label", "moving", "velocity"))
        speed = self.description.moving_speed
        losses = {"motion": motion_loss(points.moving, points.velocity, moving, velocity, speed)}
        if recipe.overlap_weight:
            overlap = point_overlap_loss(points.point_class, points.moving, labels, moving)
            losses["overlap"] = recipe.overlap_weight * overlap
        if points.point_class.shape[-1]:
            losses["point"] = recipe.point_weight * point_loss(points.point_class, labels, self.class_weights)
        if points.votes is not None:
            boxes = {name: batch[name].flatten(0, 1)[labelled] for name in BOX_FIELDS}
            with full_precision(labels):
                losses["foreground"] = foreground_loss(points.point_class, labels, self.tracked_classes)
                sampled = batch["surface"].flatten(0, 1)[labelled, :, :3].float()
                for name, loss in vote_losses(Votes.unpack(points.votes), sampled, boxes).items():
                    losses[name] = recipe.vote_weight * loss
        if recipe.clip_frames:
            # A clip is judged at its end. Its earlier frames still teach, and serve shorter clips.
            lateness = torch.linspace(0.1, 1, actions.shape[1], device=actions.device).square()
            losses["action"] = action_loss(prediction.action, actions, lateness)
        elif "action_segmentation" in recipe.tasks:
            losses["action"] = action_loss(prediction.action, actions)
            losses["onset"] = onset_loss(prediction.onset, batch["onset"], actions)
        if self.teacher and prediction.frames:
            shown = slice(recipe.teacher.streams)
            pictured = {name: values[shown] for name, values in batch.items()}
            losses |= self.teacher(
                pictured,
                FrameFeatures(*(field[shown] for field in prediction.frames)),
                self.network.timeline.transformer,
                self.class_weights,
                points.features,
            )
        return losses, state

    def export(self, trained: nn.Module) -> tuple[ModelConfig, Network]:
        """The point network alone, without the classes that served only as extra supervision."""
        description = self.description
        if self.recipe.tracker:
            return with_track_network(*load_model(self.recipe.tracker), description, trained)
        if "semantic_segmentation" not in self.recipe.tasks:
            description = description.model_copy(update={"point_classes": {UNLABELLED: UNLABELLED_COLOUR}})
        network = Network(description)
        load_matching(network, trained)
        return description, network


def with_track_network(
    config: ModelConfig, tracker: Network, own: ModelConfig, trained: nn.Module
) -> tuple[ModelConfig, Network]:
    """One model, of a `tracker` and of a network that was trained on single tracks. It replaces any earlier one."""
    taken = {name: getattr(own, name) for name in ("name", "action_classes", "decoder")}
    credit = f"{config.training_data}. Actions: {own.training_data}"
    config = config.model_copy(update=taken | {"track_network": own.network, "training_data": credit})
    network = Network(config)
    assert network.track_network
    load_matching(network, tracker)
    load_matching(network.track_network, trained)
    return config, network


def load_matching(target: nn.Module, source: nn.Module) -> None:
    """Copy the weights that fit. A head for other classes keeps its last rows: they are motion and onset."""
    own = target.state_dict()
    for name, value in source.state_dict().items():
        shared = _SHARED_ROWS.get(name.rpartition(".")[0])
        if name in own and own[name].shape == value.shape:
            own[name].copy_(value)
        elif name in own and own[name].shape[1:] == value.shape[1:] and shared:
            own[name][-shared:] = value[-shared:]


def _match_classes(target: Network, description: ModelConfig, source: Network, base: ModelConfig) -> None:
    """A class starts from the base's row of its name, or else from nothing."""
    own, points = target.state_dict(), (list(description.point_classes)[1:], list(base.point_classes)[1:])
    for name, value in source.state_dict().items():
        if name.rpartition(".")[0] in _SHARED_ROWS and name in own and own[name].shape[1:] == value.shape[1:]:
            new, old = points if name.startswith("point") else (description.action_classes, base.action_classes)
            for row, label in enumerate(new):
                own[name][row] = value[old.index(label)] if label in old else 0


_SHARED_ROWS = {"point_head.out.2": 4, "point_head.out.1": 1, "action_head.layers.2": 1}
