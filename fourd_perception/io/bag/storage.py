"""The messages in one bag file: MCAP, SQLite or ROS 1. Each reader yields what it can before it meets any damage."""

import bz2
import contextlib
import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import lz4.frame
from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1

MAX_RECORD_BYTES = 1 << 30
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"  # the op codes of its records


class Topic(NamedTuple):
    """What is needed to decode a topic's records."""

    name: str
    kind: str  # as package/msg/Type
    encoding: str  # cdr or ros1
    depth_unit: float = 0.0  # in metres, where a RealSense SDK bag states it for the whole topic


Record = tuple[Topic, int, bytes]  # with the time at which it was recorded
Wanted = Collection[str] | None  # topics' names, or None for all


class Storage:
    """One bag file. Each format has a subclass."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def index(self) -> dict[Topic, int]:
        """How many messages each topic has, without reading them. Raises if the file was never finished."""
        raise NotImplementedError

    def read(self, wanted: Wanted) -> Iterator[Record]:
        """The records of the wanted topics, found through the index."""
        raise NotImplementedError

    def scan(self) -> Iterator[Record]:
        """Every record from the file's start, for a file that has no index."""
        raise NotImplementedError


class Mcap(Storage):
    """An MCAP file, of ROS 2 or ROS 1 messages."""

    def index(self) -> dict[Topic, int]:
        """The counts in the file's summary."""
        with self.path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
        if not summary or not summary.statistics or not summary.chunk_indexes or not summary.channels:
            raise ValueError("it has no index")
        check_size(max(chunk.uncompressed_size for chunk in summary.chunk_indexes))
        counts = Counter[Topic]()
        for channel in summary.channels.values():
            topic = _mcap_topic(summary.schemas.get(channel.schema_id), channel)
            counts[topic] += summary.statistics.channel_message_counts.get(channel.id, 0)
        return counts

    def read(self, wanted: Wanted) -> Iterator[Record]:
        """The wanted records, in the order of time, with their checksums verified."""
        with self.path.open("rb") as file:
            for schema, channel, message in SeekingReader(file, validate_crcs=True).iter_messages(wanted):
                yield _mcap_topic(schema, channel), message.log_time, message.data

    def scan(self) -> Iterator[Record]:
        """Every record, a chunk at a time, in the order of the file."""
        schemas, topics = {}, {}
        with self.path.open("rb") as file:
            for outer in StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
                inner = [outer]
                if isinstance(outer, records.Chunk):
                    check_size(outer.uncompressed_size)
                    inner = breakup_chunk(outer, validate_crc=True)
                for record in inner:
                    if isinstance(record, records.Schema):
                        schemas[record.id] = record
                    elif isinstance(record, records.Channel):
                        topics[record.id] = _mcap_topic(schemas.get(record.schema_id), record)
                    elif isinstance(record, records.Message):
                        yield topics[record.channel_id], record.log_time, record.data


class Sqlite(Storage):
    """A rosbag2 `.db3` file. It is never written to."""

    def index(self) -> dict[Topic, int]:
        """The counts in the table of messages."""
        with self._open() as (database, topics):
            pages, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
            if pages * size > self.path.stat().st_size and not self._log.exists():
                raise ValueError("it is cut short")
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        return {topic: counts.get(number, 0) for number, topic in topics.items()}

    def read(self, wanted: Wanted) -> Iterator[Record]:
        """The wanted records, in the order in which they were written."""
        with self._open() as (database, topics):
            numbers = ",".join(str(int(n)) for n, topic in topics.items() if wanted is None or topic.name in wanted)
            query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({numbers}) ORDER BY id"
            for number, time_ns, data in database.execute(query):
                yield topics[number], time_ns, data

    def scan(self) -> Iterator[Record]:
        """Every record. SQLite needs no index for that."""
        return self.read(None)

    @property
    def _log(self) -> Path:
        return self.path.with_name(self.path.name + "-wal")

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[sqlite3.Connection, dict[int, Topic]]]:
        # Opened as immutable, it gets no lock file beside it. One with a write-ahead log is our own temporary copy.
        uri = self.path.resolve().as_uri() + ("" if self._log.exists() else "?immutable=1")
        with contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
            database.execute("PRAGMA writable_schema=ON")  # which lets a file that is cut short be opened
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
            yield database, {number: Topic(*fields) for number, *fields in rows}


