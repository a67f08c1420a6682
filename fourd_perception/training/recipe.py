"""A recipe is a few lines of overrides on these defaults."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ..model.settings import DecoderSettings, NetworkSettings, Settings


class AugmentSettings(Settings):
    turn_deg: tuple[float, float, float] = (10, 25, 5)  # the most about x, y and z
    scale: NonNegativeFloat = 0.15
    speed: NonNegativeFloat = 0.3  # played this much faster or slower
    mirror: bool = True
    # These two change shapes, which is true to a fixed sensor only.
    stretch: NonNegativeFloat = 0.0
    warp_m: NonNegativeFloat = 0.0


class Recipe(Settings):
    name: str
    dataset: Literal["msr_action3d", "tabletop_simulator"]
    subjects: tuple[PositiveInt, ...] = (1, 2, 3, 4, 5)  # of MSR-Action3D
    episodes: PositiveInt = 200  # of the simulator
    views: PositiveInt = 1  # samples cached for each frame, each with its own noise and density
    range_m: tuple[PositiveFloat, PositiveFloat] = (0.2, 8.0)
    network: NetworkSettings = NetworkSettings()
    decoder: DecoderSettings = DecoderSettings()
    augment: AugmentSettings = AugmentSettings()

    steps: PositiveInt = 4000
    streams: PositiveInt = 12  # played side by side in a batch
    chunk: PositiveInt = 16  # frames of each stream in a step; the state is carried from one chunk to the next
    label_every: PositiveInt = 7  # the point losses use every such frame
    point_weight: NonNegativeFloat = 1.0
    learning_rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.05
    seed: int = Field(default=0, ge=0)


def read_recipe(path: Path, overrides: list[str] | None = None) -> Recipe:
    """Each override is `key=value` or `section.key=value`, with the value in YAML."""
    try:
        values = yaml.safe_load(path.read_bytes())
        if not isinstance(values, dict):
            raise ValueError(f"{path} should hold lines of `key: value`")
        for override in overrides or []:
            keys, _, value = override.partition("=")
            *sections, key = keys.split(".")
            target = values
            for section in sections:
                target = target.setdefault(section, {})
            target[key] = yaml.safe_load(value)
    except (yaml.YAMLError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} with its overrides is not a valid recipe: {error}") from None
    return Recipe.parse(values, path)
