"""Reading and writing rosbag2, MCAP or SQLite, through `rosbags`."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

CLOUD = "sensor_msgs/msg/PointCloud2"
CLASS_LIST = "fourd_msgs/msg/ClassList"


@functools.cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for path in (Path(__file__).parent / "msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text(encoding="utf-8"), f"fourd_msgs/msg/{path.stem}"))
    return store


def make_message(kind: str, /, **fields: Any) -> Any:
    return typestore().types[kind](**fields)


class Bag:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(f"there is no bag at {path}")
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.name = self.path.resolve().name if self.path.is_dir() else self.path.stem
        with self._open() as reader:
            self.topics = {name: info.msgtype for name, info in reader.topics.items()}
            self.counts = {name: info.msgcount for name, info in reader.topics.items()}

    def cloud_topic(self, wanted: str | None = None) -> str:
        clouds = sorted(name for name, kind in self.topics.items() if kind == CLOUD and self.counts[name])
        if not clouds:
            raise ValueError(f"{self.path} has no PointCloud2 messages; its topics are {sorted(self.topics)}")
        matches = [name for name in clouds if not wanted or name.strip("/") == wanted.strip("/")]
        if len(matches) != 1:
            fault = f"has no clouds on {wanted}" if wanted else "has several cloud topics"
            raise ValueError(f"{self.path} {fault}; choose the topic from: {', '.join(clouds)}")
        return matches[0]

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Each message, after the time at which it was recorded."""
        with self._open() as reader:
            for connection, recorded_ns, data in reader.messages([c for c in reader.connections if c.topic == topic]):
                yield recorded_ns, reader.deserialize(data, connection.msgtype)

    @contextlib.contextmanager
    def _open(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self.path], default_typestore=typestore()) as reader:
                yield reader
        except Exception as error:  # A damaged file can fail in any layer: YAML, SQLite, MCAP, zstd or CDR.
            raise ValueError(f"cannot read {self.path} as a bag: {error}") from error


@contextlib.contextmanager
def bag_writer(path: Path, storage: str = "mcap") -> Iterator[Callable[[str, int, Any], None]]:
    """Yields `write(topic, time_ns, message)`. What was written stays readable even if the block fails."""
    # Version 8 is the newest that Humble reads.
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()])
    connections = {}

    def write(topic: str, time_ns: int, message: Any) -> None:
        kind = message.__msgtype__
        if topic not in connections:
            profiles = [_LATCHED] if kind == CLASS_LIST else []
            connections[topic] = writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=profiles
            )
        writer.write(connections[topic], time_ns, typestore().serialize_cdr(message, kind))

    writer.open()
    try:
        yield write
    finally:
        writer.close()


_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL, _UNSET, _UNSET,
    QosLiveliness.AUTOMATIC, _UNSET, False,
)  # fmt: skip
