"""Whether the recorder keeps up with a camera."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node

from ...io.bag.reader import Bag
from ...io.messages import XYZ
from ...ros.isolation import isolate
from ...ros.process import recorder_node, ros_session
from ..measures import Options, Row, peak_mb
from .client import MESSAGES, PATIENCE_S, running

SHAPE = 480, 640
RATE_HZ = 30
PROJECTION = np.array([[525.0, 0, 320, 0], [0, 525, 240, 0], [0, 0, 1, 0]])


def recorder_rows(options: Options) -> Iterator[Row]:
    """How many of a camera's frames are written, when they come as depth images and as clouds."""
    isolate()
    count = 15 if options.quick else 600
    header = MESSAGES.header(0, "camera")  # Every message shares it, so that one change stamps them all.
    depth = np.full(SHAPE, 2000, np.uint16)
    sensors = {
        "depth images": MESSAGES.image(header, depth, "16UC1"),
        "clouds": MESSAGES.cloud(header, np.ones(depth.size, np.dtype([*XYZ, ("rgb", "<f4")])), len(depth)),
    }
    colour = np.random.default_rng(0).integers(256, size=(*SHAPE, 3), dtype=np.uint8)
    pictures = {
        "/rgb/image": MESSAGES.image(header, colour, "rgb8"),
        "/rgb/camera_info": MESSAGES.camera_info(header, PROJECTION, SHAPE),
    }
    with ros_session():
        for title, sensor in sensors.items():
            with tempfile.TemporaryDirectory() as scratch:
                with running(recorder_node, out=scratch, rgb_topic="/rgb/image") as process:
                    _publish({"/points": sensor} | pictures, header, count)
                    memory = peak_mb(process.pid)
                counts = Bag(next(Path(scratch).iterdir())).counts
            row = {"input": f"640x480 {title} and RGB, {RATE_HZ} Hz", "sent": count, "node MB": memory}
            yield row | {"written": counts.get("/points", 0), "with RGB": counts.get("/rgb/image", 0)}


def _publish(messages: dict[str, Any], header: Any, count: int) -> None:
    node = Node("fourd_bench_camera")
    publishers = [node.create_publisher(type(message), topic, 10) for topic, message in messages.items()]
    deadline = time.monotonic() + PATIENCE_S
    while not all(publisher.get_subscription_count() for publisher in publishers) and time.monotonic() < deadline:
        time.sleep(0.05)
    start = time.monotonic() + 1
    for index in range(count):
        header.stamp = MESSAGES.time(10**9 + index * 10**9 // RATE_HZ)
        time.sleep(max(0, start + index / RATE_HZ - time.monotonic()))
        for publisher, message in zip(publishers, messages.values(), strict=True):
            publisher.publish(message)
    time.sleep(1)
    node.destroy_node()
