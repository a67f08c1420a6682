"""The data sets that a recipe can name. Each is read lazily, from its publisher's layout."""

from pathlib import Path
from typing import Literal

from ..simulation import FIRST_TRAINING_SEED, fingerprint, tabletop
from . import hoi4d, msr, rooms, semantickitti, streets
from .dataset import Dataset
from .revision import with_revision
from .settings import DataSettings

Split = Literal["train", "test"]
READERS = {"msr_action3d": msr, "semantickitti": semantickitti, "hoi4d": hoi4d}


def open_dataset(settings: DataSettings, folder: Path | None, split: Split = "train") -> Dataset:
    """A split of the data set that `settings` name, from `folder` unless it is simulated."""
    folders = [Path(path).expanduser() for path in (folder, settings.backgrounds) if path]
    return with_revision(_open(settings, folder, split), folders)


def _open(settings: DataSettings, folder: Path | None, split: Split) -> Dataset:
    if settings.name == "tabletop_simulator":
        return _simulated(settings, split)
    if settings.name == "bags":
        raise ValueError("to train on bags, leave the recipe out")
    if settings.name == "streets":
        return streets.open_split(folder, settings, split)
    reader = READERS[settings.name]
    if folder is None:
        raise ValueError(f"{settings.name} needs --data: a folder with {reader.LAYOUT}")
    dataset = reader.open_split(folder, settings, split)
    return rooms.with_rooms(dataset, settings) if settings.rooms and split == "train" and reader is msr else dataset


def recognise(folder: Path) -> DataSettings | None:
    """The usual settings for the data set in this folder, if it holds one."""
    name = next((name for name, reader in READERS.items() if folder.is_dir() and reader.holds_data(folder)), None)
    return None if name is None else DataSettings.parse({"name": name}, folder)


def _simulated(settings: DataSettings, split: Split) -> Dataset:
    first, count = (FIRST_TRAINING_SEED, settings.episodes) if split == "train" else (0, settings.test_episodes)
    episodes = [tabletop.episode(first + index) for index in range(count)]
    if split == "train":
        episodes += [tabletop.episode(first + count + i, 2.5, unusual=True) for i in range(settings.unusual_episodes)]
    return Dataset(
        episodes,
        tabletop.RATE_HZ,
        f"Simulated: {len(episodes)} tabletop episodes, from seed {first}",
        fingerprint(),
        tabletop.POINT_CLASSES,
        tabletop.ACTIONS,
        forward_view=True,
        moving_speed=tabletop.MOVING_SPEED,
    )
