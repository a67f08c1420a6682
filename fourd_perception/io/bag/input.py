"""A bag's clouds or depth images as frames, taken in as the live node would take them."""

import contextlib
import functools
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...clock import MAX_SLOW_GAP_NS
from ...types import Frame
from .. import images, pointcloud, realsense
from ..camera import is_rectified, read_camera, undistort_image
from ..cloud_merger import CloudMerger, restamp
from ..input_settings import InputSettings
from ..poses import NotYetError, PoseTree
from ..synchronising import TopicSynchroniser
from ..tf_message import read_transforms
from .reader import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, ODOMETRY, TF, Bag, as_cdr, decode, typestore
from .storage import Topic

POSE_WAIT_NS = MAX_SLOW_GAP_NS
TF_HEAD_START_NS = 10**9
MAX_WAITING = 64
MAX_IMAGE_SKEW_NS = 10**8


class BagInput:
    def __init__(self, bag: Bag, topic: str | None = None, settings: InputSettings | None = None) -> None:
        self.bag, self.settings = bag, settings or InputSettings()
        self.topics = [choose_topic(bag, wanted) for wanted in (topic, *self.settings.extras)]
        self.infos = {
            index: self._require(self.settings.camera_info * (index == 0) or images.info_topic(name), CAMERA_INFO)
            for index, name in enumerate(self.topics)
            if bag.topics[name] != CLOUD
        }
        self.odometry = self.settings.odometry_topic and self._require(self.settings.odometry_topic, ODOMETRY)
        self.tf = tf_topics(bag, self.topics[0])
        self._notes: dict[str, None] = {}

    def notes(self) -> list[str]:
        return [*self.bag.faults(), *self._notes]

    def frames(self) -> Iterator[tuple[Frame, list[Any]]]:
        """Each with its messages. One that cannot be used has a `fault`."""
        assembler, now_ns = CloudMerger(self.settings), 0
        assembler.topics = self.topics
        add_static_transforms(self.bag, self.tf, assembler.tree)
        assembler.infos = {index: info for index, topic in self.infos.items() if (info := self.bag.first(topic))}
        moving = [topic for topic in self.tf if not topic.endswith("tf_static")]
        backlog = Backlog(assembler, TF_HEAD_START_NS if moving else 0)
        gatherer = TopicSynchroniser(self.topics, self.settings.sync_slop, lambda group: backlog.add(now_ns, group))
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
                gatherer.add(self.topics.index(topic.name), message, now_ns / 1e9)
                self._keep_notes(gatherer.notes)
            elif topic.kind == TF:
                assembler.tree.add_transforms(message, static=False)
            elif topic.kind == ODOMETRY:
                assembler.odometry.add_message(message)
            else:
                assembler.infos |= {index: message for index, name in self.infos.items() if name == topic.name}
            for item in backlog.ready(now_ns):
                self._keep_notes(assembler.notes)
                yield item
        for item in backlog.ready(None):
            self._keep_notes(assembler.notes)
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
        """A record for a player, whose own name for a depth topic no longer says that the image is rectified."""
        rectified = [name for index, name in self.infos.items() if is_rectified(self.topics[index])]
        if topic.name not in rectified:
            return as_cdr(topic, data)
        info = decode(topic, data)
        info.d = np.zeros_like(info.d)
        return bytes(typestore().serialize_cdr(info, CAMERA_INFO))

    def _keep_notes(self, notes: list[str]) -> None:
        if len(self._notes) < 10:
            self._notes |= dict.fromkeys(notes)

    def _require(self, wanted: str, kind: str) -> str:
        choices = self.bag.of_kind(kind)
        if (name := self.bag.named(wanted)) not in choices:
            raise ValueError(f"{self.bag.path} has no {kind.split('/')[-1]} on {wanted}; it has them on {choices}")
        return name or ""


class Backlog:
    """A bag's groups of messages, which wait in order for the poses that were recorded after them.

    The first ones also give TF a head start, so that up is known from the first cloud on.
    """

    def __init__(self, assembler: CloudMerger, head_start_ns: int) -> None:
        self._assembler, self._head_start_ns = assembler, head_start_ns
        self._waiting = deque[tuple[int, list[Any]]]()
        self._started = False

    def add(self, recorded_ns: int, group: list[Any]) -> None:
        """Queue the next group."""
        self._waiting.append((recorded_ns, group))

    def ready(self, now_ns: int | None) -> Iterator[tuple[Frame, list[Any]]]:
        """The frames that need wait no longer, each with its group. `now_ns` is None at the end of the bag."""
        while self._waiting:
            recorded_ns, group = self._waiting[0]
            waited_ns = POSE_WAIT_NS if now_ns is None or len(self._waiting) >= MAX_WAITING else now_ns - recorded_ns
            if not self._started and 0 <= waited_ns < self._head_start_ns:
                return
            self._started = True
            try:
                frame = self._assembler.assemble(group)
            except ValueError as error:
                if isinstance(error, NotYetError) and waited_ns < POSE_WAIT_NS:
                    return
                header = next(message for message in group if message is not None).header
                frame = Frame(np.empty((0, 3)), pointcloud.to_ns(header.stamp), header=header, fault=str(error))
            self._waiting.popleft()
            yield frame, group


