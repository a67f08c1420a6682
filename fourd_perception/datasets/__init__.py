"""The data sets that a recipe can name. Each is read lazily, from its publisher's layout."""

from pathlib import Path
from typing import Literal

from ..config import ModelConfig
from ..types import Recording
from . import hoi4d, indoor, msr, rooms, semantickitti, streets, tabletop
from .dataset import Dataset
from .revision import with_revision
from .settings import DataSettings

Split = Literal["train", "test"]
# Each module has `open_split`. A published one also has `holds_data`, and `LAYOUT` for error messages.
PUBLISHED = {"msr_action3d": msr, "semantickitti": semantickitti, "hoi4d": hoi4d}
SIMULATED = {"tabletop_simulator": tabletop, "streets": streets, "indoor": indoor}


def open_dataset(settings: DataSettings, folder: Path | None, split: Split = "train") -> Dataset:
    """A split of the data set that `settings` name, from `folder` unless it is simulated."""
    reader = (PUBLISHED | SIMULATED).get(settings.name)
    if reader is None:
        raise ValueError("to train on bags, leave the recipe out")
    if folder is None and settings.name in PUBLISHED:
        raise ValueError(f"{settings.name} needs --data: a folder with {reader.LAYOUT}")
    dataset = reader.open_split(folder, settings, split)
    if dataset.clips and settings.rooms and split == "train":
        dataset = rooms.with_rooms(dataset, settings)
    return with_revision(dataset, [Path(path).expanduser() for path in (folder, settings.backgrounds) if path])


def open_for_scoring(settings: DataSettings, folder: Path | None, model: ModelConfig) -> Dataset:
    """The test split, with the classes that this model can be scored on. Raises ValueError if there are none."""
    if SIMULATED.get(settings.name) is streets and folder:  # The real half of its test is SemanticKITTI's.
        settings = settings.model_copy(update={"name": "semantickitti"})
    if "vehicle" in model.point_classes:  # It is one of SemanticKITTI's six merged classes, and not of its 25.
        settings = settings.model_copy(update={"classes": 6})
    dataset = open_dataset(settings, folder, "test")
    model_classes = {*model.action_classes, *list(model.point_classes)[1:]}
    if model_classes.isdisjoint([*dataset.action_classes, *dataset.point_classes]):
        raise ValueError(f"the model {model.name} shares no class with {settings.name}")
    return dataset


def streams_to_score(dataset: Dataset, settings: DataSettings, folder: Path | None) -> tuple[list[Recording], str]:
    """A test split's recordings, with any clips stitched into streams, and a note for the report on what they are."""
    if not (dataset.clips and folder):
        return dataset.recordings, f"{dataset.credit}."
    streams = msr.streams(folder, dataset.recordings)
    note = (
        f"{dataset.credit}. Its clips are stitched into streams, "
        "and its body parts and motion are pseudo-labels from skeletons."
    )
    if not settings.test_rooms:
        return streams, note
    in_rooms = [rooms.in_unseen_room(stream, seed) for seed, stream in enumerate(streams * settings.test_rooms)]
    return in_rooms, f"{note} Each is placed in simulated rooms."


def recognise(folder: Path) -> DataSettings | None:
    """The usual settings for the data set in this folder, if it holds one."""
    for name, reader in PUBLISHED.items():
        if folder.is_dir() and reader.holds_data(folder):
            return DataSettings.parse({"name": name}, folder)
    return None
