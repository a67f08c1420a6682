"""7-Scenes (Shotton et al., 2013): depth frames of still rooms from a moving camera, with its poses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ..io.images import back_project
from ..types import IDLE, Frame

LAYOUT = "frame-NNNNNN.depth.png and frame-NNNNNN.pose.txt"
INTRINSICS = np.array([[585.0, 0, 320], [0, 585, 240], [0, 0, 1]])
RATE_HZ = 30
TRAINING_FRAMES = 50


def read(folder: Path, numbers: slice) -> Iterator[Frame]:
    """A slice of a sequence's frames, with their true poses. Nothing moves in them, so each is `idle`."""
    if not (paths := sorted(folder.glob("frame-*.depth.png"))[numbers]):
        raise FileNotFoundError(f"{folder} holds no 7-Scenes frames; expected {LAYOUT}")
    for index, path in enumerate(paths):
        points = back_project(np.asarray(Image.open(path), np.uint16), INTRINSICS)
        pose = np.loadtxt(path.with_name(path.name.replace("depth.png", "pose.txt")))
        left, _, right = np.linalg.svd(pose[:3, :3])  # The nearest rotation, as the files' are not quite orthonormal.
        pose[:3, :3] = left @ right
        yield Frame(points, index * abs(numbers.step or 1) * 10**9 // RATE_HZ, pose, IDLE)
