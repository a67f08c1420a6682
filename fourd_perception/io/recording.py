"""What bags, data sets and the simulator all provide: a named sequence of frames, with whatever truth is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Frame:
    points: np.ndarray  # (N, 3) metres in the sensor's frame
    stamp_ns: int
    pose: np.ndarray | None = None  # (4, 4) the sensor's true pose
    action: str | None = None  # None where unknown or to be ignored
    labels: np.ndarray | None = None  # (N,) index into the recording's point classes; 0 where unknown
    velocity: np.ndarray | None = None  # (N, 3) m/s without the sensor's motion; NaN where unknown
    image: np.ndarray | None = None  # (H, W, 3) uint8
    intrinsics: np.ndarray | None = None  # (3, 4) from the sensor's frame to the image's pixels
    message: Any = None  # the PointCloud2, if it came from a bag
    fault: str = ""  # why the message could not be read


@dataclass
class Recording:
    name: str
    frames: Callable[[], Iterator[Frame]]  # reads lazily, from the start each time
    point_classes: tuple[str, ...] = ()
    group: str = ""  # recordings of one group, such as one person's, may be played one after another
