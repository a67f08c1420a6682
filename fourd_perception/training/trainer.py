"""One training step at a time, on Accelerate: chunks of many streams, each with its state carried over."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch.optim.swa_utils import AveragedModel

from ..config import ModelConfig, TrackSettings
from ..datasets import Dataset
from ..datasets.cache import pieces_of
from ..datasets.records import to_tensors
from ..model.checkpoint import load_model
from ..ops.trees import leaves, map_tensors
from ..runtime.step import State
from ..types import IDLE
from .learner import Learner
from .losses import balancing_weights
from .optimiser import Muon
from .recipe import Recipe
from .streams import Batches, StreamMaker


class Trainer:
    """Truncated backpropagation through time: each stream keeps its state between chunks, but no gradient."""

    def __init__(self, recipe: Recipe, dataset: Dataset, clips: list[Path], accelerator: Accelerator) -> None:
        self.recipe, self.accelerator, self.step = recipe, accelerator, 0
        self.share = self._stride = 0.0  # of the run that is done, and that the last step added
        classes = len(dataset.point_classes)
        counts = sum(np.bincount(p["label"][:, ::8].ravel(), minlength=classes) for c in clips for p in pieces_of(c))
        torch.manual_seed(recipe.seed)
        self.learner = Learner(recipe, describe(recipe, dataset), balancing_weights(torch.tensor(counts)))
        self.learner.to(accelerator.device)
        learning = {name: weight for name, weight in self.learner.named_parameters() if weight.requires_grad}
        optimiser = Muon(
            [w for name, w in learning.items() if ".trunk." not in name], recipe.learning_rate, recipe.weight_decay
        )
        optimiser.add_param_group(
            {"params": [w for name, w in learning.items() if ".trunk." in name], "weight_decay": 0}
        )
        self.rates = recipe.learning_rate, recipe.learning_rate, recipe.teacher.trunk_rate
        self.parallel, self.optimiser = accelerator.prepare(self.learner, optimiser)
        # What is saved is an average of the last few per cent of the run.
        self.average = AveragedModel(self.learner.network, multi_avg_fn=self._blend)
        maker = StreamMaker(clips, dataset, recipe, accelerator.process_index)
        self.batches = Batches(maker, recipe.streams, recipe.chunk)
        self.initial_state = self.state = State.initial(self.learner.network, recipe.streams)

    def advance(self, least_share: float = 0.0) -> dict[str, float]:
        """`least_share` hurries the schedule on, to keep to a time."""
        accelerator = self.accelerator
        torch.manual_seed(hash((self.recipe.seed, self.step, accelerator.process_index)))
        records, fresh = self.batches.next()
        restart = torch.tensor(fresh, device=accelerator.device)
        state = map_tensors(
            lambda new, old: torch.where(restart.view(-1, *[1] * (old.ndim - 1)), new, old),
            self.initial_state,
            self.state,
        )
        with accelerator.autocast():
            losses, state = self.parallel(to_tensors(records, accelerator.device), state, self.step)
        self.state = map_tensors(torch.Tensor.detach, state)

        values = torch.stack(list(losses.values()))
        self.optimiser.zero_grad()
        accelerator.backward(values.sum())
        norm = accelerator.clip_grad_norm_(self.learner.parameters(), 2.0)
        if accelerator.scaler is None and not norm.isfinite():
            raise ValueError(f"training diverged at step {self.step}; try a lower learning_rate")
        self.step += 1
        share = min(1.0, max(self.step / self.recipe.steps, least_share, self.share))
        self.share, self._stride = share, share - self.share
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * min(20 * share, (1.02 + math.cos(math.pi * share)) / 2)
        with accelerator.autocast():  # for the matrix products that orthogonalise the update
            self.optimiser.step()
        self.average.update_parameters(self.learner.network)
        return dict(zip(losses, values.tolist(), strict=True))

    def checkpoint(self) -> dict[str, Any]:
        """Every process must call it: it gathers their streams."""
        streams = gather_object([(self.batches.positions, [leaf.cpu() for leaf in leaves(self.state)])])
        return {name: part.state_dict() for name, part in self._parts().items()} | {
            "step": self.step,
            "streams": streams,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Go on from a `checkpoint`."""
        for name, part in self._parts().items():
            part.load_state_dict(saved[name])
        self.step, rank = saved["step"], self.accelerator.process_index
        # A run that was hurried to its end goes back to where its steps put it, and so has the rest still to do.
        self.share = self.step / self.recipe.steps
        if rank < len(saved["streams"]):  # A process that the first run lacked begins its own streams.
            self.batches.positions, tensors = saved["streams"][rank]
            self.state = map_tensors(lambda old: tensors.pop(0).to(old.device), self.state)

    def _blend(self, averages: Any, weights: Any, _: Any) -> None:
        torch._foreach_lerp_(averages, weights, min(1.0, 20 * self._stride))

    def _parts(self) -> dict[str, Any]:
        parts = {"learner": self.learner, "average": self.average, "optimiser": self.optimiser}
        return parts | ({"scaler": self.accelerator.scaler} if self.accelerator.scaler else {})


def describe(recipe: Recipe, dataset: Dataset) -> ModelConfig:
    """The configuration of the model that this recipe makes of this data. Raises ValueError if they do not fit."""
    acts = bool({"action_segmentation", "clip_recognition"} & set(recipe.tasks))
    if acts and not dataset.action_classes:
        raise ValueError(f"this {recipe.data.name} has no actions; set tasks: [semantic_segmentation]")
    if "semantic_segmentation" in recipe.tasks and len(dataset.point_classes) < 2:
        raise ValueError(f"this {recipe.data.name} has no point classes; set tasks: [action_segmentation]")
    if dataset.teaches_tracks and (acts or not recipe.network.has_pyramid or recipe.teacher.kind != "none"):
        raise ValueError(
            "whole scenes teach only finding people: set tasks: [semantic_segmentation], network.backbone: scan and "
            "teacher.kind: none. For their actions, set data.per_track: true"
        )
    if recipe.tracker and not (dataset.per_track and load_model(recipe.tracker)[0].tracks):
        raise ValueError("tracker needs data.per_track, and must name a model that tracks")
    actions = [
        name for name in dataset.action_classes if acts and not (recipe.clip_frames and name == IDLE and dataset.clips)
    ]
    return ModelConfig(
        name=recipe.name,
        point_classes=dataset.point_classes,
        action_classes=actions,
        axes="body" if dataset.per_track else dataset.axes,
        range_m=recipe.data.range_m,
        forward_view=dataset.forward_view and not dataset.per_track,
        rate_hz=dataset.rate_hz,
        moving_speed=dataset.moving_speed,
        clip_frames=recipe.clip_frames,
        training_data=dataset.credit,
        network=recipe.network,
        decoder=recipe.decoder,
        tracks=TrackSettings(classes=dataset.track_classes, postures=dataset.postures)
        if dataset.teaches_tracks
        else None,
    )
