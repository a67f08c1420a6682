"""The clouds that are timed. No model has learnt from them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..config import ModelConfig
from ..datasets import msr, semantickitti, seven_scenes
from ..datasets.settings import DataSettings
from ..io.bag.reader import make_message
from ..io.bag.writer import bag_writer
from ..io.messages import XYZ, Messages, with_points
from ..simulation import room, street, tabletop
from ..types import Frame
from .measures import Options, there_and_back

CAMERA_SIZES = (64, 32), (160, 120), (640, 480), (1632, 1224)
LIDAR_SIZES = (128, 16), (1024, 32), (2048, 64), (8192, 256)
SEED = 4242
DRIVER_LAYOUT = np.dtype([*XYZ, ("intensity", "<f4")])  # the 16 bytes a point that most drivers send


class Input(NamedTuple):
    """A stream of clouds to time."""

    name: str
    read: Callable[[], Iterable[Frame]]
    rate_hz: float

    def clouds(self, most: int = 30) -> list[np.ndarray]:
        """Its first clouds, in memory. Only four are read of those with over a million points."""
        frames = iter(self.read())
        first = next(frames).points
        rest = itertools.islice(frames, 3 if len(first) > 10**6 else most - 1)
        return [np.ascontiguousarray(points) for points in (first, *(frame.points for frame in rest))]

    def stamp_ns(self, index: int) -> int:
        """The stamp to give the cloud at this place in a stream."""
        return round((1 + index / self.rate_hz) * 1e9)


def inputs_for(config: ModelConfig, options: Options) -> Iterator[Input]:
    """The inputs that suit a model: simulated ones from small to large, and then any real ones in `--data`."""
    count = 1 if options.quick else None
    if config.axes == "body":
        for size in LIDAR_SIZES[:count]:
            yield Input("simulated street", street.episode(SEED, 3, size=size).frames, street.RATE_HZ)
        if folder := options.real("semantickitti"):
            yield kitti_input(folder)
        return
    for size in CAMERA_SIZES[:count]:
        if "table" in config.point_classes:
            yield Input("simulated table", tabletop.episode(SEED, 2, size=size).frames, tabletop.RATE_HZ)
        else:
            yield Input("simulated room", room.empty_room(SEED, 1, 30, size).frames, 30)
    if kitchen := options.real("seven_scenes"):
        yield Input("7-Scenes", lambda: seven_scenes.read(kitchen, slice(50, None)), seven_scenes.RATE_HZ)
    if folder := options.real("msr_action3d"):
        clip = msr.open_split(folder, DataSettings(name="msr_action3d"), "test").recordings[0]
        yield Input("MSR-Action3D", lambda: (_thinned(frame) for frame in clip.frames()), msr.RATE_HZ)


def kitti_input(folder: Path) -> Input:
    """SemanticKITTI's test sequence."""
    sequence = semantickitti.open_split(folder, DataSettings(name="semantickitti"), "test").recordings[0]
    return Input("SemanticKITTI 08", sequence.frames, semantickitti.RATE_HZ)


def write_bag(path: Path, source: Input, clouds: list[np.ndarray], count: int) -> None:
    """Write `count` messages, which go back and forth through the clouds, as a new bag."""
    messages = Messages(make_message)
    with bag_writer(path) as write:
        for index in range(count):
            header = messages.header(source.stamp_ns(index), "sensor")
            records = with_points(there_and_back(clouds, index), DRIVER_LAYOUT)
            write("/points", source.stamp_ns(index), messages.cloud(header, records))


def _thinned(frame: Frame) -> Frame:
    return Frame(frame.points[np.linspace(0, len(frame.points) - 1, 2048).astype(int)], frame.stamp_ns)
