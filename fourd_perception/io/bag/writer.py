"""Writing rosbag2, in MCAP or SQLite."""

import contextlib
import os
import sqlite3
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2.metadata import dump_qos_v8

from ...system.files import atomically
from .reader import typestore

METADATA_VERSION = 8  # the newest that Humble reads
MAX_PENDING = 8  # messages that may wait for the disk
LATCHED_TOPICS = ("/classes", "/tf_static")
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL, _UNSET, _UNSET,
    QosLiveliness.AUTOMATIC, _UNSET, False,
)  # fmt: skip
TopicMetadata = dict[str, str]  # as in metadata.yaml


class BagWriter:
    """Writes serialised messages to a new bag, from one thread.

    The bag is whole on disk after each `save`, so a recorder that is killed loses only what came after the last.
    The writer of `rosbags` cannot do that.
    """

    def __init__(self, path: Path, storage: str = "mcap") -> None:
        path.mkdir(parents=True)
        self.path, self._storage = path, storage
        self._file = _McapFile(path) if storage == "mcap" else _SqliteFile(path)
        self._topics: dict[str, TopicMetadata] = {}
        self._numbers: dict[str, int] = {}  # each topic's, in the file
        self._counts = Counter[str]()
        self._span: tuple[int, int] | None = None  # the least and the greatest time

    def write(self, topic: str, kind: str, time_ns: int, data: bytes | memoryview) -> None:
        """Add a message, serialised as CDR. `kind` is its type, as package/msg/Type."""
        if topic not in self._topics:
            self._topics[topic] = {
                "name": topic,
                "type": kind,
                "serialization_format": "cdr",
                "offered_qos_profiles": dump_qos_v8([_LATCHED] if topic.endswith(LATCHED_TOPICS) else []),
                "type_description_hash": typestore().hash_rihs01(kind),
            }
            definition = typestore().generate_msgdef(kind, ros_version=2)[0]
            self._numbers[topic] = self._file.add_topic(self._topics[topic], definition)
        self._file.add_message(self._numbers[topic], time_ns, data)
        self._counts[topic] += 1
        first, last = self._span or (time_ns, time_ns)
        self._span = min(first, time_ns), max(last, time_ns)

    def save(self) -> None:
        """Hand what has been written to the operating system, with a `metadata.yaml` that describes it."""
        self._file.flush()
        name, (first, last) = self._file.path.name, self._span or (0, 0)
        extent = {
            "starting_time": {"nanoseconds_since_epoch": first},
            "duration": {"nanoseconds": last - first},
            "message_count": self._counts.total(),
        }
        topics = [{"topic_metadata": own, "message_count": self._counts[key]} for key, own in self._topics.items()]
        information = extent | {
            "version": METADATA_VERSION, "storage_identifier": self._storage, "relative_file_paths": [name],
            "compression_format": "", "compression_mode": "", "topics_with_message_count": topics,
            "files": [{"path": name} | extent], "custom_data": None, "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }  # fmt: skip
        with atomically(self.path / "metadata.yaml", sync=False) as path:
            path.write_text(yaml.safe_dump({"rosbag2_bagfile_information": information}), encoding="utf-8")

    def close(self, sync: bool = False) -> None:
        """Save the bag and write its index. With `sync`, wait until it is on the disk."""
        with contextlib.closing(self._file):
            self.save()
        if sync:
            with self._file.path.open("rb") as file:
                os.fsync(file.fileno())


@contextlib.contextmanager
def bag_writer(path: Path, storage: str = "mcap") -> Iterator[Callable[[str, int, Any], None]]:
    """Yields `write(topic, time_ns, message)`, for a `BagWriter` on a thread of its own.

    A large cloud takes as long to write as to label, so the two overlap, and a message must not be changed once
    it has been handed over. The bag stays readable if the block fails.
    """
    pending = deque[Future]()

    def store(topic: str, time_ns: int, message: Any) -> None:
        kind = message.__msgtype__
        bag.write(topic, kind, time_ns, typestore().serialize_cdr(message, kind))

    def write(topic: str, time_ns: int, message: Any) -> None:
        pending.append(disk.submit(store, topic, time_ns, message))
        while len(pending) > MAX_PENDING:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as disk:
        bag = disk.submit(BagWriter, path, storage).result()  # SQLite allows only the thread that opened it.
        try:
            yield write
            for job in pending:
                job.result()
        finally:
            disk.submit(bag.close).result()


class _McapFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{folder.name}_0.mcap"
        self._stream = self.path.open("xb")
        self._writer = Writer(self._stream, compression=CompressionType.NONE, enable_crcs=False)
        self._writer.start("ros2")

    def add_topic(self, topic: TopicMetadata, definition: str) -> int:
        schema = self._writer.register_schema(topic["type"], "ros2msg", definition.encode())
        metadata = {"offered_qos_profiles": topic["offered_qos_profiles"]}
        return self._writer.register_channel(topic["name"], "cdr", schema, metadata)

    def add_message(self, topic: int, time_ns: int, data: Any) -> None:
        self._writer.add_message(topic, time_ns, data, time_ns)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        with self._stream:
            self._writer.finish()


class _SqliteFile:
    TABLES = """
        CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT);
        INSERT INTO schema VALUES(4, '');
        CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER, metadata TEXT);
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT,
                            offered_qos_profiles TEXT, type_description_hash TEXT);
        CREATE TABLE message_definitions(id INTEGER PRIMARY KEY, topic_type TEXT UNIQUE, encoding TEXT,
                                         encoded_message_definition TEXT, type_description_hash TEXT);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);
        CREATE INDEX timestamp_idx ON messages(timestamp ASC);
    """  # version 4 of rosbag2's schema

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{folder.name}_0.db3"
        self._database = sqlite3.connect(self.path)
        self._database.executescript(self.TABLES)

    def add_topic(self, topic: TopicMetadata, definition: str) -> int:
        self._database.execute(
            "INSERT OR IGNORE INTO message_definitions VALUES(NULL, ?, 'ros2msg', ?, ?)",
            (topic["type"], definition, topic["type_description_hash"]),
        )
        columns = ":name, :type, :serialization_format, :offered_qos_profiles, :type_description_hash"
        return self._database.execute(f"INSERT INTO topics VALUES(NULL, {columns})", topic).lastrowid or 0

    def add_message(self, topic: int, time_ns: int, data: Any) -> None:
        self._database.execute("INSERT INTO messages VALUES(NULL, ?, ?, ?)", (topic, time_ns, data))

    def flush(self) -> None:
        self._database.commit()

    def close(self) -> None:
        self._database.close()
