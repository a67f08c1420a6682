"""One pass through a bag, which collects what `fourd inspect` reports on."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...frontend import suitability
from ...types import Frame
from .. import pointcloud
from ..cloud_merger import CloudMerger
from ..images import info_topic
from ..input_settings import InputSettings
from ..poses import PoseTree
from ..tf_message import read_transforms
from .input import TF_HEAD_START_NS, Backlog
from .reader import CLOUD, TF, Bag, as_cdr, decode
from .topics import add_static_transforms

SAMPLED_CLOUDS = 12  # clouds of each topic whose points are read


@dataclass
class Sensor:
    """What one topic of clouds or images showed. Every message's header is read, and a few messages' points."""

    stamps: list[int] = field(default_factory=list)
    lags: list[float] = field(default_factory=list)  # seconds from the stamp to being recorded
    frames: Counter[str] = field(default_factory=Counter)
    sampled: list[tuple[Any, np.ndarray]] = field(default_factory=list)  # a message, less its data, and some returns
    invalid: list[float] = field(default_factory=list)
    unusable: Counter[str] = field(default_factory=Counter)
    sweep: float | None = None
    frame_changes: int = 0  # how often a message named another frame than the one before
    last_frame: str | None = None
    ups: list[tuple[str, np.ndarray]] = field(default_factory=list)  # a level frame, and up among the points
    restored_to: str = ""  # the sensor's frame, if the cloud is registered
    notes: list[str] = field(default_factory=list)

    def count_unusable(self, reason: str) -> None:
        """Count a message that cannot be used. Only the first few reasons are kept apart."""
        self.unusable[reason if len(self.unusable) < 3 or reason in self.unusable else "other causes"] += 1

    def add_sampled(self, frame: Frame, message: Any, merger: CloudMerger) -> None:
        """Take one of the clouds whose points are read, as `merger` has just made it into a frame."""
        if frame.fault:
            self.count_unusable(frame.fault)
            return
        self.invalid.append(1 - suitability.returns(frame.points).mean())
        self.sweep = None if frame.times is None else np.ptp(frame.times)
        self.sampled.append((message, suitability.sparse_returns(frame.points)))
        message.data = None
        self.notes = merger.notes
        if frame.header.frame_id != message.header.frame_id:
            self.restored_to = frame.header.frame_id
        if merger.up and frame.up is not None:
            self.ups.append((merger.up.level_frame, frame.up))


def survey(bag: Bag, ranging: list[str], colours: list[str]) -> tuple[dict[str, Sensor], PoseTree]:
    """Read the `ranging` topics, of clouds or depth, and the `colours` ones. Also returns the bag's TF tree."""
    sensors, tree = {name: Sensor() for name in [*ranging, *colours]}, PoseTree()
    add_static_transforms(bag, bag.of_kind(TF), tree)
    mergers = {name: CloudMerger(InputSettings(), tree) for name in ranging}
    backlogs = {name: Backlog(merger, TF_HEAD_START_NS) for name, merger in mergers.items()}
    for name, merger in mergers.items():
        merger.topics = [name]
        merger.infos = {0: info} if (info := bag.first(info_topic(name))) else {}

    def read_sampled(now_ns: int | None) -> None:
        for name, backlog in backlogs.items():
            for frame, (message,) in backlog.ready(now_ns):
                sensors[name].add_sampled(frame, message, mergers[name])

    for topic, recorded_ns, data in bag.records([*sensors, *bag.of_kind(TF)]):
        read_sampled(recorded_ns)
        sensor = sensors.get(topic.name, Sensor())
        try:
            if topic.kind == TF:
                tree.add_transforms(read_transforms(as_cdr(topic, data)), static=False)
                continue
            message = decode(topic, data)
            sensor.stamps.append(pointcloud.stamp_ns(message))
            sensor.lags.append((recorded_ns - sensor.stamps[-1]) / 1e9)
            sensor.frames[message.header.frame_id] += 1
            sensor.frame_changes += sensor.last_frame not in (None, message.header.frame_id)
            sensor.last_frame = message.header.frame_id
            stride = math.ceil(bag.counts[topic.name] / SAMPLED_CLOUDS)
            if topic.name in ranging and (len(sensor.stamps) - 1) % stride == 0:
                backlogs[topic.name].add(recorded_ns, [message])
            elif topic.kind == CLOUD:
                pointcloud.read_field(message, "x")
        except ValueError as error:
            sensor.count_unusable(str(error))
    read_sampled(None)
    return sensors, tree
