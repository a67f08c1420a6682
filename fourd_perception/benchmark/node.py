"""The live parts of `fourd bench`: the node beside one that only echoes, its start-up, and the recorder."""

import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2

from ..io.bag.reader import Bag
from ..io.messages import XYZ, Messages, with_points
from ..perceiver import Perceiver
from ..ros.isolation import isolate
from ..ros.outputs import make_message
from ..ros.process import ros_session
from .inputs import Input, inputs_for
from .measures import Options, Row, peak_mb, spread, there_and_back
from .step import time_steps

ANSWERS = "/fourd_perception/labeled_cloud"
PATIENCE_S = 60
MESSAGES = Messages(make_message)


@contextlib.contextmanager
def running(entry: str, **parameters: object) -> Iterator[subprocess.Popen]:
    """`entry` is `module.function`, within this package."""
    module, function = entry.rsplit(".", 1)
    code = f"import sys; from fourd_perception.{module} import {function}; sys.exit({function}())"
    options = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    with subprocess.Popen([sys.executable, "-c", code, "--ros-args", "--log-level", "error", *options]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


class Client:
    def __init__(self) -> None:
        self.node, self._answers = Node("fourd_bench"), 0
        self.publisher = self.node.create_publisher(PointCloud2, "/points", 5)
        self.node.create_subscription(PointCloud2, ANSWERS, self._count, 5, raw=True)

    def until(self, condition: Callable[[], object], seconds: float = PATIENCE_S) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self.node, timeout_sec=0.01)
        return bool(condition())

    def ask(
        self, points: np.ndarray, stamp_ns: int, seconds: float = PATIENCE_S, frame: str = "sensor"
    ) -> float | None:
        """Milliseconds from publishing to the labelled cloud, if one comes."""
        records = with_points(points, np.dtype([*XYZ, ("intensity", "<f4")]))
        data, before = serialize_message(MESSAGES.cloud(MESSAGES.header(stamp_ns, frame), records)), self._answers
        start = time.perf_counter()
        self.publisher.publish(data)
        return 1e3 * (time.perf_counter() - start) if self.until(lambda: self._answers > before, seconds) else None

    def connect(self, points: np.ndarray) -> None:
        for stamp_ns in range(0, PATIENCE_S * 10**7, 10**6):
            if self.until(self.publisher.get_subscription_count) and self.ask(points, stamp_ns, 0.1):
                return
        raise ValueError("the node gave no answer")

    def restart_publisher(self) -> None:
        self.node.destroy_publisher(self.publisher)
        self.publisher = self.node.create_publisher(PointCloud2, "/points", 5)
        self.until(self.publisher.get_subscription_count)

    def _count(self, _: bytes) -> None:
        self._answers += 1


def node_rows(model: str, options: Options) -> Iterator[Row]:
    isolate()
    perceiver = Perceiver.load(model, options.device)
    with ros_session():
        client = Client()
        for source in inputs_for(perceiver.description, options):
            clouds = source.clouds()
            row: Row = {"model": model, "input": source.name, "points": len(clouds[0])}
            row |= _latency(
                client, source, clouds, options, "ros.process.perception_node", model=model, device=options.device
            )
            row["echo ms"] = _latency(client, source, clouds, options, "benchmark.echo.echo_node")["median ms"]
            row["step ms"] = time_steps(perceiver, source, clouds, options)["median ms"]
            yield row | {"beyond both ms": row["median ms"] - row["echo ms"] - row["step ms"]}


def _latency(client: Client, source: Input, clouds: list, options: Options, entry: str, **parameters: str) -> Row:
    client.until(lambda: not client.publisher.get_subscription_count())
    start, times = time.perf_counter(), list[float]()
    with running(entry, **parameters) as process:
        client.connect(clouds[0][:: len(clouds[0]) // 2000 + 1])
        started = time.perf_counter() - start
        client.until(bool, 0.3)
        while len(times) < 5 or sum(times) < (300 if options.quick else 2000) * (len(times) < 300):
            times.append(client.ask(there_and_back(clouds, len(times)), source.stamp_ns(len(times) + 30)) or np.inf)
        return spread(times[1:]) | {"node MB": peak_mb(process.pid), "first result s": started}


def recorder_rows(options: Options) -> Iterator[Row]:
    """A 640x480 camera at 30 Hz, published from this process."""
    isolate()
    count, rng = 15 if options.quick else 600, np.random.default_rng(0)
    colour, depth = rng.integers(256, size=(480, 640, 3), dtype=np.uint8), np.full((480, 640), 2000, np.uint16)
    header, camera = MESSAGES.header(0, "camera"), np.array([[525.0, 0, 320, 0], [0, 525, 240, 0], [0, 0, 1, 0]])
    cloud = MESSAGES.cloud(header, np.ones(depth.size, np.dtype([*XYZ, ("rgb", "<f4")])), len(depth))
    pictures = {
        "/rgb/image": MESSAGES.image(header, colour, "rgb8"),
        "/rgb/camera_info": MESSAGES.camera_info(header, camera, depth.shape),
    }
    with ros_session():
        for title, sensor in (("depth images", MESSAGES.image(header, depth, "16UC1")), ("clouds", cloud)):
            with tempfile.TemporaryDirectory() as scratch:
                with running("ros.process.recorder_node", out=scratch, rgb_topic="/rgb/image") as process:
                    _publish({"/points": sensor} | pictures, header, count)
                    memory = peak_mb(process.pid)
                counts = Bag(next(Path(scratch).iterdir())).counts
            row = {"input": f"640x480 {title} and RGB, 30 Hz", "sent": count, "node MB": memory}
            yield row | {"written": counts.get("/points", 0), "with RGB": counts.get("/rgb/image", 0)}


def _publish(messages: dict[str, Any], header: Any, count: int) -> None:
    node = Node("fourd_bench_camera")
    publishers = [node.create_publisher(type(message), topic, 10) for topic, message in messages.items()]
    deadline = time.monotonic() + PATIENCE_S
    while not all(publisher.get_subscription_count() for publisher in publishers) and time.monotonic() < deadline:
        time.sleep(0.05)
    start = time.monotonic() + 1
    for index in range(count):
        header.stamp = MESSAGES.time(10**9 + index * 10**9 // 30)
        time.sleep(max(0, start + index / 30 - time.monotonic()))
        for publisher, message in zip(publishers, messages.values(), strict=True):
            publisher.publish(message)
    time.sleep(1)
    node.destroy_node()
