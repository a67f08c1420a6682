"""Writing rosbag2."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.metadata import dump_qos_v8

from ...system.files import atomically
from .reader import typestore

MAX_PENDING = 8
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL, _UNSET, _UNSET,
    QosLiveliness.AUTOMATIC, _UNSET, False,
)  # fmt: skip


@contextlib.contextmanager
def bag_writer(path: Path, storage: str = "mcap") -> Iterator[Callable[[str, int, Any], None]]:
    """Yields `write(topic, time_ns, message)`. What was written stays readable even if the block fails."""
    # Version 8 is the newest that Humble reads.
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()])
    connections, pending = {}, deque[Future]()

    def store(topic: str, kind: str, time_ns: int, data: Any) -> None:
        if topic not in connections:
            options = {"typestore": typestore(), "offered_qos_profiles": _profiles(topic)}
            connections[topic] = writer.add_connection(topic, kind, **options)  # type: ignore[arg-type]
        writer.write(connections[topic], time_ns, data)

    def write(topic: str, time_ns: int, message: Any) -> None:
        """A large cloud takes as long to write as to label, so another thread waits for the disk."""
        kind = message.__msgtype__
        pending.append(disk.submit(store, topic, kind, time_ns, typestore().serialize_cdr(message, kind)))
        while len(pending) > MAX_PENDING:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as disk:  # SQLite allows only the thread that opened it.
        disk.submit(writer.open).result()
        try:
            yield write
            for job in pending:
                job.result()
        finally:
            disk.submit(writer.close).result()


class DurableBag:
    """An MCAP rosbag2 that is whole on disk after each `save`, which the writer of `rosbags` is only once closed."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True)
        self.path, self._file = path, (path / f"{path.name}_0.mcap").open("xb")
        self._writer = McapWriter(self._file, compression=CompressionType.NONE, enable_crcs=False)
        self._writer.start("ros2")
        self._channels: dict[str, int] = {}
        self._topics: dict[str, dict[str, Any]] = {}
        self._times: list[int] = []

    def write(self, topic: str, kind: str, time_ns: int, data: bytes) -> None:
        if topic not in self._channels:
            qos, definition = dump_qos_v8(_profiles(topic)), typestore().generate_msgdef(kind, ros_version=2)[0]
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": qos})
            metadata = {"name": topic, "type": kind, "serialization_format": "cdr", "offered_qos_profiles": qos}
            self._topics[topic] = {"topic_metadata": metadata, "message_count": 0}
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
        self._topics[topic]["message_count"] += 1
        self._times = [min([time_ns, *self._times]), max([time_ns, *self._times])]

    def save(self) -> None:
        self._writer.flush()
        name, (first, last) = Path(self._file.name).name, self._times or (0, 0)
        extent = {
            "starting_time": {"nanoseconds_since_epoch": first},
            "duration": {"nanoseconds": last - first},
            "message_count": sum(topic["message_count"] for topic in self._topics.values()),
        }
        information = extent | {
            "version": 5, "storage_identifier": "mcap", "relative_file_paths": [name], "compression_format": "",
            "compression_mode": "", "topics_with_message_count": list(self._topics.values()),
            "files": [{"path": name} | extent],
        }  # fmt: skip
        with atomically(self.path / "metadata.yaml", sync=False) as path:
            path.write_text(yaml.safe_dump({"rosbag2_bagfile_information": information}), encoding="utf-8")

    def close(self) -> None:
        with self._file:
            self.save()
            self._writer.finish()
            self._file.flush()
            os.fsync(self._file.fileno())


def _profiles(topic: str) -> list[Qos]:
    return [_LATCHED] if topic.endswith(("/classes", "/tf_static")) else []