class Pictures:
    """Gives each frame the colour image nearest in time, or else the colours in its own cloud, with their camera."""

    def __init__(self, bag: Bag) -> None:
        self.topic = next(iter(colour_topics(bag)), None)
        self._images = (message for _, message in bag.messages(self.topic or ""))
        self._near = deque[Any](maxlen=2)
        self._info, self._tree = self.topic and bag.first(images.info_topic(self.topic)), PoseTree()
        add_static_transforms(bag, bag.of_kind(TF) if self._info else [], self._tree)

    def attach(self, frame: Frame, source: Any) -> None:
        while (not self._near or pointcloud.stamp_ns(self._near[-1]) < frame.stamp_ns) and (
            image := next(self._images, None)
        ):
            self._near.append(image)
        image = min(self._near, key=lambda image: abs(pointcloud.stamp_ns(image) - frame.stamp_ns), default=None)
        try:
            if image and abs(pointcloud.stamp_ns(image) - frame.stamp_ns) <= MAX_IMAGE_SKEW_NS:
                frame.image = images.read_colour(image)
                if self._info:
                    camera = read_camera(self._info, frame.image.shape, is_rectified(self.topic or ""))
                    frame.image = undistort_image(frame.image, camera)
                    placing = self._tree.lookup(image.header.frame_id, frame.header.frame_id, frame.stamp_ns)
                    frame.intrinsics = camera.matrix @ placing[:3]
            elif not self.topic and hasattr(source, "point_step") and frame.height > 1:
                frame.image = pointcloud.read_colours(source)
                frame.intrinsics = None if frame.image is None else _fit_camera(frame.points, frame.height)
        except ValueError:  # A frame goes without an image that is damaged, and an image without an unknown camera.
            return


def choose_topic(bag: Bag, wanted: str | None) -> str:
    """Clouds go before depth images."""
    name = bag.named(wanted) if wanted else None
    if name and bag.topics[name] in (CLOUD, IMAGE, COMPRESSED_IMAGE):
        return name
    if not wanted and len(clouds := bag.of_kind(CLOUD)) == 1:
        return clouds[0]
    if not (choices := [*bag.of_kind(CLOUD), *depth_topics(bag)]):
        listing = ", ".join(f"{name} ({kind})" for name, kind in sorted(bag.topics.items())) or "none"
        raise ValueError(f"{bag.path} has no PointCloud2 messages and no depth images; its topics are {listing}")
    if wanted or len(choices) > 1:
        fault = f"has no clouds on {wanted}" if wanted else "has several cloud topics"
        raise ValueError(f"{bag.path} {fault}; choose the topic from: {', '.join(choices)}")
    return choices[0]


def depth_topics(bag: Bag) -> list[str]:
    """A LiDAR's range images are 16-bit too, but have no CameraInfo. So may a RealSense's infrared ones be."""
    names = bag.of_kind(IMAGE, COMPRESSED_IMAGE) if bag.of_kind(CAMERA_INFO) else []
    names = [name for name in names if realsense.stream_of(name) in (None, "Depth")]
    return [name for name in names if (image := bag.first(name)) and images.is_depth(image)]


def colour_topics(bag: Bag) -> list[str]:
    """Those that can be read, true colour first."""
    found = []
    for name in bag.of_kind(IMAGE, COMPRESSED_IMAGE):
        try:
            if (image := bag.first(name)) and not images.is_depth(image):
                pixels = images.read_colour(image)
                if (grey := np.array_equal(pixels[..., 0], pixels[..., 1])) and not bag.named(images.info_topic(name)):
                    continue
                found.append((grey, name))
        except ValueError:
            continue
    return [name for _, name in sorted(found)]


def tf_topics(bag: Bag, sensor_topic: str) -> list[str]:
    """Robots that each have a /tf in their namespace use the same frame names, so the others' are left out."""
    topics = bag.of_kind(TF)
    namespaces = {topic: topic.rpartition("/")[0] + "/" for topic in topics if topic.endswith(("/tf", "/tf_static"))}
    own = [space for space in namespaces.values() if sensor_topic.startswith(space)]
    if not set(own) - {"/"}:
        return topics
    return [topic for topic in topics if topic not in namespaces or namespaces[topic] in own]


def add_static_transforms(bag: Bag, topics: list[str], tree: PoseTree) -> None:
    """From the whole bag, as they are written once."""
    for topic, _, data in bag.records([name for name in topics if name.endswith("tf_static")]):
        with contextlib.suppress(ValueError):  # It is damaged.
            tree.add_transforms(read_transforms(as_cdr(topic, data)), static=True)


def _fit_camera(points: np.ndarray, height: int) -> np.ndarray | None:
    """The 3x4 that takes an organised cloud's points to their own pixels, in whatever axes they are."""
    rows = np.flatnonzero(np.isfinite(points).all(1) & points.any(1))[:: len(points) // 997 + 1]
    if len(rows) < 12:
        return None
    known, (row, column) = points[rows].astype(float), np.divmod(rows, len(points) // height)
    ahead = np.abs(np.median(known / np.linalg.norm(known, axis=1, keepdims=True), 0)).argmax()
    camera = np.linalg.lstsq(
        known / known[:, ahead, None], np.column_stack([column, row, np.ones(len(rows))]), rcond=None
    )[0]
    return np.column_stack([camera.T, np.zeros(3)])
