"""Bags of ROS 1 and ROS 2, read by their content. Metadata and type definitions are not needed."""

import array
import functools
import math
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ...system.files import read_yaml
from .. import images, realsense
from . import storage
from .storage import Storage, Topic

CLOUD, IMAGE, COMPRESSED_IMAGE, CAMERA_INFO = (
    f"sensor_msgs/msg/{name}" for name in ("PointCloud2", "Image", "CompressedImage", "CameraInfo")
)
ODOMETRY, TF = "nav_msgs/msg/Odometry", "tf2_msgs/msg/TFMessage"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
STORAGES = {b"\x89MCAP": storage.Mcap, b"SQLite format 3": storage.Sqlite, storage.ROS1_MAGIC: storage.Ros1}
ARCHIVES = (b"\xfd7zXZ", b"\x1f\x8b", b"PK\x03\x04", b"BZh")
BAG_FILE = re.compile(r"\.(mcap|db3|bag|cdr)(\.zstd|\.active)?$", re.IGNORECASE)


@functools.cache
def typestore() -> Typestore:
    """The message types of `rosbags`: ROS 2's standard ones, and ours."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for path in (Path(__file__).parents[1] / "msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text(encoding="utf-8"), f"fourd_msgs/msg/{path.stem}"))
    return store


def make_message(kind: str, /, **fields: Any) -> Any:
    """A message of this type, as package/msg/Type, built with no ROS."""
    for key, value in fields.items():
        if isinstance(value, array.array):
            fields[key] = np.frombuffer(value, value.typecode)
    return typestore().types[kind](**fields)


class Bag:
    """A file, or a folder of split files. `damage` says, for each file that cannot be read to its end, why not."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(f"there is no bag at {path}")
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.name = self.path.resolve().name if self.path.is_dir() else BAG_FILE.sub("", self.path.name)
        self.damage: dict[str, str] = {}
        self.files = bag_files(self.path) if self.path.is_dir() else [self.path]
        if not self.files:
            raise ValueError(f"cannot read {self.path} as a bag: it holds no .mcap, .db3 or .bag file")
        self.damage |= dict.fromkeys(self._missing_splits(), "it is missing")
        self._unindexed: list[Storage] = []
        self._stores, counts = list[Storage](), Counter[Topic]()
        for file in self.files:
            try:
                self._stores.append(self._open(file))
            except ValueError as error:
                self.damage[file.name] = str(error)
            else:
                counts.update(self._count(self._stores[-1]))
        if self.damage and not counts:
            raise ValueError(f"cannot read {self.path} as a bag: {next(iter(self.damage.values()))}")
        self.topics = {topic.name: topic.kind for topic in counts}
        self.counts = {name: sum(n for topic, n in counts.items() if topic.name == name) for name in self.topics}
        self._depth_units: dict[str, float] = {}
        for name in self.topics:
            if realsense.stream_of(name) == "Depth":
                stated = [option for topic in realsense.units_topics(name) if (option := self.first(topic))]
                self._depth_units[name] = getattr(stated[0], "data", 0.0) if stated else 0.0

    def of_kind(self, *kinds: str) -> list[str]:
        """The topics of these types that have messages."""
        return sorted(name for name, kind in self.topics.items() if kind in kinds and self.counts[name])

    def named(self, wanted: str) -> str | None:
        """The bag's own spelling of a topic that has messages, whatever slashes are at its ends, or None."""
        return next((name for name in self.topics if name.strip("/") == wanted.strip("/") and self.counts[name]), None)

    def faults(self) -> list[str]:
        """A sentence for each damaged file. Some damage shows only once the file has been read."""
        return [f"{name} could not be read to its end: {cause}" for name, cause in self.damage.items()]

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Each of a topic's messages that can be decoded, with the time at which it was recorded."""
        for source, recorded_ns, data in self.records([topic]):
            try:
                yield recorded_ns, decode(source, data)
            except ValueError:
                continue

    def first(self, topic: str) -> Any:
        """A topic's first message that can be decoded, or None."""
        return next((message for _, message in self.messages(topic)), None)

    def records(self, wanted: Collection[str]) -> Iterator[storage.Record]:
        """The serialised messages of these topics, in order. A damaged file gives those before the damage."""
        if not any(self.counts.get(name) for name in wanted):
            return
        for store in self._stores:
            found = store.scan() if store in self._unindexed else store.read(wanted)
            for topic, recorded_ns, data in self._up_to_damage(store, found):
                if topic.name in self._depth_units:
                    topic = topic._replace(depth_unit=self._depth_units[topic.name])
                if topic.name in wanted:
                    yield topic, recorded_ns, data

    def _missing_splits(self) -> list[str]:
        try:
            listed = read_yaml(self.path / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
            names = [Path(name).name for name in listed]
        except (OSError, ValueError, KeyError, TypeError):
            return []
        present = {BAG_FILE.sub("", file.name) for file in self.files}
        return [name for name in names if len(names) > len(present) and BAG_FILE.sub("", name) not in present]

    def _count(self, store: Storage) -> dict[Topic, int]:
        try:
            return store.index()
        except Exception:  # Each format's library has its own errors for an index that is missing or damaged.
            self._unindexed.append(store)
            return Counter(topic for topic, _, _ in self._up_to_damage(store, store.scan()))

    def _up_to_damage(self, store: Storage, found: Iterator[storage.Record]) -> Iterator[storage.Record]:
        try:
            yield from found
        except Exception as error:  # Damage can show in any layer: the container, a checksum or a decompressor.
            cut_short = isinstance(error, EOFError) or "EndOfFile" in repr(error) or "unpack requires" in str(error)
            self.damage[store.path.name] = "it is cut short" if cut_short else str(error) or type(error).__name__

    def _open(self, path: Path, is_unpacked: bool = False) -> Storage:
        with path.open("rb") as file:
            magic = file.read(16)
        if magic.startswith(ZSTD_MAGIC) and not is_unpacked:
            return self._open(self._unpacked(path), is_unpacked=True)
        if (log := path.with_name(path.name + "-wal")).exists():  # SQLite would merge it into the user's file.
            shutil.copyfile(log, self._scratch / log.name)
            path = shutil.copyfile(path, self._scratch / path.name)
        if kind := next((kind for start, kind in STORAGES.items() if magic.startswith(start)), None):
            return kind(path)
        if path.suffix.lower() == ".cdr":
            return storage.SingleCloud(path)
        if magic.startswith(ARCHIVES):
            raise ValueError("it is an archive; unpack it first")
        raise ValueError("it is not MCAP, SQLite or a ROS 1 bag" if magic else "it is empty")

    def _unpacked(self, path: Path) -> Path:
        target = self._scratch / path.name
        room = shutil.disk_usage(self._scratch).free - (1 << 28)
        with path.open("rb") as packed, target.open("wb") as file:
            try:
                for piece in zstandard.ZstdDecompressor().read_to_iter(packed):
                    if file.tell() > room:
                        raise OSError(f"{path} does not fit in {self._scratch.parent} when unpacked; set TMPDIR")
                    file.write(piece)
            except zstandard.ZstdError as error:
                self.damage[path.name] = str(error)
        return target

    @functools.cached_property
    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="fourd_")
        weakref.finalize(self, shutil.rmtree, folder, True)
        return Path(folder)


