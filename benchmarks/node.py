"""Play a test subject's MSR-Action3D stream to the real node, and time it: python benchmarks/node.py MSR_ACTION3D."""

import argparse
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from fourd_msgs.msg import ActionSegment
from sensor_msgs.msg import PointCloud2

from fourd_perception.io.messages import XYZ, Messages, with_points
from fourd_perception.io.pointcloud import stamp_ns, to_ns
from fourd_perception.io.recording import Frame
from fourd_perception.ros.isolation import isolate
from fourd_perception.ros.outputs import make_message
from fourd_perception.training.datasets import msr, open_dataset
from fourd_perception.training.recipe import DataSettings


def measure(frames: list[Frame], rate_hz: float) -> None:
    node, messages = rclpy.create_node("benchmark"), Messages(make_message)
    sent: dict[int, float] = {}
    latencies: list[float] = []
    segments: list[ActionSegment] = []

    def spin(until: float) -> None:
        while (left := until - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=left)

    def on_cloud(cloud: PointCloud2) -> None:
        latencies.append(1e3 * (time.monotonic() - sent[stamp_ns(cloud)]))

    node.create_subscription(PointCloud2, "/fourd_perception/labeled_cloud", on_cloud, 10)
    node.create_subscription(ActionSegment, "/fourd_perception/action_segments", segments.append, 100)
    publisher = node.create_publisher(PointCloud2, "/points", 5)
    while not publisher.get_subscription_count():
        spin(time.monotonic() + 0.1)
    start = time.monotonic() + 1
    for index, frame in enumerate(frames):
        cloud = messages.cloud(messages.header(frame.stamp_ns, "camera"), with_points(frame.points, np.dtype(XYZ)))
        spin(start + index / rate_hz)
        sent[frame.stamp_ns] = time.monotonic()
        publisher.publish(cloud)
    spin(time.monotonic() + 3)

    truth = {frame.stamp_ns: frame.action for frame in frames}
    right = sum(truth[ns] == s.label for s in segments for ns in truth if to_ns(s.start) <= ns < to_ns(s.end))
    print(f"{len(latencies)} of {len(frames)} clouds answered at {rate_hz:g} Hz")
    print(
        f"Publish to labelled cloud: median {np.median(latencies):.1f} ms, 99th {np.percentile(latencies, 99):.1f} ms"
    )
    print(f"{len(segments)} segments, right for {right / len(frames):.1%} of the frames")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rate", type=float, default=30, help="clouds a second; their stamps keep their own 15 Hz")
    arguments = parser.parse_args()
    clips = open_dataset(DataSettings(name="msr_action3d", test=(6,)), arguments.folder, "test").recordings
    stream = list(msr.streams(arguments.folder, clips)[0].frames())
    isolate()
    rclpy.init()
    with subprocess.Popen([sys.executable, "-m", "fourd_perception.ros.process"]) as process:
        try:
            measure(stream, arguments.rate)
            status = Path(f"/proc/{process.pid}/status").read_text()
            print(f"The node's peak memory: {int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB")
        finally:
            process.send_signal(signal.SIGINT)
