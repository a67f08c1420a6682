import os
import signal
import subprocess
import sys
import time
from collections import defaultdict

import pytest

from fourd_perception.ros.isolation import isolate

isolate()
PATIENCE_S = 90


class Probe:
    """A user's node: it publishes clouds to ours and collects what comes back."""

    def __init__(self, node):
        from helpers import Sensors

        from fourd_perception.ros.outputs import make_message

        self.node, self.heard, self.publisher, self.sensors = node, defaultdict(list), None, Sensors(make_message)

    def listen(self, *names, node="/fourd_perception"):
        from diagnostic_msgs.msg import DiagnosticArray

        from fourd_perception.ros.outputs import TOPICS

        for name in names:
            kind, topic = (TOPICS[name][0], f"{node}/{name}") if name in TOPICS else (DiagnosticArray, name)
            qos = TOPICS[name][1] if name in ("classes", "stream_id", "action_segments") else 100
            self.node.create_subscription(kind, topic, self.heard[name].append, qos)

    def advertise(self, message, topic, qos=10):
        publisher = self.node.create_publisher(type(message), topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def until(self, condition):
        import rclpy

        deadline = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            assert time.monotonic() < deadline, "timed out"
            rclpy.spin_once(self.node, timeout_sec=0.02)
        return value

    def connect(self, qos=10, topic="/points"):
        from sensor_msgs.msg import PointCloud2

        self.publisher = self.node.create_publisher(PointCloud2, topic, qos)
        self.until(self.publisher.get_subscription_count)
        self.status(lambda status, values: "received" in values)

    def status(self, accept=lambda status, values: True):
        """The first fresh diagnostic status that is accepted, and its values."""
        if "/diagnostics" not in self.heard:
            self.listen("/diagnostics")
        reports = self.heard["/diagnostics"]
        reports.clear()

        def match():
            pairs = [(s, {item.key: item.value for item in s.values}) for report in reports for s in report.status]
            return next((pair for pair in pairs if accept(*pair)), None)

        return self.until(match)

    @staticmethod
    def cloud(frame, rows=slice(None)):
        import numpy as np

        from fourd_perception.io.messages import XYZ, Messages, with_points
        from fourd_perception.ros.outputs import make_message

        messages, records = Messages(make_message), with_points(frame.points[rows], np.dtype(XYZ))
        return messages.cloud(messages.header(frame.stamp_ns, "camera"), records, 120 if rows == slice(None) else 1)

    def send(self, frames, rows=slice(None)):
        """One at a time, each after the answer to the last, so that a slow machine skips none."""
        for frame in frames:
            count = len(self.heard["action"])
            self.publisher.publish(self.cloud(frame, rows))
            self.until(lambda count=count: len(self.heard["action"]) > count)

    def service(self, kind, name):
        """A function that calls the service with a request's fields, and returns the response."""
        client = self.node.create_client(kind, name if name.startswith("/") else f"/fourd_perception/{name}")
        self.until(client.service_is_ready)
        self.status()  # By then the reply's path is matched too.

        def call(**fields):
            future = client.call_async(kind.Request(**fields))
            self.until(future.done)
            return future.result()

        return call

    def call(self, kind, name, **fields):
        return self.service(kind, name)(**fields)


@pytest.fixture
def probe():
    rclpy = pytest.importorskip("rclpy")
    rclpy.init()
    node = rclpy.create_node("probe")
    yield Probe(node)
    node.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def start_node(probe):
    """Starts the installed executable, and checks afterwards that Ctrl-C ends it cleanly."""
    processes = []

    def start(executable="perception_node", prelude=None, **parameters):
        """A `prelude` is Python that runs first, in the node's process, to bring a fault about."""
        prefixes = os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)
        command = [next(filter(os.path.exists, (f"{prefix}/lib/fourd_perception/{executable}" for prefix in prefixes)))]
        if prelude:
            code = f"{prelude}\nimport runpy; runpy.run_path({command[0]!r}, None, '__main__')"
            command = [sys.executable, "-c", code]
        if executable == "perception_node":
            parameters = {"model": "tabletop", "device": "cpu", "input_timeout": 600} | parameters
        arguments = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
        processes.append(subprocess.Popen([*command, "--ros-args", *arguments], stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        if process.returncode is None:
            process.send_signal(signal.SIGINT)
            try:
                log = process.communicate(timeout=PATIENCE_S)[1]
            finally:
                process.kill()
            print(log, file=sys.stderr)
            assert process.returncode == 0
            assert "Traceback" not in log
