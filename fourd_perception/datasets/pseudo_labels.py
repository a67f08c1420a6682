"""A base model's own answers as the truth, so that the heads that get no new labels go on working."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from ..model.checkpoint import load_model
from ..runtime.step import State, predict
from . import Dataset
from .records import IGNORE, frames_of, to_tensors

POINTS_AT_ONCE = 16384


@torch.inference_mode()
def with_pseudo_labels(records: Iterator[np.ndarray], dataset: Dataset) -> Iterator[np.ndarray]:
    """Each record is (views,). Point classes are filled in only if they are still the base model's."""
    description, network = load_model(dataset.base or "")
    state, classify = None, dataset.point_classes == description.point_classes and len(dataset.point_classes) > 1
    while chunk := list(itertools.islice(records, max(1, POINTS_AT_ONCE // network.settings.samples))):
        frames = np.stack(chunk, 1)
        batch = frames_of(to_tensors(frames, torch.device("cpu")))
        prediction, state = predict(network, batch, state or State.initial(network, len(frames)))
        points, shape = prediction.points, frames["label"].shape
        if classify and not frames["label"].any():
            frames["label"] = points.point_class.argmax(-1).view(shape).numpy() + 1
        if np.isnan(frames["velocity"][..., 0, 0]).all() and (frames["moving"] == IGNORE).all():
            frames["moving"] = (points.moving > 0).view(shape).numpy()
            frames["velocity"] = (points.velocity * (points.moving > 0)[..., None]).view(*shape, 3).numpy()
        yield from (views.copy() for views in frames.T)