class Ros1(Storage):
    """A ROS 1 `.bag` file."""

    def index(self) -> dict[Topic, int]:
        """The counts of the bag's connections."""
        counts = Counter[Topic]()
        with rosbag1.Reader(self.path) as reader:
            for connection in reader.connections:
                counts[_topic(connection.topic, connection.msgtype, "ros1")] += connection.msgcount
        return counts

    def read(self, wanted: Wanted) -> Iterator[Record]:
        """The wanted records, as `rosbags` reads them."""
        with rosbag1.Reader(self.path) as reader:
            if chosen := [c for c in reader.connections if wanted is None or _topic(c.topic, "", "").name in wanted]:
                for connection, time_ns, data in reader.messages(chosen):
                    yield _topic(connection.topic, connection.msgtype, "ros1"), time_ns, data

    def scan(self) -> Iterator[Record]:
        """Every record, parsed here, as `rosbags` refuses a bag whose index was never written."""
        topics = {}
        with self.path.open("rb") as file:
            file.seek(len(ROS1_MAGIC))
            for fields, data in _ros1_records(file):
                if fields[b"op"] == ROS1_CONNECTION:
                    topics[fields[b"conn"]] = _topic(fields[b"topic"].decode(), _fields(data)[b"type"].decode(), "ros1")
                elif fields[b"op"] == ROS1_MESSAGE:
                    seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                    yield topics[fields[b"conn"]], seconds * 10**9 + nanoseconds, data
        raise EOFError("it ends without an index")


class SingleCloud(Storage):
    """A `.cdr` file: one serialised PointCloud2."""

    TOPIC = Topic("/points", "sensor_msgs/msg/PointCloud2", "cdr")

    def index(self) -> dict[Topic, int]:
        """One cloud."""
        check_size(self.path.stat().st_size)
        return {self.TOPIC: 1}

    def read(self, wanted: Wanted) -> Iterator[Record]:
        """The cloud, if its topic is wanted."""
        return (record for record in self.scan() if wanted is None or self.TOPIC.name in wanted)

    def scan(self) -> Iterator[Record]:
        """The cloud."""
        check_size(self.path.stat().st_size)
        yield self.TOPIC, 0, self.path.read_bytes()


def check_size(size: int) -> int:
    """The size, unless it is over the limit for one record. A damaged length must not exhaust the memory."""
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"a record of {size:,} bytes is over the limit of {MAX_RECORD_BYTES:,}")
    return size


def _topic(name: str, kind: str, encoding: str) -> Topic:
    package, *_, message = kind.split("/") if "/" in kind else ("", kind)
    kind = "tf2_msgs/msg/TFMessage" if message == "tfMessage" else f"{package}/msg/{message}"
    return Topic("/" + name.lstrip("/"), kind, encoding)


def _mcap_topic(schema: records.Schema | None, channel: records.Channel) -> Topic:
    return _topic("", schema.name if schema else "", channel.message_encoding)._replace(name=channel.topic)


def _ros1_records(file: IO[bytes], in_chunk: bool = False) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while header := _sized(file):
        fields = _fields(header)
        if fields[b"op"] != ROS1_CHUNK or in_chunk:
            yield fields, _sized(file)
        elif fields[b"compression"] == b"none":
            file.read(4)  # Skip the chunk's length, and read its records in place: the chunk may be unfinished.
        else:
            unpack = bz2.BZ2Decompressor() if fields[b"compression"] == b"bz2" else lz4.frame.LZ4FrameDecompressor()
            size = check_size(int.from_bytes(fields[b"size"], "little"))
            yield from _ros1_records(io.BytesIO(unpack.decompress(_sized(file), size)), True)


def _sized(file: IO[bytes]) -> bytes:
    size = check_size(int.from_bytes(file.read(4), "little"))
    if len(data := file.read(size)) < size:
        raise EOFError("it is cut short")
    return data


def _fields(header: bytes) -> dict[bytes, bytes]:
    file = io.BytesIO(header)
    return dict(field.split(b"=", 1) for field in iter(lambda: _sized(file), b""))
