"""Finding the topics that matter in a bag: its sensor, its colour images and its TF."""

import contextlib

import numpy as np

from .. import images, realsense
from ..poses import PoseTree
from ..tf_message import read_transforms
from .reader import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, TF, Bag, as_cdr


def choose_topic(bag: Bag, wanted: str | None) -> str:
    """The sensor's topic: the `wanted` one, or else the bag's only cloud topic, or else its only depth topic."""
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
    """The topics of depth images. A LiDAR's range images and a RealSense's infrared are 16-bit too, but are not."""
    names = bag.of_kind(IMAGE, COMPRESSED_IMAGE) if bag.of_kind(CAMERA_INFO) else []
    names = [name for name in names if realsense.stream_of(name) in (None, "Depth")]
    return [name for name in names if (image := bag.first(name)) and images.is_depth(image)]


def colour_topics(bag: Bag) -> list[str]:
    """The topics of pictures that can be read, colour before grey. A grey one counts only if it has a CameraInfo."""
    found = []
    for name in bag.of_kind(IMAGE, COMPRESSED_IMAGE):
        try:
            if (image := bag.first(name)) and not images.is_depth(image):
                pixels = images.read_colour(image)
                is_grey = np.array_equal(pixels[..., 0], pixels[..., 1])
                if not is_grey or bag.named(images.info_topic(name)):
                    found.append((is_grey, name))
        except ValueError:
            continue
    return [name for _, name in sorted(found)]


def tf_topics(bag: Bag, sensor_topic: str) -> list[str]:
    """The TF topics of the sensor's own robot. Others, in other namespaces, would use the same frame names."""
    topics = bag.of_kind(TF)
    namespaces = {topic: topic.rpartition("/")[0] + "/" for topic in topics if topic.endswith(("/tf", "/tf_static"))}
    own = [space for space in namespaces.values() if sensor_topic.startswith(space)]
    if not set(own) - {"/"}:
        return topics
    return [topic for topic in topics if topic not in namespaces or namespaces[topic] in own]


def add_static_transforms(bag: Bag, topics: list[str], tree: PoseTree) -> None:
    """Add the static transforms from anywhere in the bag, as each is recorded only once."""
    for topic, _, data in bag.records([name for name in topics if name.endswith("tf_static")]):
        with contextlib.suppress(ValueError):  # It is damaged.
            tree.add_transforms(read_transforms(as_cdr(topic, data)), static=True)
