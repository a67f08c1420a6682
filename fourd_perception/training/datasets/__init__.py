"""The data sets that a recipe can name."""

from dataclasses import dataclass
from pathlib import Path

from ...io.recording import Recording
from ..recipe import Recipe
from . import msr


@dataclass
class Dataset:
    recordings: list[Recording]
    point_classes: dict[str, str]  # name -> colour
    action_classes: list[str]
    rate_hz: float
    credit: str
    source: str  # tells this data from any other in the cache
    clips: bool = False  # one action each, from a fixed sensor: training joins them into streams
    moving_speed: float = 0.3  # m/s above which a point counts as moving


def open_dataset(recipe: Recipe, folder: Path | None) -> Dataset:
    if recipe.dataset == "tabletop_simulator":
        from ...simulation import tabletop

        return Dataset(
            [tabletop.episode(tabletop.FIRST_TRAINING_SEED + index) for index in range(recipe.episodes)],
            tabletop.POINT_CLASSES,
            tabletop.ACTIONS,
            tabletop.RATE_HZ,
            f"{recipe.episodes} simulated episodes, from seed {tabletop.FIRST_TRAINING_SEED}",
            source=tabletop.fingerprint(),
            moving_speed=tabletop.MOVING_SPEED,
        )
    if folder is None:
        raise ValueError(f"this recipe needs --data: a folder with {msr.LAYOUT}")
    return Dataset(
        msr.clips(folder, recipe.subjects),
        msr.POINT_CLASSES,
        msr.ACTIONS,
        msr.RATE_HZ,
        f"MSR-Action3D (Li, Zhang and Liu, 2010), subjects {', '.join(map(str, recipe.subjects))}; research use only",
        source=str(folder.resolve()),
        clips=True,
    )
