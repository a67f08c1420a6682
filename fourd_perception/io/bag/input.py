"""A bag's clouds or depth images as frames, taken in as the live node would take them."""

import functools
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...clock import MAX_SLOW_GAP_NS
from ...types import Frame
from .. import images, pointcloud
from ..camera import is_rectified
from ..cloud_merger import CloudMerger, restamp
from ..input_settings import InputSettings
from ..poses import NotYetError
from ..synchronising import TopicSynchroniser
from ..tf_message import read_transforms
from .reader import CAMERA_INFO, CLOUD, ODOMETRY, TF, Bag, as_cdr, decode, typestore
from .storage import Topic
from .topics import add_static_transforms, choose_topic, tf_topics

POSE_WAIT_NS = MAX_SLOW_GAP_NS  # of the bag's time, for a pose that was recorded after its cloud
TF_HEAD_START_NS = 10**9
MAX_WAITING = 64  # groups
MAX_NOTES = 10


class BagInput:
    """One bag, and the topics of it that make the model's input. Raises ValueError if a topic is missing."""

    def __init__(self, bag: Bag, topic: str | None = None, settings: InputSettings | None = None) -> None:
        self.bag, self.settings = bag, settings or InputSettings()
        self.topics = [choose_topic(bag, wanted) for wanted in (topic, *self.settings.extras)]
        self.infos = {  # the CameraInfo topic of each depth image, by its place in `topics`
            index: self._require(images.depth_info_topic(name, index, self.settings.camera_info), CAMERA_INFO)
            for index, name in enumerate(self.topics)
            if bag.topics[name] != CLOUD
        }
        self.odometry = self.settings.odometry_topic and self._require(self.settings.odometry_topic, ODOMETRY)
        self.tf = tf_topics(bag, self.topics[0])
        self._notes: dict[str, None] = {}

    def notes(self) -> list[str]:
        """What is wrong with the bag. The list is complete once `frames` has been read to its end."""
        return [*self.bag.faults(), *self._notes]

    def frames(self) -> Iterator[tuple[Frame, list[Any]]]:
        """Each frame, with the messages that it was made from. A frame that cannot be used has a `fault`."""
        merger, now_ns = CloudMerger(self.settings), 0
        merger.topics = self.topics
        add_static_transforms(self.bag, self.tf, merger.tree)
        merger.infos = {index: info for index, topic in self.infos.items() if (info := self.bag.first(topic))}
        moving = [topic for topic in self.tf if not topic.endswith("tf_static")]
        backlog = Backlog(merger, TF_HEAD_START_NS if moving else 0)
        synchroniser = TopicSynchroniser(self.topics, self.settings.sync_slop, lambda group: backlog.add(now_ns, group))
        for topic, now_ns, data in self.bag.records({*self.topics, *self.infos.values(), *moving, self.odometry}):
            try:
                message: Any = read_transforms(as_cdr(topic, data)) if topic.kind == TF else decode(topic, data)
            except ValueError as error:
                self._notes[str(error)] = None
                if topic.name == self.topics[0]:
                    yield Frame(np.empty((0, 3)), now_ns, fault=str(error)), []
                continue
            if topic.name in self.topics:
                if self.settings.stamps == "arrival":
                    restamp(message, now_ns)
                synchroniser.add(self.topics.index(topic.name), message, now_ns / 1e9)
                self._keep_notes(synchroniser.notes)
            elif topic.kind == TF:
                merger.tree.add_transforms(message, static=False)
            elif topic.kind == ODOMETRY:
                merger.odometry.add_message(message)
            else:
                merger.infos |= {index: message for index, name in self.infos.items() if name == topic.name}
            for item in backlog.ready(now_ns):
                self._keep_notes(merger.notes)
                yield item
        for item in backlog.ready(None):
            self._keep_notes(merger.notes)
            yield item

    @functools.cached_property
    def first_stamp_ns(self) -> int:
        """The origin of label times: the stamp of the first frame that has one, even if that frame is unusable."""
        return next((frame.stamp_ns for frame, _ in self.frames() if frame.header), 0)

    def seconds(self, stamp_ns: int) -> float:
        """A stamp as label files give it, in seconds from the first cloud."""
        return (stamp_ns - self.first_stamp_ns) / 1e9

    def cloud_seconds(self) -> list[float]:
        """The `seconds` of each of the first sensor's messages. It is much quicker than making frames of them."""
        by_arrival = self.settings.stamps == "arrival"
        return [
            self.seconds(recorded_ns if by_arrival else pointcloud.stamp_ns(message))
            for recorded_ns, message in self.bag.messages(self.topics[0])
        ]

    def playable(self, topic: Topic, data: bytes) -> bytes:
        """A record as a player should publish it.

        The player renames a depth topic, so that its name no longer says that the image is rectified. The distortion is
        therefore taken out of such an image's CameraInfo.
        """
        rectified = [name for index, name in self.infos.items() if is_rectified(self.topics[index])]
        if topic.name not in rectified:
            return as_cdr(topic, data)
        info = decode(topic, data)
        info.d = np.zeros_like(info.d)
        return bytes(typestore().serialize_cdr(info, CAMERA_INFO))

    def _keep_notes(self, notes: list[str]) -> None:
        if len(self._notes) < MAX_NOTES:
            self._notes |= dict.fromkeys(notes)

    def _require(self, wanted: str, kind: str) -> str:
        choices = self.bag.of_kind(kind)
        if (name := self.bag.named(wanted)) not in choices:
            raise ValueError(f"{self.bag.path} has no {kind.split('/')[-1]} on {wanted}; it has them on {choices}")
        return name or ""


class Backlog:
    """A bag's groups of messages, which wait in order for the poses that were recorded after them.

    The first groups also wait for `head_start_ns`, so that TF tells the direction of gravity from the first cloud on.
    """

    def __init__(self, merger: CloudMerger, head_start_ns: int) -> None:
        self._merger, self._head_start_ns = merger, head_start_ns
        self._waiting = deque[tuple[int, list[Any]]]()
        self._started = False

    def add(self, recorded_ns: int, group: list[Any]) -> None:
        """Queue the next group."""
        self._waiting.append((recorded_ns, group))

    def ready(self, now_ns: int | None) -> Iterator[tuple[Frame, list[Any]]]:
        """The frames that need wait no longer, each with its group. `now_ns` is None at the end of the bag."""
        while self._waiting:
            recorded_ns, group = self._waiting[0]
            can_wait = now_ns is not None and len(self._waiting) < MAX_WAITING
            waited_ns = (now_ns or 0) - recorded_ns if can_wait else POSE_WAIT_NS
            if not self._started and 0 <= waited_ns < self._head_start_ns:
                return
            self._started = True
            try:
                frame = self._merger.merge(group)
            except ValueError as error:
                if isinstance(error, NotYetError) and waited_ns < POSE_WAIT_NS:
                    return
                header = next(message for message in group if message is not None).header
                frame = Frame(np.empty((0, 3)), pointcloud.to_ns(header.stamp), header=header, fault=str(error))
            self._waiting.popleft()
            yield frame, group
