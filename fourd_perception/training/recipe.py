"""A recipe is a few lines of overrides on these defaults."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ..config import DecoderSettings, NetworkSettings
from ..datasets import Dataset
from ..datasets.cache import Preparer
from ..datasets.settings import DataSettings
from ..settings import Settings
from ..system.files import read_yaml

Task = Literal["action_segmentation", "semantic_segmentation", "clip_recognition"]


class AugmentSettings(Settings):
    """How much training varies each stream. Every amount is the most that a random draw can give."""

    turn_deg: tuple[float, float, float] = (10, 25, 5)  # the most about x, y and z
    scale: NonNegativeFloat = 0.15
    height: NonNegativeFloat = 0.0  # scaled along z besides, for a LiDAR
    speed: NonNegativeFloat = 0.3  # played this much faster or slower
    resample: bool = True  # to other frame rates, by repeating and skipping frames
    mirror: bool = True
    # These change shapes, and apply to clips from a fixed sensor only.
    stretch: NonNegativeFloat = 0.1
    warp_m: NonNegativeFloat = 0.04
    stray_m: NonNegativeFloat = 0.08
    gesture: NonNegativeFloat = 0.3


class TeacherSettings(Settings):
    """The image teacher. The defaults are X4D-SceneFormer's."""

    kind: Literal["none", "rgb", "x4d"] = "none"
    weights: str | None = "timm/resnet18.a1_in1k"  # a name on Hugging Face, a safetensors file, or null for random
    stages: int = Field(default=4, ge=1, le=4)  # of ResNet-18
    trunk_rate: NonNegativeFloat = 1e-4  # the ResNets' learning rate; 0 freezes them
    image_size: int = Field(default=128, ge=32, le=1024)
    streams: PositiveInt | None = None  # how many of a batch's streams the teacher sees; null for all
    window: PositiveInt = 3
    gradient_stride: PositiveInt = 1
    temperature: PositiveFloat = 0.07
    image_weight: NonNegativeFloat = 1.0
    contrast_weight: NonNegativeFloat = 0.5
    gradient_image_weight: NonNegativeFloat = 0.5
    point_image_weight: NonNegativeFloat = 0.5
    pixel_weight: NonNegativeFloat = 0.0  # ours: each point in view must predict the image's feature at its pixel


class Recipe(Settings):
    """Everything that defines a training run."""

    name: str
    data: DataSettings
    tasks: tuple[Task, ...] = Field(default=("action_segmentation", "semantic_segmentation"), min_length=1)
    init: str | None = None  # a model to start from: a shipped name or a folder
    tracker: str | None = None  # with `data.per_track`: the model whose tracks the new network names the actions of
    point_head_only: bool = False  # All else stays as `init` has it.
    network: NetworkSettings = NetworkSettings()
    decoder: DecoderSettings = DecoderSettings()
    teacher: TeacherSettings = TeacherSettings()
    augment: AugmentSettings = AugmentSettings()

    steps: PositiveInt = 3000
    streams: PositiveInt = 12  # played side by side in each process's batch
    chunk: int = Field(default=16, ge=2)  # frames of each stream in a step; in clip recognition, the clip's length
    stream_frames: int = Field(default=600, ge=2)  # the most that a stream takes from one recording
    label_every: PositiveInt = 7  # the point losses use every such frame
    point_weight: NonNegativeFloat = 1.0
    overlap_weight: NonNegativeFloat = 0.0  # of a soft IoU loss, for scenes with rare classes
    vote_weight: NonNegativeFloat = 1.0  # of the boxes and postures, for a model that tracks
    learning_rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.05
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    seed: NonNegativeInt = 0

    @property
    def clip_frames(self) -> int | None:
        """The length of a clip, if the task is clip recognition."""
        return self.chunk if "clip_recognition" in self.tasks else None

    def preparer(self, dataset: Dataset) -> Preparer:
        """What turns the data set's recordings into this recipe's training frames."""
        image_size = 0 if self.teacher.kind == "none" else self.teacher.image_size
        return Preparer(dataset, self.network, self.data.range_m, self.data.views, image_size)

    @model_validator(mode="after")
    def _check(self) -> "Recipe":
        if self.clip_frames and "action_segmentation" in self.tasks:
            raise ValueError("tasks may hold clip_recognition or action_segmentation, not both")
        if self.teacher.pixel_weight and self.label_every > 1:
            raise ValueError("teacher.pixel_weight needs label_every: 1")
        if self.teacher.gradient_stride >= self.chunk:
            raise ValueError("teacher.gradient_stride must be less than chunk")
        return self

    def overridden(self, overrides: list[str]) -> "Recipe":
        """A copy with overrides of the form `key=value` or `section.key=value`."""
        return Recipe.parse(_override(self.model_dump(), overrides), "the recipe")


def read_recipe(path: Path, overrides: list[str] | None = None) -> Recipe:
    """A recipe's file, with any overrides. Raises ValueError, which names the key at fault."""
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise ValueError(f"{path} should hold lines of `key: value`")
    return Recipe.parse(_override(values, overrides or []), path)


def _override(values: dict, overrides: list[str]) -> dict:
    """Each override is `key=value` or `section.key=value`, with the value in YAML."""
    for override in overrides:
        try:
            keys, value = override.split("=", 1)
            *sections, key = keys.split(".")
            target = values
            for section in sections:
                target = target.setdefault(section, {})
            target[key] = yaml.safe_load(value)
        except (ValueError, yaml.YAMLError, TypeError, AttributeError):
            raise ValueError(f"{override!r} is not of the form key=value or section.key=value") from None
    return values
