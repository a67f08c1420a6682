"""HOI4D (Liu et al., 2022): the HDF5 files of its action and semantic segmentation challenges."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..types import Frame, Recording
from .dataset import Dataset, coloured
from .settings import DataSettings

LAYOUT = (
    "train1.h5, train2.h5 and so on, with `pcd` (videos, frames, points, 3) and either `label` (videos, frames) "
    "or `semantic` (videos, frames, points); and, if there is RGB, 2D_image_stream/<video>/<frame>.png"
)
ACTIONS = 19  # HOI4D publishes no names for them.
SEMANTIC_IDS = {
    "chair": 2, "table": 3, "water_dispenser": 4, "ground": 5, "bucket": 9, "garbage_can": 10, "wall": 11, "sofa": 12,
    "bag": 13, "bowl": 15, "bottled_drinks": 16, "mug": 17, "locker": 19, "express_box": 20, "kettle": 21,
    "hammer": 22, "pliers": 23, "toy_car": 24, "laptop": 25, "refrigerator": 26, "safe": 27, "stapler": 28,
    "desk_lamp": 29, "trolley_case": 30, "knife": 31, "cupboard": 32, "bed": 33, "bedside_table": 34, "door": 35,
    "window": 36, "mural": 37, "counter": 38, "curtain": 39, "pool": 40, "pillow": 41, "carpet": 42, "television": 43,
    "ceiling": 44, "other_furniture": 45, "other_objects": 46, "hand": 47, "scissors": 48,
}  # fmt: skip
SEMANTIC_LIMIT = 49
POINT_CLASSES = coloured(list(SEMANTIC_IDS))
VIDEO_SECONDS = 20
HELD_OUT = 6  # The test labels are not public, so the last sixth of the training videos stands in for them.


def holds_data(folder: Path) -> bool:
    """Whether the folder has HOI4D's training files."""
    return any(folder.glob("train*.h5"))


def open_split(folder: Path, settings: DataSettings, split: str) -> Dataset:
    """The `train` or the `test` videos, of whichever task the files have labels for."""
    files = sorted(folder.glob("train*.h5"), key=lambda path: (len(path.name), path.name))
    if not files:
        raise FileNotFoundError(f"{folder} holds no HOI4D files; expected {LAYOUT}")
    shapes, keys = zip(*map(inspect, files), strict=True)
    if len(set(keys)) > 1 or not keys[0]:
        raise ValueError(f"the files in {folder} must all have `label`, or all `semantic`; expected {LAYOUT}")
    videos = [(path, row) for path, shape in zip(files, shapes, strict=True) for row in range(shape[0])]
    boundary = len(videos) - max(1, len(videos) // HELD_OUT)
    numbers = range(boundary) if split == "train" else range(boundary, len(videos))
    classes = tuple(POINT_CLASSES) if keys[0] == "semantic" else ()
    recordings = [
        Recording(f"video_{n}", partial(read_video, *videos[n], settings, folder / "2D_image_stream" / str(n)), classes)
        for n in numbers
    ]
    credit = f"HOI4D (Liu et al., 2022), {len(recordings)} videos"
    dataset = Dataset(
        recordings,
        shapes[0][1] / VIDEO_SECONDS,
        credit,
        f"{folder.resolve()} {settings.passes} {settings.reversed_actions}",
        merges_repeats=True,
    )
    if keys[0] == "semantic":
        dataset.point_classes, dataset.posed = POINT_CLASSES, True  # These clouds are already in a fixed frame.
    else:
        count = max([ACTIONS - 1, *settings.reversed_actions.values()]) + 1
        dataset.action_classes = [action_name(number) for number in range(count)]
    return dataset


def action_name(number: int) -> str:
    """The name that we give to one of HOI4D's action ids."""
    return f"action_{number}"


def inspect(path: Path) -> tuple[tuple[int, ...], str | None]:
    """The shape of `pcd`, and which key holds the labels, if any does."""
    try:
        with _open(path) as file:
            shape, key = file["pcd"].shape, next((key for key in ("semantic", "label") if key in file), None)
            label_shape = shape[:2] if key == "label" else shape[:3]
            if len(shape) != 4 or shape[3] != 3 or (key and file[key].shape != label_shape):
                shapes = {name: file[name].shape for name in file}
                raise ValueError(f"its shapes are {shapes}")
    except (OSError, KeyError, ValueError) as error:
        raise ValueError(f"cannot use {path}: {error}; expected {LAYOUT}") from None
    return shape, key


def _open(path: Path) -> Any:
    import h5py  # It is in the `train` extra, and the other data sets do without it.

    return h5py.File(path)


def read_video(path: Path, row: int, settings: DataSettings, images: Path | None = None) -> Iterator[Frame]:
    """One video's frames. With several `passes` it is NSM4D's long sequence: forwards, then backwards, and so on."""
    with _open(path) as file:
        clouds = file["pcd"][row].astype(np.float32)
        actions, semantics = (file[key][row].astype(int) if key in file else None for key in ("label", "semantic"))
    for values, limit in ((actions, ACTIONS), (semantics, SEMANTIC_LIMIT)):
        if values is not None and not 0 <= values.min() <= values.max() < limit:
            raise ValueError(f"video {row} of {path} has labels outside 0 to {limit - 1}")
    classes = np.zeros(SEMANTIC_LIMIT, np.uint8)
    classes[list(SEMANTIC_IDS.values())] = np.arange(1, len(POINT_CLASSES))
    length = len(clouds)
    for position in range(settings.passes * length):
        finished_passes, offset = divmod(position, length)
        backwards = finished_passes % 2 == 1
        index = length - 1 - offset if backwards else offset
        frame = Frame(clouds[index], position * VIDEO_SECONDS * 10**9 // length, np.eye(4))
        if actions is not None:
            number = int(actions[index])
            frame.action = action_name(settings.reversed_actions.get(number, number) if backwards else number)
        if semantics is not None:
            frame.labels = classes[semantics[index]]
        if images and images.parent.is_dir():
            try:
                frame.image = np.asarray(Image.open(images / f"{index}.png").convert("RGB"))
            except OSError as error:
                raise ValueError(f"cannot read {images / f'{index}.png'}: {error}; expected {LAYOUT}") from None
        yield frame