def bag_files(folder: Path) -> list[Path]:
    """A folder's bag files in natural order, in which 10 follows 9. An unpacked copy replaces its `.zstd`."""
    files = {path for path in folder.iterdir() if path.is_file() and BAG_FILE.search(path.name)}
    files -= {path.with_name(path.name + ".zstd") for path in files}
    return sorted(files, key=lambda path: [int(p) if p.isdigit() else p for p in re.split(r"([0-9]+)", path.name)])


def bag_paths(paths: Collection[Path]) -> list[Path]:
    """The bags that these paths stand for, unopened. Each path is a bag, or a folder of bags."""
    return [bag for path in paths for bag in _bags_inside(path) or [path]]


def _bags_inside(path: Path) -> list[Path]:
    """Nothing for a path that is itself a bag."""
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return []
    files = bag_files(path)
    stems = [BAG_FILE.sub("", file.name) for file in files]
    # Files that are named after their folder, and differ only in a final number, are the splits of one bag.
    are_splits = len({re.sub(r"_\d+$", "", stem) for stem in stems}) == 1 and stems[0].startswith(path.resolve().name)
    folders = [folder for folder in sorted(path.iterdir()) if folder.is_dir() and bag_files(folder)]
    return folders if are_splits else files + folders


def as_cdr(topic: Topic, data: bytes) -> bytes:
    """A record in ROS 2's own serialisation, whatever the bag had. Raises ValueError if it is damaged."""
    if topic.encoding not in ("cdr", "ros1"):
        raise ValueError(f"{topic.name} is encoded as {topic.encoding!r}; only cdr and ros1 can be read")
    try:
        if topic.encoding == "ros1" and realsense.stream_of(topic.name) and topic.kind == IMAGE:
            return _standard_image(topic, data)
        if topic.encoding == "ros1":
            return bytes(typestore().ros1_to_cdr(data, topic.kind))
        if data[:4] == ZSTD_MAGIC:
            storage.check_size(zstandard.frame_content_size(data))
            return zstandard.decompress(data, storage.MAX_RECORD_BYTES)
    except Exception as error:
        raise ValueError(f"a message on {topic.name} is damaged: {error}") from None
    return data


def _standard_image(topic: Topic, data: bytes) -> bytes:
    """An Image of the RealSense SDK as ROS has it, with depth in millimetres or in metres."""
    data, unit = realsense.split_image(data)
    data, unit = bytes(typestore().ros1_to_cdr(data, IMAGE)), unit or topic.depth_unit
    if (
        realsense.stream_of(topic.name) != "Depth"
        or not unit > 0
        or math.isclose(unit, images.MILLIMETRE, rel_tol=1e-4)
    ):
        return data
    image: Any = typestore().deserialize_cdr(data, IMAGE)
    metres = images.in_metres(images.read_depth(image), unit).astype("<f4")
    image.encoding, image.is_bigendian, image.step = "32FC1", 0, metres[0].nbytes
    image.data = metres.ravel().view("u1")
    return bytes(typestore().serialize_cdr(image, IMAGE))


def decode(topic: Topic, data: bytes) -> Any:
    """A record as a message of `rosbags`. Raises ValueError if it is damaged."""
    data = as_cdr(topic, data)
    try:
        return typestore().deserialize_cdr(memoryview(data), topic.kind)  # Given bytes, it would copy them.
    except Exception:
        raise ValueError(f"a message on {topic.name} is not a whole {topic.kind}") from None
