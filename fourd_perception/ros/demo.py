"""`make demo`: a simulated bag that the model has never seen, played through the real node, and its report."""

import argparse
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import rclpy
from fourd_msgs.msg import ActionSegment, ActionState
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ..evaluation.report import headline, write_report
from ..evaluation.scorecard import Scorecard
from ..io.bag import Bag
from ..io.labels import read_labels
from ..io.pointcloud import read_field, stamp_ns, to_ns
from ..io.truth import CLOUD_TOPIC, bag_recording, write_recording
from ..model.decoder import Segment
from ..model.folder import load_model
from ..simulation import tabletop
from .isolation import isolate
from .player import play
from .process import ros_session

MODEL = "tabletop"


class Listener(Node):
    """An ordinary subscriber: all that the report says of the model came over DDS."""

    def __init__(self) -> None:
        super().__init__("fourd_demo")
        self.clouds: dict[int, PointCloud2] = {}
        self.actions: dict[int, str] = {}
        self.segments: list[Segment] = []
        self.create_subscription(PointCloud2, "/fourd_perception/labeled_cloud", self._on_cloud, 10)
        self.create_subscription(ActionState, "/fourd_perception/action", self._on_action, 10)
        self.create_subscription(ActionSegment, "/fourd_perception/action_segments", self._on_segment, 100)

    def _on_cloud(self, cloud: PointCloud2) -> None:
        self.clouds[stamp_ns(cloud)] = cloud

    def _on_action(self, action: ActionState) -> None:
        self.actions[stamp_ns(action)] = action.label

    def _on_segment(self, message: ActionSegment) -> None:
        segment = Segment(message.label, to_ns(message.start), to_ns(message.end), message.confidence)
        start, end = ((time_ns - tabletop.FIRST_STAMP_NS) / 1e9 for time_ns in (segment.start_ns, segment.end_ns))
        print(f"  {start:5.1f} to {end:5.1f} s  {segment.label:10} {segment.confidence:.0%}", flush=True)
        self.segments.append(segment)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--out", type=Path, default=Path(time.strftime("runs/demo-%Y%m%d-%H%M%S")))
    arguments = parser.parse_args()
    isolate()
    command = [sys.executable, "-m", "fourd_perception.ros.process", "--ros-args", "-p", f"model:={MODEL}"]
    with ros_session() as stop, tempfile.TemporaryDirectory() as scratch, subprocess.Popen(command) as node:
        try:
            print(f"Simulating {arguments.seconds:g} s of a hand at work on a table", flush=True)
            path = Path(scratch) / "simulated_tabletop"
            episode = tabletop.episode(arguments.seed, arguments.seconds)
            write_recording(episode, path, tabletop.POINT_CLASSES, tabletop.ACTIONS)
            listener = _play_through(node, Bag(path), stop)
        finally:
            node.send_signal(signal.SIGINT)
        if stop.is_set() or node.wait() or not listener.clouds:
            print("The demo was cut short.", file=sys.stderr)
            return 1
        card = _score(Bag(path), listener)
    scores = write_report(arguments.out, [card], "optical", "Simulated data, through the live node.")
    print(f"{headline(scores)}\nReport: {arguments.out / 'report.html'}")
    return 0


def _play_through(node: subprocess.Popen, bag: Bag, stop: threading.Event) -> Listener:
    listener = Listener()
    publisher = listener.create_publisher(PointCloud2, "/points", 5)
    player = threading.Thread(target=play, args=(publisher, bag, CLOUD_TOPIC, 1.0, stop))
    player.start()
    while player.is_alive():
        rclpy.spin_once(listener, timeout_sec=0.1)
        if node.poll() is not None:
            stop.set()
    node.send_signal(signal.SIGINT)  # The node reports its last segments as it stops.
    while node.poll() is None:
        rclpy.spin_once(listener, timeout_sec=0.1)
    return listener


def _score(bag: Bag, listener: Listener) -> Scorecard:
    spans = read_labels(bag.path / "labels.csv", [bag.name], tabletop.ACTIONS)[bag.name]
    recording = bag_recording(bag, CLOUD_TOPIC, spans)
    card = Scorecard(bag.name, load_model(MODEL)[0], recording.point_classes)
    for frame in recording.frames():
        cloud, action = listener.clouds.get(frame.stamp_ns), listener.actions.get(frame.stamp_ns)
        if cloud is None or action is None:
            card.drops["the node was busy"] += 1
        else:
            labels = read_field(cloud, "label")
            card.add_frame(frame, labels > 0, labels, read_field(cloud, "moving"), action)
    card.add_segments(listener.segments)
    return card


if __name__ == "__main__":
    sys.exit(main())
